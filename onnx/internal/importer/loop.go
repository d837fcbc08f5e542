package importer

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Body builds one iteration of a loop with the Node's methods, and may be called several times. It
// gets an int64 scalar that counts from 0. It returns whether to go on (nil for always), the next
// carried values, and values to stack.
type Body func(count *graph.Value, carried []*graph.Value) (more *graph.Value, next, scanned []*graph.Value)

// For runs body the given number of times. It returns the last carried values, and the scanned
// ones stacked on a new first axis.
func (n *Node) For(times dim.Expr, initial []*graph.Value, body Body) (final, stacks []*graph.Value) {
	return n.Loop(n.Of(dtype.Int64, times), n.Of(dtype.Bool, true), initial, body)
}

// Loop is like For, but runs at most limit times and only while a condition holds. Both are scalars.
func (n *Node) Loop(limit, condition *graph.Value, initial []*graph.Value, body Body) (final, stacks []*graph.Value) {
	counted := func(count *graph.Value, carried []*graph.Value) (*graph.Value, []*graph.Value, []*graph.Value) {
		outer := n.im.counts
		defer func() { n.im.counts = outer }()
		n.im.counts = append(outer, count)
		return body(count, carried)
	}
	initial, wide, restore := n.widenLoop(initial, counted)
	var results []*graph.Value
	err := try(func() {
		results = (&loop{n: n, limit: limit, condition: condition, initial: initial, body: wide}).build()
	})
	if u, asks := errors.AsType[*undecided](err); asks && u.about == itsRank {
		results = loop{n: n, limit: limit, condition: condition, initial: initial, body: wide}.ofAnyRank()
	} else {
		check(err)
	}
	results = restore(results)
	return slices.Clone(results[:len(initial)]), slices.Clone(results[len(initial):])
}

// Iterations returns the count of each loop around the node, the outermost first.
func (n *Node) Iterations() []*graph.Value { return slices.Clone(n.im.counts) }

type loop struct {
	n                *Node
	limit, condition *graph.Value
	initial          []*graph.Value
	body             Body
	peeled           bool // the first iteration has been built apart, or is not to be
}

// build tries the body until the types of the carried values hold for every iteration. A dim becomes
// graph.AnySize only once an iteration is seen to change it.
func (l *loop) build() []*graph.Value {
	types := l.firstTypes()
	for {
		g, settled := l.n.subgraph(func() []*graph.Value { return l.iteration(l.parameters(types)) }), true
		for i, t := range types {
			next := g.Outputs[1+i].Type
			if t.IsRanked() && next.IsRanked() && t.Rank() != next.Rank() && !l.peeled {
				return l.peel(g.Outputs[1+len(types):])
			}
			types[i] = Join(t, next)
			settled = settled && types[i].Equal(t)
		}
		if settled {
			return l.node(g, types)
		}
	}
}

func (l *loop) parameters(carried []graph.Type) []*graph.Value {
	return convert(l.n.im.declareAll(append([]graph.Type{graph.Tensor(dtype.Int64)}, carried...), nil), l.n.Input)
}

// iteration takes and gives what the Body of a graph.Loop does.
func (l *loop) iteration(in []*graph.Value) []*graph.Value {
	more, next, scanned := l.body(in[0], in[1:])
	if len(next) != len(l.initial) {
		graph.Failf("its body takes %d carried values, but gives %d", len(l.initial), len(next))
	}
	if more == nil {
		more = l.n.Of(dtype.Bool, true)
	}
	return slices.Concat([]*graph.Value{l.n.Single(more)}, next, convert(scanned, l.n.Ranked))
}

// firstTypes are those of the initial values, but an empty sequence takes its type from what the
// first iteration puts in it.
func (l *loop) firstTypes() []graph.Type {
	n, types := l.n, convert(l.initial, func(v *graph.Value) graph.Type { return v.Dense() })
	if !slices.ContainsFunc(l.initial, n.IsEmpty) {
		return types
	}
	g, err := n.attempt(func() []*graph.Value {
		in := l.parameters(types)
		for i, v := range l.initial {
			if n.IsEmpty(v) {
				n.im.folder.Assume(in[1+i], &value.Value{Kind: v.Kind})
			}
		}
		return l.iteration(in)
	})
	for i, v := range l.initial {
		if err == nil && n.IsEmpty(v) && g.Outputs[1+i].Kind == v.Kind {
			types[i] = g.Outputs[1+i].Type
		}
	}
	return types
}

func (l *loop) node(body *graph.Graph, types []graph.Type) []*graph.Value {
	n, count := l.n, graph.AnySize
	if times, ok := n.im.folder.Symbolic(l.limit); ok && n.isTrue(l.condition) && n.isTrue(body.Outputs[0]) {
		if limit, isConst := times[0].Const(); !isConst || limit <= dim.MaxSize {
			count = dim.Max(times[0], dim.Expr{})
		}
	}
	for _, item := range body.Outputs[1+len(l.initial):] {
		types = append(types, graph.Tensor(item.Elem, append([]dim.Expr{count}, n.im.visible(item.Type).Shape...)...))
	}
	operands := slices.Concat([]*graph.Value{l.limit, l.condition}, l.initial, graph.Capture(body))
	return n.Node(graph.Loop{Carried: len(l.initial), Results: n.im.declareAll(types, operands), Body: body}, operands...)
}

func (n *Node) isTrue(condition *graph.Value) bool {
	holds, known := n.sure(condition)
	return known && holds
}

// peel builds the first iteration ahead of the loop, since it changes the rank of a carried value:
// a sum that starts as a scalar 0, say. scanned is what a trial of that iteration gave to stack.
func (l *loop) peel(scanned []*graph.Value) []*graph.Value {
	n, carried := l.n, len(l.initial)
	runs := func() []*graph.Value {
		first := l.iteration(append([]*graph.Value{n.Of(dtype.Int64, 0)}, l.initial...))
		later := func(count *graph.Value, values []*graph.Value) (*graph.Value, []*graph.Value, []*graph.Value) {
			return l.body(n.Add(count, 1), values)
		}
		results := slices.Clone((&loop{n, n.Sub(l.limit, 1), first[0], first[1 : 1+carried], later, true}).build())
		for i := carried; i < len(results); i++ {
			results[i] = n.Concat(0, n.Unsqueeze(first[1+i], 0), results[i])
		}
		return results
	}
	skips := func() []*graph.Value {
		results := slices.Clone(l.initial)
		for _, item := range scanned {
			shape := []dim.Expr{{}}
			for _, d := range n.im.visible(item.Type).Shape {
				shape = append(shape, dim.Max(d, dim.Expr{}))
			}
			results = append(results, n.Full(item.Elem, 0, shape...))
		}
		return results
	}
	return n.If(n.And(l.condition, n.Less(0, l.limit)), runs, skips)
}
