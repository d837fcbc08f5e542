package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

// These ops put elements back where a sliding window took them from.
func init() { register(importer.Ops{"Col2Im": {18: col2im}, "MaxUnpool": {9: maxUnpool}}) }

// col2im adds each element to the place from which a window over the padded image would read it.
func col2im(n *Node) {
	x, image := n.In(0), Shape(n, n.In(1))
	if x.Rank() != 3 {
		graph.Failf("it needs rank 3, but got %v", x.Type)
	}
	s, rank := slidingOver(n, image, shapeOfRank(n, n.In(2), "the shape of a block", len(image))), len(image)
	block := dim.Product(s.Taps...)
	padded := []dim.Expr{x.Shape[0], n.Size(x.Shape[1].Div(block))}
	var places []*Value
	var positions []dim.Expr
	for i, extent := range image {
		padded = append(padded, n.Size(extent.Add(s.Before[i]).Add(s.After[i])))
		windows := n.Op(graph.Window{Size: s.Taps[i], Stride: s.Strides[i], Dilation: s.Dilations[i]}, n.Iota(padded[2+i]))
		positions = append(positions, windows.Shape[0])
		spread := graph.With(graph.With(graph.Lift(nil, 2*rank), i, s.Taps[i]), rank+i, positions[i])
		places = append(places, n.Reshape(n.Transpose(windows, 1, 0), spread...))
	}
	shape := slices.Concat(padded[:2], s.Taps, positions)
	wide := n.Widen(n.Conform(x, "the input", x.Shape[0], padded[1].Mul(block), dim.Product(positions...)))
	wide = n.Reshape(wide, shape...)
	if taps, known := block.Const(); known && 0 < taps && taps <= mostShifted && slices.Max(append([]int{1}, s.Strides...)) == 1 {
		n.Return(n.Cast(sumShifted(n, wide, s, image), x.Elem))
		return
	}
	operands := []*Value{n.Full(wide.Elem, 0, padded...), wide}
	for _, index := range places {
		operands = append(operands, n.Broadcast(index, shape...))
	}
	y := n.Op(graph.Scatter{From: append(graph.Axes(2), slices.Repeat([]int{graph.Indexed}, rank)...), By: graph.Sum}, operands...)
	for i, extent := range image {
		y = n.Slice(y, 2+i, s.Before[i], extent)
	}
	n.Return(n.Cast(y, x.Elem))
}

// mostShifted is the most taps that are added one by one, as pointwise ops: those of a 7 by 7 window.
const mostShifted = 49

// sumShifted is col2im for strides of 1, with no scatter: each tap is a plane, moved by its place in
// the window. x is [batch, channel, taps..., positions...].
func sumShifted(n *Node, x *Value, s sliding, image []dim.Expr) *Value {
	zero := n.Of(x.Elem, 0)
	sum := zero
	for tap := range dim.Product(s.Taps...).Offset() {
		plane, before, after := x, make([]dim.Expr, 2), make([]dim.Expr, 2)
		for i, extent := range image {
			at := dim.Const(tap).Div(dim.Product(s.Taps[i+1:]...)).Mod(s.Taps[i])
			plane, before = n.Squeeze(n.Slice(plane, 2, at, dim.One), 2), append(before, at.Times(s.Dilations[i]).Sub(s.Before[i]))
			after = append(after, extent.Sub(before[2+i]).Sub(x.Shape[2+len(image)+i]))
		}
		sum = n.Add(sum, n.Pad(plane, zero, before, after))
	}
	return sum
}

func maxUnpool(n *Node) {
	x := n.In(0)
	s, shape := slidingOver(n, graph.Permute(x.Shape, spatialAxes(x)), dim.Consts(n.Ints("kernel_shape")...)), slices.Clone(x.Shape)
	for i, extent := range x.Shape[2:] {
		shape[2+i] = s.covering(i, extent).Sub(s.Before[i]).Sub(s.After[i])
	}
	if n.Opt(2) != nil {
		shape = shapeOfRank(n, n.In(2), "the shape", x.Rank())
	}
	zeros, indices := n.Full(x.Elem, 0, dim.Product(shape...)), n.Conform(n.In(1), "the tensor of indices", x.Shape...)
	n.Return(n.Reshape(n.Op(graph.Scatter{From: []int{graph.Indexed}}, zeros, x, indices), shape...))
}
