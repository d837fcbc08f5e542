package ops

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"Constant":        {1: constant},
		"ConstantOfShape": {9: constantOfShape},
		"Identity":        {1: func(n *Node) { n.Return(n.Given(0)) }},
		"Shape":           {1: shapeOf},
		"Size":            {1: func(n *Node) { n.Return(n.Of(dtype.Int64, n.In(0).Len())) }},
		"Range":           {11: importer.Widened(arange)},
	})
}

func constant(n *Node) {
	for _, name := range []string{"sparse_value", "value_float", "value_floats", "value_int", "value_ints", "value_string", "value_strings"} {
		if n.Has(name) {
			n.Return(n.Const(n.Tensor(name)))
			return
		}
	}
	n.Return(n.Const(n.Tensor("value")))
}

// Shape returns the elements of v as the dims of a shape.
func Shape(n *Node, v *Value) []dim.Expr {
	if v == nil {
		graph.Failf("it is given no shape")
	}
	shape := n.ShapeIn(v)
	for i, d := range shape {
		shape[i] = n.Size(d)
	}
	return shape
}

// shapeOfRank is Shape where the number of axes is known.
func shapeOfRank(n *Node, v *Value, what string, rank int) []dim.Expr {
	shape := n.SizesOf(v, what, rank)
	for i, d := range shape {
		shape[i] = n.Size(d)
	}
	return shape
}

func constantOfShape(n *Node) {
	fill := n.Of(dtype.Float32, 0)
	if n.Has("value") {
		fill = n.Reshape(n.Const(n.Tensor("value")))
	}
	n.Return(n.Broadcast(fill, Shape(n, n.In(0))...))
}

func shapeOf(n *Node) {
	x := n.In(0)
	bound := func(axis int) int {
		if axis < 0 {
			axis += x.Rank()
		}
		return min(max(axis, 0), x.Rank())
	}
	start, end := bound(n.Int("start", 0)), bound(n.Int("end", x.Rank()))
	n.Return(n.Vector(x.Shape[start:max(start, end)]...))
}

func arange(n *Node) {
	start, limit, delta := n.Reshape(n.In(0)), n.Reshape(n.In(1)), n.Reshape(n.In(2))
	var count dim.Expr
	if from, to, step := asInteger(n, start), asInteger(n, limit), asInteger(n, delta); from != nil && to != nil && step != nil {
		n.Require(dim.One.Sub(dim.NonZero(n.OneSize(step))), "its delta is 0")
		count = n.OneSize(from).Sub(n.OneSize(to)).Div(n.OneSize(step)).Neg()
	} else {
		// All in float64, as in NumPy and ONNX Runtime: a rounded distance can reach one step further.
		steps := n.Div(n.Sub(n.Cast(limit, dtype.Float64), n.Cast(start, dtype.Float64)), n.Cast(delta, dtype.Float64))
		count = n.OneSize(n.Cast(n.Apply("ceil", steps), dtype.Int64))
	}
	y := n.Cast(n.Iota(n.Size(dim.Max(count, dim.Expr{}))), start.Elem)
	if step, ok := scalar(n, delta); !ok || step != 1 {
		y = n.Mul(y, delta)
	}
	if from, ok := scalar(n, start); !ok || from != 0 {
		y = n.Add(y, start)
	}
	n.Return(y)
}
