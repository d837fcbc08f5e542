package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// Where a pad runs along the axis that the vector lanes take, its edges are made apart and joined to
// the interior, which is then a plain copy with no index or guard for each element.

// laneAxis returns the innermost axis of x but for short ones, such as a pixel's colours, or -1.
func laneAxis(x *Value) int {
	const short = 4
	for _, axis := range slices.Backward(x.Order()) {
		if !x.Shape[axis].AtMost(dim.Const(short)) {
			return axis
		}
	}
	return -1
}

// extend pads x with its own elements. Negative amounts crop first.
func extend(n *Node, x *Value, mode string, before, after []dim.Expr) *Value {
	var zero dim.Expr
	places, starts := make([]*Value, x.Rank()), make([]dim.Expr, x.Rank())
	for axis, extent := range x.Shape {
		start := dim.Max(before[axis].Neg(), zero)
		kept := n.Size(extent.Sub(start).Add(dim.Min(after[axis], zero)))
		x, starts[axis] = n.Slice(x, axis, start, kept), dim.Max(before[axis], zero)
		if size := n.Size(extent.Add(before[axis]).Add(after[axis])); size != kept {
			n.Require(dim.Positive(size).Sub(dim.Positive(kept)), "it has no element on axis {} to pad with", dim.Const(axis))
			places[axis] = foldedPlaces(n, x, axis, mode, starts[axis].Neg(), size)
		}
	}
	axis := laneAxis(x)
	if axis < 0 || places[axis] == nil {
		return pick(n, x, places)
	}
	edge := func(first, size dim.Expr) []*Value {
		if size == zero {
			return nil
		}
		return []*Value{pick(n, x, graph.With(places, axis, foldedPlaces(n, x, axis, mode, first, size)))}
	}
	interior := []*Value{pick(n, x, graph.With(places, axis, nil))}
	return n.Concat(axis, slices.Concat(edge(starts[axis].Neg(), starts[axis]), interior, edge(x.Shape[axis], dim.Max(after[axis], zero)))...)
}

// foldedPlaces brings so many indices, from first on, into an axis of x.
func foldedPlaces(n *Node, x *Value, axis int, mode string, first, count dim.Expr) *Value {
	index, extent := n.Add(n.Iota(count), first), x.Shape[axis]
	switch mode {
	case "wrap":
		index = n.Apply("mod", index, dim.Max(extent, dim.One))
	case "reflect":
		period := dim.Max(extent.Plus(-1).Times(2), dim.One)
		phase := n.Apply("rem", n.Abs(index), period)
		index = n.Min(phase, n.Sub(period, phase))
	default:
		index = n.Clip(index, 0, extent.Plus(-1))
	}
	return n.Along(index, axis, x.Rank())
}

// surround pads x with a constant. Most targets can guard a load of 4-byte lanes at little cost, and
// such a pad joins its reader's kernel. Narrower elements and short axes are joined instead.
func surround(n *Node, x, fill *Value, before, after []dim.Expr) *Value {
	var zero dim.Expr
	lanes, crops := laneAxis(x), slices.ContainsFunc(slices.Concat(before, after), func(d dim.Expr) bool { return !d.NonNegative() })
	if lanes < 0 || crops || before[lanes] == zero && after[lanes] == zero || x.Elem.Size() >= 4 && lanes == x.Order()[x.Rank()-1] {
		return n.Pad(x, fill, before, after)
	}
	for _, axis := range slices.Backward(x.Order()) {
		edge := func(size dim.Expr) []*Value {
			if size == zero {
				return nil
			}
			return []*Value{n.Broadcast(fill, graph.With(x.Shape, axis, size)...)}
		}
		x = n.Concat(axis, slices.Concat(edge(before[axis]), []*Value{x}, edge(after[axis]))...)
	}
	return x
}
