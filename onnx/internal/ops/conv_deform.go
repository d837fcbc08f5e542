package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"DeformConv": {19: importer.Widened(deformConv)}}) }

// deformConv interpolates the input at each displaced tap, with the channels last. What remains is
// a convolution along the list of taps.
func deformConv(n *Node) {
	x, w, groups := n.In(0), n.In(1), dim.Const(n.Int("offset_group", 1))
	rank := len(spatialAxes(x))
	if w.Rank() != x.Rank() || !dim.One.AtMost(groups) {
		graph.Failf("it cannot convolve %v with %v in %v offset groups", x.Type, w.Type, groups)
	}
	w = checkedKernel(n, w)
	batch, channels, space, count := x.Shape[0], x.Shape[1], x.Shape[2:], dim.Product(w.Shape[2:]...)
	n.Require(channels.Mod(groups), "{} channels do not divide into {} offset groups", channels, groups)
	s := slidingOver(n, space, w.Shape[2:])
	var positions []dim.Expr
	for i, extent := range space {
		positions = append(positions, extent.Add(s.Before[i]).Add(s.After[i]).Sub(s.Span(i)).Div(dim.Const(s.Strides[i])).Plus(1))
	}
	// perTap turns [batch, (group, tap, each), positions...] into [batch, positions..., tap, group, 1, each].
	perTap := func(v *Value, what string, each int) *Value {
		v = n.Conform(v, what, slices.Concat([]dim.Expr{batch, groups.Mul(count).Times(each)}, positions)...)
		v = n.Reshape(n.MoveAxis(v, 1, -1), slices.Concat([]dim.Expr{batch}, positions, []dim.Expr{groups, count, dim.One, dim.Const(each)})...)
		return n.MoveAxis(v, rank+2, rank+1)
	}
	offsets := perTap(n.In(2), "the offset", rank)

	x = n.MoveAxis(storedChannelsLast(n, x), 1, -1)
	x = n.Reshape(x, slices.Concat(x.Shape[:rank+1], []dim.Expr{dim.One, groups, channels.Div(groups)})...)
	along := []taps{{axis: rank + 1, indices: n.Along(n.Of(dtype.Int32, 0), 0, 1+x.Rank())}}
	for i, extent := range space {
		tap := n.Reshape(n.Broadcast(n.Index(s.Taps, i), s.Taps...), count)
		regular := n.Add(n.Along(n.Mul(n.Iota(positions[i]), s.Strides[i]), 1+i, x.Rank()),
			n.Along(n.Sub(n.Mul(tap, s.Dilations[i]), s.Before[i]), rank+1, x.Rank()))
		at := n.Add(n.Cast(regular, x.Elem), component(n, offsets, i))
		near := neighbours(n, at, dim.One)
		along = append(along, taps{1 + i, clamped(n, near, extent), linearFilter.weigh(n, n.Abs(n.Sub(near, at))), within(n, near, extent)})
	}
	sampled := blend(n, graph.Sum, x, along...)
	if mask := n.Opt(4); mask != nil {
		sampled = n.Mul(sampled, component(n, perTap(mask, "the mask", 1), 0))
	}
	sampled = n.MoveAxis(n.Reshape(sampled, batch, dim.Product(positions...), count, channels), -1, 1)
	ones, none := []int{1, 1}, make([]dim.Expr, 2)
	w = n.Reshape(w, w.Shape[0], w.Shape[1], dim.One, count)
	y := convolve(n, sampled, w, n.Opt(3), sliding{w.Shape[2:], ones, ones, none, none}, n.Int("group", 1))
	n.Return(n.Reshape(y, slices.Concat(y.Shape[:2], positions)...))
}
