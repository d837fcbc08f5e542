package importer

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
)

// ofAnyRank builds a loop that carries or stacks tensors of unknown rank. A graph.Loop cannot stack
// those, so it stacks their elements and their shapes, and a library call joins the two afterwards.
func (l loop) ofAnyRank() []*graph.Value {
	n, body := l.n, l.body
	var items []outcome // as the last trial of the body gave them
	l.peeled = true
	l.body = func(count *graph.Value, carried []*graph.Value) (*graph.Value, []*graph.Value, []*graph.Value) {
		more, next, scanned := body(count, carried)
		scanned, items = slices.Clone(scanned), nil
		for i, v := range scanned {
			if items = append(items, outcome{v.Type, n.im.possibleTypes(v)}); v.AnyRank {
				scanned[i] = n.Call("Flatten", graph.Tensor(v.Elem, graph.AnySize), v)
				scanned = append(scanned, n.Call("ShapeOf", graph.Tensor(dtype.Int64, graph.AnySize), v))
			}
		}
		return more, next, scanned
	}
	results := slices.Clone(l.build())
	stacks, shapes := results[len(l.initial):], results[len(l.initial)+len(items):]
	for i, item := range items {
		if !item.AnyRank {
			continue
		}
		stacks[i], shapes = n.Call("Unflatten", item.Dense(), stacks[i], shapes[0]), shapes[1:]
		if item.possible != nil {
			possible := []graph.Type{graph.Tensor(item.Elem, dim.Expr{})} // if the body never runs
			for _, t := range item.possible {
				possible = append(possible, graph.Tensor(t.Elem, append([]dim.Expr{graph.AnySize}, t.Shape...)...))
			}
			n.OneOf(stacks[i], possible)
		}
	}
	return results[:len(l.initial)+len(items)]
}
