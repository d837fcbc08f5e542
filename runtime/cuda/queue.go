package cuda

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/runtime/cuda/internal/nvidia"
)

// A queue gathers work for a stream until the host needs something from the device. It can then give
// the stream all of that as one CUDA graph, if it has met such work before: see graphs.go.
type queue struct {
	*kernels
	stream *nvidia.Stream
	work
	graphs
	missing []form

	busy    bool     // there has been work since the last wait
	retired []func() // each frees memory that such work may use
}

// work is some commands, and all their arguments.
type work struct {
	commands []command
	args     []uint64
}

// A command is a launch if it has a grid, a library's call if it has a plan, and else a copy.
type command struct {
	form
	grid       nvidia.Grid
	spills     bool // its scratch memory is in device memory
	plan       *nvidia.Plan
	first, end int // in args: the kernel's; the fields of nvidia.Operands; or to, from and bytes
}

func (c *command) isLaunch() bool { return c.grid.Blocks > 0 }

// longestQueue keeps the device busy, and memory small, while the host goes round a long loop.
const longestQueue = 2048

func newQueue(k *kernels) (*queue, error) {
	stream, err := k.gpu.NewStream()
	return &queue{kernels: k, stream: stream, graphs: newGraphs()}, err
}

func (q *queue) add(c command) error {
	if q.commands, q.busy = append(q.commands, c), true; len(q.commands) < longestQueue {
		return nil
	}
	return q.flush()
}

// addWith adds a copy, or a library's call.
func (q *queue) addWith(plan *nvidia.Plan, args ...uint64) error {
	q.args = append(q.args, args...)
	return q.add(command{plan: plan, first: len(q.args) - len(args), end: len(q.args)})
}

// upload copies from the host. It goes ahead of the work that has gathered, and so leaves that in one
// piece, unless some of that may touch the same block.
func (q *queue) upload(to value.Span, from []byte) error {
	if len(from) == 0 {
		return nil
	}
	if slices.ContainsFunc(q.args, func(arg uint64) bool { return arg-to.Block.Address < uint64(to.Block.Size) }) {
		if err := q.flush(); err != nil {
			return err
		}
	}
	q.busy = true
	return q.stream.Upload(at(to), from)
}

// flush gives the stream what has gathered.
func (q *queue) flush() error {
	defer func() { q.commands, q.args = q.commands[:0], q.args[:0] }()
	if len(q.commands) < shortestGraph {
		return q.issueNow()
	}
	return q.issueOrReplay()
}

func (q *queue) issueNow() error {
	if err := q.prepare(q.work); err != nil {
		return err
	}
	return q.issue(q.work)
}

// prepare loads the kernels that w needs, which cannot be done within a capture.
func (q *queue) prepare(w work) error {
	q.missing = q.missing[:0]
	for _, c := range w.commands {
		if c.isLaunch() && q.handle(c.form) == 0 {
			q.missing = append(q.missing, c.form)
		}
	}
	if len(q.missing) == 0 {
		return nil
	}
	return q.load(q.missing)
}

func (q *queue) issue(w work) (err error) {
	for i := 0; i < len(w.commands) && err == nil; i++ {
		c := &w.commands[i]
		switch args := w.args[c.first:c.end]; {
		case c.isLaunch():
			err = q.stream.Launch(q.handle(c.form), c.grid, args)
		case c.plan != nil:
			err = c.plan.Run(operands(args))
		default:
			err = q.stream.Copy(nvidia.Pointer(args[0]), nvidia.Pointer(args[1]), int64(args[2]))
		}
	}
	return err
}

// wait returns when all work is done.
func (q *queue) wait() error {
	err := cmp.Or(q.flush(), q.stream.Wait())
	q.rest()
	return err
}

// rest notes that all work is done.
func (q *queue) rest() {
	for _, free := range q.retired {
		free()
	}
	clear(q.retired)
	q.retired, q.busy = q.retired[:0], false
}

// retire frees memory once no work can need it. To wait for that would cut a token's graph in two.
func (q *queue) retire(free func()) {
	if q.retired = append(q.retired, free); !q.busy {
		q.rest()
	}
}

// A reserve is device memory that a queue keeps for its own commands.
type reserve struct {
	at    nvidia.Pointer
	bytes int64
}

// grow gives r at least so many bytes. It doubles, since they may rise with each token.
func (q *queue) grow(r *reserve, bytes int64) (err error) {
	if bytes <= r.bytes {
		return nil
	}
	old := r.at
	q.retire(func() { q.gpu.Free(old) })
	r.bytes, bytes = 0, powerOfTwo(bytes)
	if r.at, err = q.gpu.Alloc(bytes); err == nil {
		r.bytes = bytes
	}
	return err
}

// powerOfTwo rounds n up to one, unless it is 0.
func powerOfTwo[T int | int64](n T) T { return min(n, 1) << bits.Len64(uint64(max(n, 1)-1)) }

func (q *queue) close() error {
	err := cmp.Or(q.flush(), q.stream.Close())
	q.rest()
	q.forget()
	q.gpu.Free(q.changes.at)
	return err
}
