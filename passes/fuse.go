package passes

import (
	"cmp"
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// fuse gathers nodes into kernels. It walks the graph backwards: a node joins the earliest kernel
// that uses it if the rules allow, and else starts one. A kernel runs where its last node stood, so
// no cycle can arise. Views and other free nodes belong to no kernel: each gets its own copy.
func fuse(o *Optimizer, g *graph.Graph) *graph.Graph {
	f := &fuser{Optimizer: o, facts: survey(g), uses: map[*graph.Value][]use{}, groups: map[*graph.Node]*group{}, paths: map[pathStep]int{}}
	for _, v := range g.Outputs {
		f.uses[v] = append(f.uses[v], use{at: len(g.Nodes), output: true})
	}
	for at, n := range slices.Backward(g.Nodes) {
		switch {
		case f.isFree(n):
			f.passOn(n)
		case computes(n):
			f.place(n, at)
		default:
			for _, v := range n.In {
				f.uses[v] = append(f.uses[v], use{at: at})
			}
		}
	}
	return f.build(g)
}

type fuser struct {
	*Optimizer
	facts  map[*graph.Value]fact
	uses   map[*graph.Value][]use // by the nodes visited so far, through free nodes
	groups map[*graph.Node]*group
	paths  map[pathStep]int
}

// A group is a kernel in the making.
type group struct {
	at      int // the position of its last node
	needed  int // the first position at which one of its outputs is used
	members []*graph.Node
	outputs []*graph.Value
	into    *group // the sibling that it was merged into

	shape      []dim.Expr // of its index space
	rows       []int      // the axes that its reductions run along
	contracts  bool
	recomputed int // the cost of the members that it computes more than once for each element
}

// A use is a group's need for a value, or with no group that of the node at some position.
type use struct {
	group  *group
	at     int
	output bool // the graph gives it, so at is past the last node
	path
}

// A path is how a group gets from its own index to that of a value.
type path struct {
	id       int  // 0 if each axis of the value is the group's own: the value is aligned
	repeats  bool // several of the group's indices may lead to one element
	stored   bool // the value must lie in memory
	prologue bool // it leads to an operand of a contraction
}

type pathStep struct {
	from    int
	through *graph.Node
	operand int
}

func (f *fuser) step(p path, through *graph.Node, operand int) path {
	key := pathStep{p.id, through, operand}
	if f.paths[key] == 0 {
		f.paths[key] = len(f.paths) + 1
	}
	p.id = f.paths[key]
	return p
}

func (g *group) final() *group {
	for g != nil && g.into != nil {
		g = g.into
	}
	return g
}

func (u use) position() int {
	if u.group == nil {
		return u.at
	}
	return u.group.at
}

// passOn hands the uses of a free node on to its operands.
func (f *fuser) passOn(n *graph.Node) {
	for _, u := range f.uses[n.Out[0]] {
		for i, v := range n.In {
			next := u
			switch op := n.Op.(type) {
			case graph.Broadcast:
				if next.repeats = u.repeats || n.Out[0].Layout.Packing == graph.Broadcasted; u.id == 0 && onlyRepeats(v.Shape, op.Shape) {
					f.uses[v] = append(f.uses[v], next)
					continue
				}
			case graph.Window:
				next.repeats = true
			case graph.Reshape:
				next.stored = u.stored || op.Merges(v.Type) && !u.prologue
			case graph.Pad, graph.Unpack:
				next.stored = true
			}
			next.path = f.step(next.path, n, i)
			f.uses[v] = append(f.uses[v], next)
		}
	}
}

// place puts a computing node into a group.
func (f *fuser) place(n *graph.Node, at int) {
	v := n.Out[0]
	uses := f.uses[v]
	for i := range uses {
		uses[i].group = uses[i].group.final()
	}
	f.mergeSiblings(v, uses)
	g, p, why := f.host(n, uses)
	if why != "" {
		g, p = &group{at: at, needed: math.MaxInt, shape: v.Shape}, path{}
	}
	f.groups[n], g.members = g, append(g.members, n)
	for _, u := range uses {
		if u.group != g {
			g.needed = min(g.needed, u.position())
		}
	}
	if len(g.members) == 1 || slices.ContainsFunc(uses, func(u use) bool { return u.group != g }) {
		g.outputs = append(g.outputs, v)
		if f.Stored != nil {
			isOutput := slices.ContainsFunc(uses, func(u use) bool { return u.output })
			f.Stored(v, cmp.Or(unless(!isOutput, "it is an output of its graph"), why, "a later step reads it too"))
		}
	}
	if op, ok := n.Op.(graph.Reduce); ok {
		g.shape, g.rows, p = n.In[0].Shape, op.Axes, path{}
	}
	for i, operand := range n.In {
		next := p
		if graph.IsContraction(n.Op) {
			g.contracts, next = true, f.step(path{repeats: true, prologue: true}, n, i)
		}
		next.stored = mustBeStored(n, i)
		f.uses[operand] = append(f.uses[operand], use{group: g, path: next})
	}
}

// mergeSiblings makes one kernel of the pointwise kernels that use v alike, so v need not be stored.
func (f *fuser) mergeSiblings(v *graph.Value, uses []use) {
	const mostSiblings = 8
	plain := func(u use) bool {
		g := u.group
		return g != nil && u.path == path{} && g.rows == nil && !g.contracts && slices.Equal(g.shape, v.Shape) &&
			slices.Equal(g.outputs[0].Order(), v.Order())
	}
	if len(uses) == 0 || len(uses) > mostSiblings || !f.runs(fusePointwise) || slices.ContainsFunc(uses, func(u use) bool { return !plain(u) }) {
		return
	}
	last := slices.MaxFunc(uses, func(a, b use) int { return a.position() - b.position() }).group
	for i, u := range uses {
		if g := u.group.final(); g != last && g.needed > last.at && len(g.members)+len(last.members) < mostMembers {
			last.members, last.outputs = append(last.members, g.members...), append(last.outputs, g.outputs...)
			last.needed, g.into = min(last.needed, g.needed), last
		}
		uses[i].group = u.group.final()
	}
}
