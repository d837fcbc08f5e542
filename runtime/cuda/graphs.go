package cuda

import (
	"hash/maphash"
	"slices"

	"github.com/smelt/smelt/codegen/cudasrc"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/runtime/cuda/internal/nvidia"
)

// A queue finds out for itself what is worth a CUDA graph, so nothing else needs to know.
//
// Work that comes a second time, to the last argument, is captured and from then on replayed.
//
// A decoder's work never does, since its lengths grow. But it keeps its outline: the same kernels in the
// same order. Once the arguments of an outline have kept changing, the launches that they change in are
// captured in their live form, with grids that have room to grow. A replay then first uploads by how much
// each argument has changed since the capture.
type graphs struct {
	seen    map[uint64]bool
	replays map[uint64]*replay // both by digest
	trends  map[uint64]*trend  // by outline

	widened work // the queue's, as a live graph has it
	changes reserve
	changed []uint64
}

type replay struct {
	work
	graph *nvidia.Graph
}

// A trend is what a queue remembers of an outline.
type trend struct {
	last   work
	live   []bool // by command: whether it is a launch whose arguments have changed
	steps  int    // how often in a row the work has been new, and yet had grids much like the last
	misses int    // how often in a row there has been no live graph for it
}

const (
	// shortestGraph is the fewest commands that are worth a graph, which costs about two launches.
	shortestGraph = 3
	// mostGraphs bounds what is kept for shapes that may not come again.
	mostGraphs = 64
	// stepsToLive spares work that only alternates between two buffers the compiling of live kernels.
	stepsToLive = 2
	// mostMisses allows for a few grids that are outgrown one token after the other.
	mostMisses = 4
)

var seed = maphash.MakeSeed()

func newGraphs() graphs {
	return graphs{seen: map[uint64]bool{}, replays: map[uint64]*replay{}, trends: map[uint64]*trend{}}
}

// fixed returns the arguments of c that a graph cannot change.
func (w work) fixed(c command) []uint64 {
	if c.live {
		return w.args[c.end-1 : c.end]
	}
	return w.args[c.first:c.end]
}

func (w work) digest() (digest uint64) {
	for _, c := range w.commands {
		digest = 31*(31*digest+maphash.Comparable(seed, c)) + maphash.Bytes(seed, value.Bytes(w.fixed(c)))
	}
	return digest
}

func (w work) outline() (digest uint64) {
	for _, c := range w.commands {
		digest = 31*digest + maphash.Comparable(seed, command{form: form{function: c.function}, plan: c.plan, end: c.end})
	}
	return digest
}

// covers reports whether the graph of w can do v.
func (w work) covers(v work) bool {
	return slices.Equal(w.commands, v.commands) && !slices.ContainsFunc(w.commands, func(c command) bool { return !slices.Equal(w.fixed(c), v.fixed(c)) })
}

func (w *work) set(v work) {
	w.commands, w.args = append(w.commands[:0], v.commands...), append(w.args[:0], v.args...)
}

// roomy returns a grid that does the same as g, and that stays the same while sizes grow a little.
func roomy(g nvidia.Grid) nvidia.Grid {
	g.Blocks, g.Shared = powerOfTwo(g.Blocks), min(powerOfTwo(g.Shared), cudasrc.MostShared)
	return g
}

func (q *queue) issueOrReplay() error {
	digest := q.digest()
	if r := q.replays[digest]; r != nil && r.covers(q.work) {
		return q.stream.Replay(r.graph)
	}
	if t := q.follow(!q.seen[digest]); t.steps >= stepsToLive {
		return q.replayLive(t)
	}
	if !q.seen[digest] {
		return q.issueFirst(digest)
	}
	r, err := q.capture(q.work, digest)
	if err != nil {
		return err
	}
	return q.stream.Replay(r.graph)
}

func (q *queue) issueFirst(digest uint64) error {
	if err := q.issueNow(); err != nil {
		return err
	}
	if len(q.seen) == mostGraphs*mostGraphs {
		clear(q.seen)
	}
	q.seen[digest] = true
	return nil
}

// follow compares the queue's work with the last of its outline.
func (q *queue) follow(isNew bool) *trend {
	outline := q.outline()
	t := q.trends[outline]
	if t == nil || len(t.live) != len(q.commands) || len(t.last.args) != len(q.args) {
		if len(q.trends) == mostGraphs {
			clear(q.trends)
		}
		t, isNew = &trend{live: make([]bool, len(q.commands))}, false
		t.last.set(q.work)
		q.trends[outline] = t
	}
	fits := isNew
	for i, c := range q.commands {
		t.live[i] = t.live[i] || c.isLaunch() && !slices.Equal(q.fixed(c), t.last.fixed(c))
		now, before := c.grid.Blocks, t.last.commands[i].grid.Blocks
		fits = fits && max(now, before) <= 2*min(now, before)
	}
	if fits {
		t.steps++
	} else if t.steps < stepsToLive {
		t.steps = 0
	}
	t.last.set(q.work)
	return t
}

func (q *queue) replayLive(t *trend) error {
	if err := q.grow(&q.changes, int64(8*(len(q.args)+len(q.commands)))); err != nil {
		return err
	}
	// The changes lie as the arguments do, and the last argument of a live launch points at its own.
	w := &q.widened
	w.commands, w.args = w.commands[:0], w.args[:0]
	for i, c := range q.commands {
		first := len(w.args)
		if w.args = append(w.args, q.fixed(c)...); t.live[i] {
			w.args = append(w.args, uint64(q.changes.at)+8*uint64(first))
			c.live, c.grid = true, roomy(c.grid)
		}
		c.first, c.end = first, len(w.args)
		w.commands = append(w.commands, c)
	}

	digest := w.digest()
	r := q.replays[digest]
	if r != nil && r.covers(*w) {
		t.misses = 0
	} else {
		// A graph is outgrown now and then. If that is every time, as with a growing copy, none is worth making.
		if t.misses++; t.misses > mostMisses && !q.seen[digest] {
			return q.issueFirst(digest)
		}
		var err error
		if r, err = q.capture(*w, digest); err != nil {
			return err
		}
	}
	q.changed = q.changed[:0]
	for i, arg := range w.args {
		q.changed = append(q.changed, arg-r.args[i])
	}
	if err := q.stream.Upload(q.changes.at, value.Bytes(q.changed)); err != nil {
		return err
	}
	return q.stream.Replay(r.graph)
}

func (q *queue) capture(w work, digest uint64) (*replay, error) {
	if err := q.prepare(w); err != nil {
		return nil, err
	}
	if len(q.replays) == mostGraphs || q.replays[digest] != nil {
		q.forget()
	}
	graph, err := q.stream.Capture(func() error { return q.issue(w) })
	if err != nil {
		return nil, err
	}
	r := &replay{graph: graph}
	r.set(w)
	q.replays[digest] = r
	return r, nil
}

func (g *graphs) forget() {
	for _, r := range g.replays {
		r.graph.Close()
	}
	clear(g.replays)
	clear(g.seen)
}
