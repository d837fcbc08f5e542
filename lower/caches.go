package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/dtype"
)

// capacity is the size that caches have room for, along the axis on which they grow.
var capacity = dim.Size("capacity of the caches")

// withCaches returns g with one more input, which gives capacity its value. That empty tensor also
// stands for the caches among the outputs, since they stay where they are.
func withCaches(g *graph.Graph, caches []plan.Cache) *graph.Graph {
	room := &graph.Value{Type: graph.Tensor(dtype.Uint8, capacity, dim.Expr{})}
	grown := &graph.Graph{Inputs: append(slices.Clone(g.Inputs), room), Nodes: g.Nodes, Outputs: slices.Clone(g.Outputs)}
	for _, c := range caches {
		grown.Outputs[c.Output] = room
	}
	return grown
}

// placeCaches gives each cache the strides of its capacity, and puts the concat that extends it at
// the same place. Only the new part is then copied.
func (b *block) placeCaches(g *graph.Graph, caches []plan.Cache) {
	for _, c := range caches {
		past, present := g.Inputs[c.Input], g.Outputs[c.Output]
		at := place{b.Inputs[c.Input], graph.Stored(graph.Tensor(past.Elem, graph.With(past.Shape, c.Axis, capacity)...))}
		b.places[past], b.places[present], b.joins[past] = at, at, present.Def
		delete(b.joins, present)
		fits := graph.Constraint{Violation: graph.Exceeds(present.Shape[c.Axis], capacity), Message: "the cache has no room for {}", Args: present.Shape[c.Axis : c.Axis+1]}
		b.segment().Checks = append(b.segment().Checks, plan.Check{Constraint: fits, Label: present.Def.Label()})
	}
}
