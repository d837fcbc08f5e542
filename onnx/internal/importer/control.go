package importer

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Join returns the type that admits values of both a and b, with graph.AnySize where dims differ.
func Join(a, b graph.Type) graph.Type {
	if a.Kind != b.Kind || a.Elem != b.Elem {
		graph.Failf("one value cannot be both %v and %v", a.Dense(), b.Dense())
	}
	joined := graph.Type{Kind: a.Kind, Elem: a.Elem, AnyRank: a.AnyRank || b.AnyRank || a.Rank() != b.Rank()}
	if a.Item != nil {
		joined.Item = new(Join(*a.Item, *b.Item))
	} else if !joined.AnyRank {
		joined.Shape = slices.Clone(a.Shape)
		for axis, d := range b.Shape {
			if d != a.Shape[axis] {
				joined.Shape[axis] = graph.AnySize
			}
		}
	}
	return joined
}

// IsEmpty reports whether v is a container that is known to hold nothing. Its type then says
// nothing about the shapes of the items that join it.
func (n *Node) IsEmpty(v *graph.Value) bool {
	if v.Kind == value.Tensor {
		return false
	}
	constant, ok := n.Known(v)
	return ok && len(constant.Items) == 0
}

// subgraph calls build with n's methods adding to a new graph. The graph still uses the values
// around it, until graph.Capture closes it.
func (n *Node) subgraph(build func() []*graph.Value) *graph.Graph {
	outer, inner := n.im.frame, newFrame(n.im.frame)
	defer func() { n.im.frame, n.Builder = outer, &outer.Builder }()
	n.im.frame, n.Builder, inner.Origins = inner, &inner.Builder, outer.Origins
	return inner.Finish(build()...)
}

// attempt is like subgraph, but returns the failures that lie with the subgraph alone.
func (n *Node) attempt(build func() []*graph.Value) (g *graph.Graph, err error) {
	err = try(func() { g = n.subgraph(build) })
	n.im.passOn(err)
	return g, err
}

// visible returns t with graph.AnySize for the dims that have a value only within a subgraph.
func (im *importer) visible(t graph.Type) graph.Type {
	t.Shape = slices.Clone(t.Shape)
	for axis, d := range t.Shape {
		if !im.sees(d) {
			t.Shape[axis] = graph.AnySize
		}
	}
	return t
}

// sure returns the value of a scalar condition, if it is the same in every run.
func (n *Node) sure(condition *graph.Value) (holds, known bool) {
	es, ok := n.im.folder.Symbolic(condition)
	if !ok || condition.Elem != dtype.Bool {
		return false, false
	}
	return n.im.byCounts(es[0])
}

// If gives the results of one of two functions, which build with n and may be called several times.
func (n *Node) If(condition *graph.Value, then, otherwise func() []*graph.Value) []*graph.Value {
	condition = n.Single(condition)
	if holds, known := n.sure(condition); known {
		if holds {
			return then()
		}
		return otherwise()
	}
	// Exporters guard a branch with a test of the very shapes that it could not take. The other is
	// then the only one that can run.
	a, errA := n.attempt(then)
	b, errB := n.attempt(otherwise)
	switch {
	case errA != nil && errB != nil:
		check(errA)
	case errA != nil:
		n.Require(n.OneSize(condition), errA.Error())
		return otherwise()
	case errB != nil:
		n.Require(n.OneSize(condition).Plus(-1), errB.Error())
		return then()
	case len(a.Outputs) != len(b.Outputs):
		graph.Failf("its branches give %d and %d values", len(a.Outputs), len(b.Outputs))
	}
	restore := n.widenBranches(a, b)
	results, possible := make([]graph.Type, len(a.Outputs)), make([][]graph.Type, len(a.Outputs))
	for i, x := range a.Outputs {
		y := b.Outputs[i]
		possible[i] = n.im.eitherOf(x, y)
		if results[i] = Join(x.Type, y.Type); n.IsEmpty(x) {
			results[i] = y.Type
		} else if n.IsEmpty(y) {
			results[i] = x.Type
		}
	}
	operands := append([]*graph.Value{condition}, graph.Capture(a, b)...)
	values := n.Node(graph.If{Results: n.im.declareAll(results, operands), Then: a, Else: b}, operands...)
	for i, v := range values {
		n.OneOf(v, possible[i])
	}
	return restore(values)
}
