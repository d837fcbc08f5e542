package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
)

// A filter weighs elements by their distance from a place. It gives 0 from its radius on.
type filter struct {
	radius int
	weigh  func(n *Node, distance *Value) *Value
}

var linearFilter = filter{1, func(n *Node, d *Value) *Value { return n.Max(n.Sub(1, d), 0) }}

// cubicFilter is the cubic convolution of Keys, whose slope at distance 1 is a.
func cubicFilter(a float64) filter {
	return filter{2, func(n *Node, d *Value) *Value {
		near := n.Add(n.Mul(n.Sub(n.Mul(d, a+2), a+3), n.Square(d)), 1)
		far := n.Mul(n.Mul(n.Sub(d, 1), n.Square(n.Min(n.Sub(d, 2), 0))), a)
		return n.Where(n.LessEqual(d, 1), near, far)
	}}
}

// neighbours returns the whole numbers nearest to each of places, so many on either side, along a
// new first axis.
func neighbours(n *Node, places *Value, each dim.Expr) *Value {
	steps := n.Cast(n.Sub(n.Iota(each.Times(2)), each.Plus(-1)), places.Elem)
	return n.Add(n.Floor(places), n.Along(steps, 0, 1+places.Rank()))
}

// clamped turns whole numbers into the nearest indices of an axis.
func clamped(n *Node, places *Value, extent dim.Expr) *Value {
	index := dtype.Int32 // twice as many fit in a vector, and a float32 counts no further
	if places.Elem == dtype.Float64 {
		index = dtype.Int64
	}
	return n.Clip(n.Cast(places, index), 0, dim.Min(extent.Plus(-1), dim.Const(index.Int(index.Highest()))))
}

// within reports which of places lie on an axis.
func within(n *Node, places *Value, extent dim.Expr) *Value {
	return n.And(n.LessEqual(0, places), n.LessEqual(places, extent.Plus(-1)))
}

// entry returns entry i along the first axis of x.
func entry(n *Node, x *Value, i dim.Expr) *Value { return n.Squeeze(n.Slice(x, 0, i, dim.One), 0) }

// taps are the elements along one axis that make up each result. The first axis of each value counts
// them, and the others broadcast to the result.
type taps struct {
	axis    int
	indices *Value
	weights *Value // or nil
	live    *Value // where this is false, the element counts as 0; or nil
}

// mostUnrolled is the most elements that are combined one by one, as pointwise ops, rather than by a
// reduction: the corners of a cube.
const mostUnrolled = 8

// blend combines the weighted elements of x at every choice of one tap for each of several axes.
func blend(n *Node, by graph.Combiner, x *Value, along ...taps) *Value {
	var counts []dim.Expr
	for _, t := range along {
		counts = append(counts, t.indices.Shape[0])
	}
	total, known := dim.Product(counts...).Const()
	if !known || total == 0 || total > mostUnrolled {
		leading := graph.Axes(len(along))
		all := weighted(n, x, along, func(i int, v *Value) *Value {
			return n.Unsqueeze(v, slices.Delete(slices.Clone(leading), i, i+1)...)
		})
		return n.Squeeze(n.Reduce(by, all, leading...), leading...)
	}
	var result *Value
	for choice := range total {
		term := weighted(n, x, along, func(i int, v *Value) *Value {
			return entry(n, v, dim.Const(choice).Div(dim.Product(counts[i+1:]...)).Mod(v.Shape[0]))
		})
		if result != nil {
			term = n.Apply(string(by), result, term)
		}
		result = term
	}
	return result
}

// weighted returns elements of x times their weights. It sees the values of along[i] through view.
func weighted(n *Node, x *Value, along []taps, view func(i int, v *Value) *Value) *Value {
	places := make([]*Value, x.Rank())
	for i, t := range along {
		places[t.axis] = view(i, t.indices)
	}
	y := pick(n, x, places)
	for i, t := range along {
		if t.weights != nil {
			y = n.Mul(y, view(i, t.weights))
		}
	}
	for i, t := range along {
		if t.live != nil {
			y = n.Where(view(i, t.live), y, 0)
		}
	}
	return y
}

// component returns entry i along the last axis of x.
func component(n *Node, x *Value, i int) *Value { return entry(n, n.MoveAxis(x, -1, 0), dim.Const(i)) }
