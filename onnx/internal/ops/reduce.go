package ops

import (
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"ReduceSum":       {1: reduction(by(graph.Sum))},
		"ReduceProd":      {1: reduction(by(graph.Product))},
		"ReduceMin":       {1: reduction(by(graph.Minimum))},
		"ReduceMax":       {1: reduction(by(graph.Maximum))},
		"ReduceMean":      {1: reduction(meanOf)},
		"ReduceL1":        {1: reduction(func(n *Node, x *Value, axes ...int) *Value { return n.Sum(n.Abs(x), axes...) })},
		"ReduceL2":        {1: reduction(func(n *Node, x *Value, axes ...int) *Value { return n.Sqrt(sumSquare(n, asFloat(n, x), axes...)) })},
		"ReduceSumSquare": {1: reduction(sumSquare)},
		"ReduceLogSum":    {1: reduction(func(n *Node, x *Value, axes ...int) *Value { return n.Log(n.Sum(asFloat(n, x), axes...)) })},
		"ReduceLogSumExp": {1: reduction(logSumExp)},
		"ArgMin":          {1: argReduction(graph.Minimum)},
		"ArgMax":          {1: argReduction(graph.Maximum)},
	})
}

// An axial function works along axes of x, and keeps its rank.
type axial func(n *Node, x *Value, axes ...int) *Value

func reduction(f axial) importer.Build {
	return func(n *Node) {
		x := n.In(0)
		axes := importer.Axes(n.ConstAxes(n.Operand(1, "axes")), x.Rank())
		if len(axes) == 0 && !n.Flag("noop_with_empty_axes", false) {
			axes = graph.Axes(x.Rank())
		}
		n.Return(keepDims(n, n.Cast(f(n, n.Widen(x), axes...), x.Elem), axes...))
	}
}

func keepDims(n *Node, y *Value, axes ...int) *Value {
	if n.Flag("keepdims", true) {
		return y
	}
	return n.Squeeze(y, axes...)
}

func by(combiner graph.Combiner) axial {
	return func(n *Node, x *Value, axes ...int) *Value { return n.Reduce(combiner, x, axes...) }
}

func meanOf(n *Node, x *Value, axes ...int) *Value {
	if x.Elem.IsInt() && x.Elem.Bits() < 64 { // neither the sum nor the count may wrap
		x = n.Cast(x, dtype.Int64)
	}
	return n.Mean(x, axes...)
}

func sumSquare(n *Node, x *Value, axes ...int) *Value { return n.Sum(n.Square(x), axes...) }

func logSumExp(n *Node, x *Value, axes ...int) *Value {
	x = asFloat(n, x)
	top := n.Reduce(graph.Maximum, x, axes...)
	top = n.Where(n.Apply("isinf", top), 0, top) // inf - inf would be NaN
	return n.Add(n.Log(n.Sum(n.Exp(n.Sub(x, top)), axes...)), top)
}

func argReduction(extreme graph.Combiner) importer.Build {
	return func(n *Node) {
		x := n.In(0)
		axis := n.Axis(x, 0)
		others := dim.Product(graph.With(x.Shape, axis, dim.One)...)
		n.Require(graph.Exceeds(dim.One, x.Shape[axis]).Mul(dim.Positive(others)), "axis {} is empty", dim.Const(axis))
		n.Return(keepDims(n, arg(n, extreme, x, axis, n.Flag("select_last_index", false)), axis))
	}
}

// arg is the first or last index along axis of the extreme element. NaN counts as that.
func arg(n *Node, extreme graph.Combiner, x *Value, axis int, last bool) *Value {
	x = n.Widen(x)
	hit, index := n.Equal(x, n.Reduce(extreme, x, axis)), n.Index(x.Shape, axis)
	if x.Elem.IsFloat() {
		hit = n.Or(hit, n.Apply("isnan", x))
	}
	if x.Shape[axis].AtMost(dim.Const(math.MaxInt32)) {
		index = n.Cast(index, dtype.Int32) // twice as many fit in a vector
	}
	if last {
		return n.Cast(n.Reduce(graph.Maximum, n.Where(hit, index, 0), axis), dtype.Int64)
	}
	return n.Cast(n.Reduce(graph.Minimum, n.Where(hit, index, x.Shape[axis]), axis), dtype.Int64)
}
