package cuda

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/runtime/cuda/internal/nvidia"
)

// A queue gathers work for a stream until the host needs something from the device. Work that it
// has seen before, to the last argument, it replays as a CUDA graph: so a repeated shape costs one
// call of the driver, and nothing else needs to know when that is so.
type queue struct {
	gpu    *nvidia.GPU
	stream *nvidia.Stream

	commands []command
	args     []uint64 // of all the commands
	seen     map[uint64]bool
	replays  map[uint64]*replay // both by digest
}

// A command is a launch if it has a kernel, a product if that has a batch, and else a copy.
type command struct {
	serial     uint64 // of the kernel's program
	kernel     nvidia.Kernel
	grid       nvidia.Grid
	first, end int // in args
	product    nvidia.Product
	to, from   nvidia.Pointer
	bytes      int64
}

type replay struct {
	commands []command
	args     []uint64
	graph    *nvidia.Graph
}

const (
	// shortestGraph is the fewest commands that are worth a graph, which costs about two launches.
	shortestGraph = 3
	// longestQueue keeps the device busy, and memory small, while the host goes round a long loop.
	longestQueue = 2048
	// mostGraphs bounds what is kept for shapes that may not come again.
	mostGraphs = 64
)

var seed = maphash.MakeSeed()

func newQueue(gpu *nvidia.GPU) (*queue, error) {
	stream, err := gpu.NewStream()
	return &queue{gpu: gpu, stream: stream, seen: map[uint64]bool{}, replays: map[uint64]*replay{}}, err
}

func (q *queue) add(c command) error {
	if q.commands = append(q.commands, c); len(q.commands) < longestQueue {
		return nil
	}
	return q.flush()
}

// flush gives the stream what has gathered.
func (q *queue) flush() error {
	defer func() { q.commands, q.args = q.commands[:0], q.args[:0] }()
	if len(q.commands) < shortestGraph {
		return q.issue()
	}
	digest := maphash.Bytes(seed, value.Bytes(q.args))
	for _, c := range q.commands {
		digest = 31*digest + maphash.Comparable(seed, c)
	}
	r := q.replays[digest]
	if r != nil && slices.Equal(r.commands, q.commands) && slices.Equal(r.args, q.args) {
		return q.stream.Replay(r.graph)
	}
	// The first time is not captured, so that cuBLAS has set itself up by the second.
	if r != nil || !q.seen[digest] {
		if len(q.seen) == mostGraphs*mostGraphs {
			clear(q.seen)
		}
		q.seen[digest] = true
		return q.issue()
	}
	if len(q.replays) == mostGraphs {
		q.forget()
	}
	graph, err := q.stream.Capture(q.issue)
	if err != nil {
		return err
	}
	q.replays[digest] = &replay{slices.Clone(q.commands), slices.Clone(q.args), graph}
	return q.stream.Replay(graph)
}

func (q *queue) issue() (err error) {
	for i := 0; i < len(q.commands) && err == nil; i++ {
		switch c := &q.commands[i]; {
		case c.kernel != 0:
			err = q.stream.Launch(c.kernel, c.grid, q.args[c.first:c.end])
		case c.product.Batch > 0:
			err = q.stream.Multiply(&c.product)
		default:
			err = q.stream.Copy(c.to, c.from, c.bytes)
		}
	}
	return err
}

func (q *queue) forget() {
	for _, r := range q.replays {
		r.graph.Close()
	}
	clear(q.replays)
	clear(q.seen)
}

// wait returns when all work is done.
func (q *queue) wait() error { return cmp.Or(q.flush(), q.stream.Wait()) }

func (q *queue) close() error {
	err := q.wait()
	q.forget()
	return cmp.Or(err, q.stream.Close())
}
