package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"NonZero":  {9: nonZero},
		"Compress": {9: importer.Moving(compress)},
		"TopK":     {1: topK},
		"Unique":   {11: unique},
	})
}

func nonZero(n *Node) {
	x := n.In(0)
	if x.Elem == dtype.String {
		x = n.Not(n.Emit("Equal", nil, x, n.Str("")))
	}
	n.Return(n.Call("NonZero", graph.Tensor(dtype.Int64, dim.Const(x.Rank()), graph.AnySize), n.Cast(x, dtype.Bool)))
}

func compress(n *Node) {
	x, condition := n.In(0), n.In(1)
	if condition.Rank() != 1 {
		graph.Failf("the condition is %v, but must be a vector", condition.Type)
	}
	if !n.Has("axis") {
		x = n.Reshape(x, x.Len())
	}
	axis := n.Axis(x, 0)
	condition = n.Slice(condition, 0, dim.Expr{}, dim.Min(condition.Len(), x.Shape[axis]))
	n.Return(n.Take(x, axis, n.Squeeze(n.Emit("NonZero", nil, condition), 0)))
}

// topK always sorts, which is one of the orders that sorted=0 allows.
func topK(n *Node) {
	x, count := n.In(0), n.Operand(1, "k")
	if count == nil {
		graph.Failf("it is given no k")
	}
	axis, k := n.Axis(x, -1), n.OneSize(count)
	n.Require(negative(k).Add(graph.Exceeds(k, x.Shape[axis])), "it cannot pick {} of {} elements", k, x.Shape[axis])
	places := byRows(n, n.Widen(x), axis, func(rows *Value) *Value {
		largest := n.Of(dtype.Bool, n.Flag("largest", true))
		return n.Call("TopK", graph.Tensor(dtype.Int64, rows.Shape[0], n.Size(k)), rows, n.Of(dtype.Int64, k), largest)
	})
	n.Return(n.TakeAlong(x, axis, places), places)
}

func unique(n *Node) {
	x := n.In(0)
	if !n.Has("axis") {
		x = reshaped(n, x, x.Len())
	}
	axis := n.Axis(x, 0)
	axisFirst := slices.Concat([]int{axis}, graph.Axes(axis), importer.Span(axis+1, x.Rank()))
	rows := n.Emit("Flatten", nil, n.Emit("Transpose", importer.Attrs{"perm": axisFirst}, x))
	perGroup := graph.Tensor(dtype.Int64, n.Fresh())
	call := graph.Call{Name: "Unique", Results: []graph.Type{perGroup, graph.Tensor(dtype.Int64, x.Shape[axis]), perGroup}}
	out := n.CallAll(call, rows, n.Of(dtype.Bool, n.Flag("sorted", true)))
	n.Return(n.Emit("Gather", importer.Attrs{"axis": axis}, x, out[0]), out[0], out[1], out[2])
}
