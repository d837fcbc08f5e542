package lower

import (
	"slices"
	"strconv"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/dtype"
)

// capacity is the size that some caches have room for, along the axis on which they grow.
func capacity(n int) dim.Expr { return dim.Size("capacity " + strconv.Itoa(n) + " of the caches") }

// withCaches returns g with one more input, which gives the capacities their values. That empty tensor
// also stands for the caches among the outputs, since they stay where they are.
func withCaches(g *graph.Graph, caches []plan.Cache) *graph.Graph {
	shape := make([]dim.Expr, plan.Capacities(caches)+1)
	for n := range shape[1:] {
		shape[n] = capacity(n)
	}
	room := &graph.Value{Type: graph.Tensor(dtype.Uint8, shape...)}
	grown := &graph.Graph{Inputs: append(slices.Clone(g.Inputs), room), Nodes: g.Nodes, Outputs: slices.Clone(g.Outputs)}
	for _, c := range caches {
		grown.Outputs[c.Output] = room
	}
	return grown
}

// placeCaches gives each cache the strides of its capacity, and puts all that updates it at the same
// place. Only the new part is then copied.
func (b *block) placeCaches(g *graph.Graph, caches []plan.Cache) {
	for _, c := range caches {
		past, present := g.Inputs[c.Input], g.Outputs[c.Output]
		require := func(violation dim.Expr, message string, args ...dim.Expr) {
			if (violation != dim.Expr{}) {
				constraint := graph.Constraint{Violation: violation, Message: message, Args: args}
				b.segment().Checks = append(b.segment().Checks, plan.Check{Constraint: constraint, Label: present.Def.Label()})
			}
		}
		// The output's dims are the better known, which gives kernels constant strides.
		shape := slices.Clone(present.Shape)
		for axis, d := range past.Shape {
			if axis != c.Axis || c.Capacity == plan.Dense {
				require(d.Sub(shape[axis]), "the cache has size {} on axis {}, but must have {}", d, dim.Const(axis), shape[axis])
			} else {
				shape[axis] = capacity(c.Capacity)
				require(graph.Exceeds(c.Room, shape[axis]), "the cache has no room for {}", c.Room)
			}
		}
		at := place{b.Inputs[c.Input], graph.Stored(graph.Tensor(past.Elem, shape...))}
		for _, v := range c.Chain(g) {
			b.places[v] = at
			delete(b.joins, v)
		}
	}
}
