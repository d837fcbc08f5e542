package runner

import (
	"sync/atomic"
	"unsafe"

	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// A ledger counts a runner's memory in two ways. What the run in progress needs is held to the
// limit, and follows from its inputs alone: so what fits a new runner fits a used one. What the
// runner holds may be more, since blocks stay from earlier runs and grow with room to spare.
type ledger struct {
	run     int64 // counts attempts, to tell the accounts of this one from old ones
	need    int64
	passing int64 // the part of need that is not held: outputs, and the results of calls
	scratch account

	held      *holding
	blocks    []keptBlock
	inherited bool // the attempt began with some blocks
	modest    int  // how many runs in a row have needed far less than is held

	share, wanted int64 // of the engine's budget: what the runner has, and what it was last denied
}

// A holding is apart from its runner, so that it can be taken off the total once that is garbage.
type holding struct {
	bytes int64
	total *atomic.Int64
}

func (h *holding) add(bytes int64) {
	h.bytes += bytes
	h.total.Add(bytes)
}

type keptBlock struct {
	side  Memory
	value *value.Value
}

// An account is the most bytes that one use of memory has needed in a run.
type account struct{ run, bytes int64 }

// An owner says who has a block when the run is over.
type owner uint8

const (
	byRunner owner = iota
	byCaller
)

func (l *ledger) open() {
	l.run, l.need, l.passing, l.inherited = l.run+1, 0, 0, l.held.bytes > 0
}

func (r *Runner) spare() int64 { return r.engine.limit - r.need }

func (r *Runner) pastLimit(bytes int64) error {
	return fault.Errorf(fault.ErrLimit, "the run needs %d more bytes of memory, which is past the limit of %d", bytes, r.engine.limit)
}

// charge notes that a use needs that many bytes, or fails if the run may not have them.
func (r *Runner) charge(a *account, bytes int64, by owner) error {
	if a.run != r.run {
		*a = account{run: r.run}
	}
	more := bytes - a.bytes
	if more <= 0 {
		return nil
	} else if more > r.spare() {
		return r.pastLimit(more)
	}
	if a.bytes, r.need = bytes, r.need+more; by == byCaller {
		r.passing += more
	}
	return nil
}

// afford fails unless the run may allocate that many bytes beyond what it has been charged.
func (r *Runner) afford(bytes int64) error {
	if bytes > r.spare() {
		return r.pastLimit(bytes)
	}
	return r.cover(bytes)
}

// grow gives v room for bytes that have been charged. It returns the block that v had, for a
// caller that wants its contents and will then discard it.
func (r *Runner) grow(side Memory, v *value.Value, bytes int64, by owner) (old value.Value, err error) {
	old, had, more := *v, max(side.Room(v), 0), int64(0)
	// What has grown once is likely to grow again, as a decoder's arenas do at every token.
	room := max(bytes, min(had+had/2, bytes+r.spare()))
	if by == byRunner {
		more = room - had
	}
	if err = r.cover(more); err == nil {
		err = side.Alloc(v, room, by == byCaller)
	}
	if err != nil || by == byCaller {
		return old, err
	}
	if r.held.add(more); had == 0 {
		r.blocks = append(r.blocks, keptBlock{side, v})
	}
	return old, nil
}

// makeRoom is grow if that is needed, for a value whose contents do not matter.
func (r *Runner) makeRoom(side Memory, v *value.Value, bytes int64, by owner) error {
	if bytes <= side.Room(v) {
		return nil
	}
	old, err := r.grow(side, v, bytes, by)
	if err == nil && by == byRunner {
		side.Free(new(old))
	}
	return err
}

// resize gives v that many bytes on one side, of any contents. They have been charged.
func (r *Runner) resize(side Memory, v *value.Value, bytes int64, by owner) error {
	if err := r.makeRoom(side, v, bytes, by); err != nil {
		return err
	}
	side.Slice(v, v, 0, bytes)
	return nil
}

const (
	// A runner gives its memory back after patience runs in a row that needed less than half of it.
	// That is long enough for a mix of sizes not to make it allocate, and under a second of a busy server.
	patience = 100
	// negligible is how much it may hold in any case.
	negligible = 1 << 20
)

// oversized is asked at the end of each run whether the memory that is held should go.
func (r *Runner) oversized() bool {
	if r.Within != nil { // between runs, no limit or budget counts what it holds
		return r.held.bytes > negligible
	}
	if r.modest++; r.held.bytes-negligible <= 2*(r.need-r.passing) {
		r.modest = 0
	}
	return r.modest >= patience || r.held.bytes-negligible > r.engine.limit
}

func (r *Runner) free() {
	for _, block := range r.blocks {
		block.side.Free(block.value)
	}
	r.held.add(-r.held.bytes)
	r.main, r.blocks, r.modest = nil, nil, 0
}

// onLines rounds bytes up to whole cache lines.
func onLines(bytes int64) int64 { return (bytes + memory.Line - 1) &^ (memory.Line - 1) }

// A tab is what the latest results of one call have been charged.
type tab struct {
	account
	unweighed int64 // the part of that which is only an estimate
}

// settle charges a call's results in place of those that it gave before. Weighing a container takes
// as long as it is, so until the error could matter, one is taken to have gained the call's arguments.
func (r *Runner) settle(t *tab, args, results []*value.Value) error {
	if t.run != r.run {
		*t = tab{account: account{run: r.run}}
	}
	if len(results) == 1 && results[0].Kind != value.Tensor {
		var gain int64
		for _, arg := range args {
			gain += ownBytes(arg)
		}
		if t.unweighed += gain; t.unweighed < r.spare()/4 {
			return r.chargeResults(t, t.bytes+gain)
		}
	}
	r.need, r.passing, t.bytes, t.unweighed = r.need-t.bytes, r.passing-t.bytes, 0, 0
	return r.chargeResults(t, weigh(results))
}

func (r *Runner) chargeResults(t *tab, bytes int64) error {
	if err := r.charge(&t.account, bytes, byCaller); err != nil {
		return err
	}
	return r.cover(0)
}

func weigh(values []*value.Value) (bytes int64) {
	for _, v := range values {
		bytes += ownBytes(v) + weigh(v.Items)
	}
	return bytes
}

func ownBytes(v *value.Value) int64 { return int64(unsafe.Sizeof(*v)) + elementBytes(v) }

// elementBytes counts each string in full, though several may share their letters.
func elementBytes(v *value.Value) int64 {
	bytes := int64(len(v.Data)) + int64(len(v.Strings))*stringHeader
	for _, s := range v.Strings {
		bytes += int64(len(s))
	}
	return bytes
}

const stringHeader = int64(unsafe.Sizeof(""))
