// Package extra defines the ops of the domain ai.smelt: those that exporters need and ONNX lacks.
package extra

import (
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	importer.Register(importer.Smelt, importer.Ops{
		"SearchSorted": {1: searchSorted},
		"BinarySearch": {1: func(n *importer.Node) { n.Return(search(n, graph.Match)) }},
		"Atan2":        {1: atan2},
		"SplitLike":    {1: importer.Moving(splitLike)},
	})
}

// search gives each value its row: the only one, or that of the same leading index.
func search(n *importer.Node, target graph.Target) *graph.Value {
	sorted, values := n.In(0), n.In(1)
	last := importer.Axis(-1, sorted.Rank())
	length := sorted.Shape[last]
	if last > 0 {
		if values.Rank() != sorted.Rank() {
			graph.Failf("the sorted input is %v, but must be a vector or have the rank of the values, %v", sorted.Type, values.Type)
		}
		sorted = n.Unsqueeze(n.Conform(sorted, "the sorted input", graph.With(values.Shape, last, length)...), last)
	}
	return n.Search(target, sorted, values)
}

func searchSorted(n *importer.Node) {
	target := graph.LowerBound
	if n.Flag("right", false) {
		target = graph.UpperBound
	}
	indices := search(n, target)
	if n.Flag("out_int32", false) {
		length := n.In(0).Shape[n.In(0).Rank()-1]
		n.Require(graph.Exceeds(length, dim.Const(math.MaxInt32)), "rows of {} are too long for out_int32", length)
		indices = n.Cast(indices, dtype.Int32)
	}
	n.Return(indices)
}

func atan2(n *importer.Node) {
	y, x := n.In(0), n.In(1)
	if y.Elem.IsInt() && x.Elem == y.Elem {
		y, x = n.Cast(y, dtype.Float64), n.Cast(x, dtype.Float64)
	}
	n.Return(n.Apply("atan2", y, x))
}

func splitLike(n *importer.Node) {
	x := n.In(0)
	var sizes []dim.Expr
	for _, like := range n.From(1) {
		sizes = append(sizes, like.Shape[n.Axis(like, 0)])
	}
	n.Return(n.Split(x, n.Axis(x, 0), sizes...)...)
}
