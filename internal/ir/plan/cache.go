package plan

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// Cache is an input of a graph that an output updates, as a decoder does its keys and values: by a
// chain of concats, splices and scatters. They all work in the input's memory, which has room to spare
// along one axis.
//
// A program with caches takes a last input whose shape is their capacities and then a 0, and gives
// that in their place.
type Cache struct {
	Input, Output, Axis int
	Length              dim.Expr // of the output along Axis
	Room                dim.Expr // the greatest length in the chain
	Capacity            int      // which of the capacities it has, or Dense
	Shifts              bool     // it may move its rows, so a run that fails leaves it damaged
}

// Dense is the Capacity of a cache that keeps its length.
const Dense = -1

// A Link leads from an output of a graph to an input of its next run.
type Link struct{ Input, Output int }

// CachesOf returns the links that are caches. All their sizes follow from the shapes of g's inputs.
func CachesOf(g *graph.Graph, links ...Link) (caches []Cache) {
	f := surveyOf(g)
	var rooms []dim.Expr
	for _, l := range links {
		c, ok := f.cache(l)
		if !ok {
			continue
		}
		if c.Capacity != Dense {
			if !slices.Contains(rooms, c.Room) && len(rooms) < graph.MaxRank-1 {
				rooms = append(rooms, c.Room)
			}
			c.Capacity = max(slices.Index(rooms, c.Room), 0)
		}
		caches = append(caches, c)
	}
	return caches
}

// Capacities returns how many of those some caches have.
func Capacities(caches []Cache) (n int) {
	for _, c := range caches {
		n = max(n, c.Capacity+1)
	}
	return n
}

// Chain returns the values from c's input to its output, or nil if no chain leads there.
func (c Cache) Chain(g *graph.Graph) []*graph.Value {
	chain := []*graph.Value{g.Outputs[c.Output]}
	for v := chain[0]; v != g.Inputs[c.Input]; v = chain[0] {
		if !graph.Is[graph.Concat](v) && !graph.Is[graph.Splice](v) && !graph.Is[graph.Scatter](v) && !graph.Is[graph.Slice](v) {
			return nil
		}
		chain = slices.Insert(chain, 0, v.Def.In[0])
	}
	return chain
}

// A survey is what CachesOf needs to know of a graph.
type survey struct {
	*graph.Graph
	reads    map[*graph.Value][]read
	required map[dim.Expr]bool // the expressions that must be 0
	lets     map[dim.Expr]dim.Expr
	given    dim.Scope // the symbols of the inputs
}

// A read is an operand of the node at some position, or with no node an output of the graph.
type read struct {
	node              *graph.Node
	position, operand int
}

func surveyOf(g *graph.Graph) *survey {
	f := &survey{Graph: g, reads: map[*graph.Value][]read{}, required: map[dim.Expr]bool{}, lets: map[dim.Expr]dim.Expr{}}
	f.given.Add(graph.BareSymbols(g.Inputs)...)
	for at, n := range g.Nodes {
		for i, v := range n.In {
			f.reads[v] = append(f.reads[v], read{n, at, i})
		}
		for _, c := range n.Constraints {
			f.required[c.Violation] = true
		}
		if let, ok := n.Op.(graph.Let); ok {
			f.lets[let.Symbol] = let.Value.Substitute(f.lets)
		}
	}
	for _, v := range g.Outputs {
		f.reads[v] = append(f.reads[v], read{position: len(g.Nodes)})
	}
	return f
}

func (f *survey) isGiven(d dim.Expr) bool {
	return !slices.ContainsFunc(d.Symbols(), func(symbol dim.Expr) bool { return !f.given.Has(symbol) })
}

func (f *survey) cache(l Link) (Cache, bool) {
	c := Cache{Input: l.Input, Output: l.Output, Capacity: Dense}
	if l.Input < 0 {
		return c, false
	}
	chain, updates := c.Chain(f.Graph), 0
	for i := 1; i < len(chain); i++ {
		n, axis := chain[i].Def, c.Axis
		switch op := n.Op.(type) {
		case graph.Slice: // one that only gives a dim another name
			if (op.Start != dim.Expr{}) || op.Step != dim.One || !f.required[n.In[0].Shape[op.Axis].Sub(op.Size)] || updates > 0 {
				return c, false
			}
			continue
		case graph.Concat:
			axis = op.Axis
		case graph.Splice:
			axis, c.Shifts = op.Axis, c.Shifts || !isZero(n.In[3])
		case graph.Scatter:
			if op.By != "" { // a step that is tried again would add twice
				return c, false
			}
		}
		if !graph.Is[graph.Concat](chain[i]) && !f.mayOverwrite(chain[:i+1]) || c.Capacity != Dense && axis != c.Axis {
			return c, false
		}
		if updates++; !graph.Is[graph.Scatter](chain[i]) {
			c.Axis, c.Capacity = axis, 0
		}
	}
	if updates == 0 || chain[0].Rank() == 0 {
		return c, false
	}
	for _, v := range chain {
		c.Length = v.Shape[c.Axis].Substitute(f.lets)
		c.Room = dim.Max(c.Room, c.Length)
	}
	others := graph.With(chain[len(chain)-1].Shape, c.Axis, c.Room)
	return c, !slices.ContainsFunc(others, func(d dim.Expr) bool { return !f.isGiven(d) })
}

// mayOverwrite reports whether the last of a chain may take the place of the others. What is written
// must not depend on the input either, so that a step which failed can be tried again.
func (f *survey) mayOverwrite(chain []*graph.Value) bool {
	last, before := len(chain)-1, 0
	for _, r := range f.reads[chain[last-1]] {
		if r.node == chain[last].Def {
			before = r.position
		}
	}
	updated := false
	for i, v := range chain[:last] {
		updated = updated || i > 0 && !graph.Is[graph.Slice](v)
		for _, r := range f.reads[v] {
			if (r.node != chain[i+1].Def || r.operand != 0) && (!updated || f.lastPosition(r) >= before) {
				return false
			}
		}
	}
	return true
}

// lastPosition follows a read through views.
func (f *survey) lastPosition(r read) int {
	last := r.position
	if r.node != nil && len(r.node.Out) == 1 && graph.Is[graph.View](r.node.Out[0]) {
		for _, next := range f.reads[r.node.Out[0]] {
			last = max(last, f.lastPosition(next))
		}
	}
	return last
}

func isZero(v *graph.Value) bool {
	for graph.Is[graph.View](v) {
		v = v.Def.In[0]
	}
	op, ok := graph.DefinedBy[graph.Const](v)
	return ok && !slices.ContainsFunc(op.Value.Data, func(b byte) bool { return b != 0 })
}
