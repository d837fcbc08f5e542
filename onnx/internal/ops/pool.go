package ops

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"MaxPool":           {1: importer.Widened(maxPool)},
		"AveragePool":       {1: importer.Widened(averagePool)},
		"LpPool":            {1: importer.Widened(lpPool)},
		"GlobalMaxPool":     {1: globalPool(by(graph.Maximum))},
		"GlobalAveragePool": {1: globalPool((*Node).Mean)},
		"GlobalLpPool":      {1: globalPool(lpNorm)},
	})
}

func globalPool(f axial) importer.Build {
	return importer.Widened(func(n *Node) { n.Return(f(n, n.In(0), spatialAxes(n.In(0))...)) })
}

// pooling returns the sliding as the attributes give it, and as it is where a last window overhangs
// the padding. ceil_mode adds such a window as long as it does not start in the padding.
func pooling(n *Node, x *Value) (given, actual sliding) {
	space := graph.Permute(x.Shape, spatialAxes(x))
	given = slidingOver(n, space, dim.Consts(n.Ints("kernel_shape")...))
	actual, actual.After = given, slices.Clone(given.After)
	for i, size := range space {
		stride, filled := dim.Const(given.Strides[i]), size.Add(given.Before[i])
		slack := filled.Add(given.After[i]).Sub(given.Span(i))
		positions := slack.CeilDiv(stride).Plus(1)
		switch {
		case n.Flag("ceil_mode", false):
			if !stride.Add(given.After[i]).AtMost(given.Span(i)) {
				positions = dim.Max(dim.Min(positions, filled.CeilDiv(stride)), positions.Plus(-1))
			}
		case stride == dim.One || slack.NonNegative() || slack.Sub(size).Plus(1).NonNegative() || isSamePadded(n):
			continue // the window fits any input that is not empty
		default:
			// ONNX's shape inference and ONNX Runtime round the slack towards zero, so a window that is
			// larger than the input by less than a stride still has one position.
			positions = dim.Max(slack.Div(stride).Plus(1), dim.Min(positions, dim.One))
		}
		n.Require(negative(positions), "a window of {} does not fit in a padded dim of {}", given.Span(i), filled.Add(given.After[i]))
		actual.After[i] = given.covering(i, n.Size(positions)).Sub(filled)
	}
	return given, actual
}

func maxPool(n *Node) {
	x := n.In(0)
	_, s := pooling(n, x)
	s = s.clipped(x.Shape[2:])
	windows, taps := s.Windows(n, x, n.Scalar(x.Elem, x.Elem.Lowest()), 2)
	top := n.Reduce(graph.Maximum, windows, taps...)
	if !n.Wants(1) {
		n.Return(n.Squeeze(top, taps...))
		return
	}
	outside := n.Of(dtype.Int64, int64(math.MaxInt64))
	places, _ := s.Windows(n, n.Reshape(n.Iota(x.Len()), x.Shape...), outside, 2)
	index := n.Squeeze(n.Reduce(graph.Minimum, n.Where(n.Less(windows, top), outside, places), taps...), taps...)
	if n.Flag("storage_order", false) {
		index = columnMajor(n, index, x.Shape[2:])
	}
	n.Return(n.Squeeze(top, taps...), index)
}

// columnMajor reverses the order of the spatial axes within a flat index.
func columnMajor(n *Node, index *Value, space []dim.Expr) *Value {
	reversed := n.Div(index, dim.Product(space...))
	for _, size := range slices.Backward(space) {
		reversed, index = n.Add(n.Mul(reversed, size), n.Apply("rem", index, size)), n.Div(index, size)
	}
	return reversed
}

func averagePool(n *Node) {
	x := n.In(0)
	given, s := pooling(n, x)
	zero := n.Of(x.Elem, 0)
	windows, taps := s.clipped(x.Shape[2:]).Windows(n, x, zero, 2)

	// The count of a window's elements is the product of a count along each axis.
	count := n.Of(x.Elem, 1)
	for i, size := range x.Shape[2:] {
		along := s.axis(i)
		if n.Flag("count_include_pad", false) {
			if n.Opset < 19 && !n.Flag("ceil_mode", false) { // ONNX Runtime then counts what overhangs, too
				given = s
			}
			size = size.Add(given.Before[i]).Add(given.After[i])
			along.Before, along.After = []dim.Expr{{}}, []dim.Expr{s.After[i].Sub(given.After[i])}
		}
		if along.Before[0] == (dim.Expr{}) && along.After[0].AtMost(dim.Expr{}) {
			count = n.Mul(count, s.Taps[i])
			continue
		}
		ones, _ := along.Windows(n, n.Full(x.Elem, 1, size), zero, 0)
		count = n.Mul(count, n.Along(n.Squeeze(n.Sum(ones, 1), 1), 2+i, x.Rank()))
	}
	n.Return(n.Div(n.Squeeze(n.Sum(windows, taps...), taps...), count))
}

// PoolWindows returns the windows over x that the node's attributes describe, and the axes of their taps.
func PoolWindows(n *Node, x, fill *Value) (windows *Value, taps []int) {
	_, s := pooling(n, x)
	return s.clipped(x.Shape[2:]).Windows(n, x, fill, 2)
}

func lpPool(n *Node) {
	x := n.In(0)
	windows, taps := PoolWindows(n, x, n.Of(x.Elem, 0))
	n.Return(n.Squeeze(lpNorm(n, windows, taps...), taps...))
}

func lpNorm(n *Node, x *Value, axes ...int) *Value {
	p := 2.0
	if n.Has("p") { // a float in opset 1, and then an integer
		p = n.ConstFloats(n.Const(n.Tensor("p")))[0]
	}
	power := func(x *Value, p float64) *Value { return n.Emit("Pow", nil, x, n.Of(x.Elem, p)) }
	return power(n.Sum(power(n.Abs(x), p), axes...), 1/p)
}
