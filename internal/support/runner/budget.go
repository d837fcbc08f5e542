package runner

import (
	"errors"
	"slices"
	"sync"

	"github.com/smelt/smelt/internal/support/value"
)

// A budget bounds the memory of all of an engine's runners together. Each has a share, which it
// enlarges before it allocates. A run never waits while it has memory, since runs could then wait
// for each other: it gives all back, waits in line for a share that is large enough, and starts again.
type budget struct {
	total int64

	lock    sync.Mutex
	used    int64
	resting []*Runner // they have memory but no run, and lose it to any run; the oldest comes first
	line    []*claim
}

type claim struct {
	runner  *Runner
	bytes   int64
	granted chan struct{}
}

// mostResting bounds the runners that the budget keeps alive, of which some have been dropped.
const mostResting = 256

var errOverBudget = errors.New("the memory budget is used up")

func (r *Runner) runWithinBudget(in, out []*value.Value) error {
	b := r.engine.budget
	b.resume(r)
	for again := false; ; again = true {
		r.wanted = 0
		err := r.attempt(in, out)
		if err == nil || r.wanted == 0 {
			return err
		}
		// Where sizes come from data, the need shows bit by bit. Doubling keeps the attempts few.
		if again {
			r.wanted += min(r.wanted, b.total-r.wanted)
		}
		r.client.Leave()
		r.forgetFrames()
		if r.free(); !b.await(r) {
			return r.ctx.Err()
		}
	}
}

// cover enlarges r's share of the budget to what it has been charged, or to what it holds and that
// many bytes more. If it cannot, it notes what r wants, and the attempt fails.
func (r *Runner) cover(more int64) error {
	b := r.engine.budget
	if r.Within != nil {
		return r.Within.Afford(r.need)
	} else if b == nil {
		return nil
	}
	holds := r.held.bytes + r.passing + more
	bytes := min(max(r.need, holds), b.total)
	switch {
	case r.Unrepeatable && r.work > 0:
		b.overdraw(r, bytes)
		return nil
	case holds > b.total && r.inherited: // it fits only without the blocks of earlier runs
	case bytes <= r.share || b.enlarge(r, bytes):
		return nil
	}
	r.wanted = bytes
	return errOverBudget
}

// enlarge lets a run that has begun pass the line, since its memory is free sooner if it ends.
func (b *budget) enlarge(r *Runner, bytes int64) bool {
	b.lock.Lock()
	defer b.lock.Unlock()
	return (r.share > 0 || len(b.line) == 0) && b.grant(r, bytes)
}

// overdraw enlarges r's share even if there is no room. No other share grows until there is again.
func (b *budget) overdraw(r *Runner, bytes int64) {
	b.lock.Lock()
	defer b.lock.Unlock()
	if bytes > r.share && !b.grant(r, bytes) {
		b.used, r.share = b.used-r.share+bytes, bytes
	}
}

// grant sets r's share, if there is room once the resting runners have given theirs up.
func (b *budget) grant(r *Runner, bytes int64) bool {
	for b.used-r.share > b.total-bytes {
		if len(b.resting) == 0 {
			return false
		}
		b.evict()
	}
	b.used, r.share = b.used-r.share+bytes, bytes
	return true
}

func (b *budget) evict() {
	r := b.resting[0]
	r.free()
	b.used, r.share, b.resting = b.used-r.share, 0, slices.Delete(b.resting, 0, 1)
}

func (b *budget) evictAll() {
	b.lock.Lock()
	defer b.lock.Unlock()
	for len(b.resting) > 0 {
		b.evict()
	}
}

// serve grants claims in the order in which they came.
func (b *budget) serve() {
	for len(b.line) > 0 && b.grant(b.line[0].runner, b.line[0].bytes) {
		close(b.line[0].granted)
		b.line = slices.Delete(b.line, 0, 1)
	}
}

// await exchanges r's share for the one that it wants. It reports false if the run is cancelled first.
func (b *budget) await(r *Runner) bool {
	c := &claim{r, r.wanted, make(chan struct{})}
	b.lock.Lock()
	b.used, r.share, b.line = b.used-r.share, 0, append(b.line, c)
	b.serve()
	b.lock.Unlock()
	select {
	case <-c.granted:
		return true
	case <-r.stop:
	}
	b.lock.Lock()
	defer b.lock.Unlock()
	b.line = slices.DeleteFunc(b.line, func(other *claim) bool { return other == c })
	b.serve()
	return false
}

// resume makes r's memory its own again, if it still has any.
func (b *budget) resume(r *Runner) {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.resting = slices.DeleteFunc(b.resting, func(other *Runner) bool { return other == r })
}

// rest cuts r's share to what it holds, and puts that at the disposal of other runs.
func (b *budget) rest(r *Runner) {
	b.lock.Lock()
	defer b.lock.Unlock()
	if len(b.line) > 0 {
		r.free() // or its next run would pass the line
	}
	kept := min(r.held.bytes, r.share)
	if b.used, r.share = b.used-r.share+kept, kept; kept > 0 {
		b.resting = append(b.resting, r)
	}
	if len(b.resting) > mostResting {
		b.evict()
	}
	b.serve()
}
