package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"Reshape":   {1: importer.Moving(reshape)},
		"Flatten":   {1: importer.Moving(func(n *Node) { n.Return(flatten(n, n.In(0), n.Int("axis", 1))) })},
		"Squeeze":   {1: importer.Moving(squeeze)},
		"Unsqueeze": {1: importer.Moving(unsqueeze)},
		"Transpose": {1: importer.Moving(transpose)},
		"Expand":    {8: importer.Moving(expand)},
		"Tile":      {1: importer.Moving(tileOneAxis), 6: importer.Moving(tile)},
	})
}

// negative is 1 where e is, and else 0. It cannot overflow, whatever e is.
func negative(e dim.Expr) dim.Expr { return dim.Max(dim.Min(e, dim.Expr{}), dim.Const(-1)).Neg() }

// reshape takes an entry that was computed from dims as it is: exporters never mean a 0 there to
// copy a dim, and would otherwise hide that two dims are equal.
func reshape(n *Node) {
	x, target := n.In(0), n.Operand(1, "shape")
	if target == nil {
		graph.Failf("it is given no shape")
	}
	shape, copies := n.Sizes(target), !n.Flag("allowzero", false)
	inferred := make([]dim.Expr, len(shape)) // 1 where the entry is -1
	first := slices.Index(shape, dim.Const(-1))
	for i, e := range shape {
		switch _, isConst := e.Const(); {
		case i == first:
			shape[i], inferred[i] = dim.One, dim.One
		case isConst && !e.NonNegative():
			graph.Failf("the shape has a second -1, or a lower entry: %v", e)
		case e == dim.Expr{} && copies && i >= x.Rank():
			graph.Failf("entry %d of the shape copies a dim that %v lacks", i, x.Type)
		case isConst || importer.FromData(e):
			if first < 0 && !isConst {
				n.Require(graph.Exceeds(dim.Const(-1), dim.Min(e, dim.Expr{})), "the shape has the entry {}", e)
				shape[i], inferred[i] = dim.Max(e, negative(e)), negative(e)
			}
			if copies && i < x.Rank() {
				shape[i] = shape[i].Add(dim.One.Sub(dim.NonZero(e)).Mul(x.Shape[i]))
			}
		}
		shape[i] = n.Size(shape[i])
	}
	rest := x.Len().Div(dim.Product(shape...))
	for i, is := range inferred {
		shape[i] = n.Size(shape[i].Add(is.Mul(rest.Plus(-1))))
	}
	n.Return(n.Reshape(x, shape...))
}

// flatten makes a matrix whose columns are the axes of x from axis on.
func flatten(n *Node, x *Value, axis int) *Value {
	if axis != x.Rank() {
		axis = importer.Axis(axis, x.Rank())
	}
	return n.Reshape(x, dim.Product(x.Shape[:axis]...), dim.Product(x.Shape[axis:]...))
}

func squeeze(n *Node) {
	x, axes := n.In(0), n.ConstInts(n.Operand(1, "axes"))
	if len(axes) == 0 {
		for axis, d := range x.Shape {
			switch {
			case dim.Const(2).AtMost(d):
			case !n.CanBeStatic(d): // a count of detections, say
				n.Require(dim.One.Sub(dim.NonZero(d.Plus(-1))), "axis {} turned out to have size 1, which changes the rank: list the axes to drop", dim.Const(axis))
			case n.Static(d) == 1:
				axes = append(axes, axis)
			}
		}
	}
	n.Return(n.Squeeze(x, axes...))
}

func unsqueeze(n *Node) {
	axes := n.Operand(1, "axes")
	if axes == nil {
		graph.Failf("it is given no axes")
	}
	n.Return(n.Unsqueeze(n.In(0), n.ConstInts(axes)...))
}

func transpose(n *Node) {
	x, perm := n.In(0), n.Ints("perm")
	if len(perm) == 0 {
		perm = graph.Axes(x.Rank())
		slices.Reverse(perm)
	}
	n.Return(n.Transpose(x, importer.Axes(perm, x.Rank())...))
}

func expand(n *Node) {
	x, shape := n.In(0), Shape(n, n.In(1))
	joint := graph.Joint(x.Shape, shape)
	for i, d := range graph.Lift(shape, len(joint)) {
		n.Require(graph.Clashes(d, joint[i]), "sizes {} and {} do not broadcast", joint[i], d)
	}
	n.Return(n.Broadcast(x, joint...))
}

func tile(n *Node) {
	x, repeats := n.In(0), Shape(n, n.In(1))
	if len(repeats) != x.Rank() {
		graph.Failf("it has %d repeats for %v", len(repeats), x.Type)
	}
	for axis, times := range repeats {
		x = repeat(n, x, axis, times)
	}
	n.Return(x)
}

func tileOneAxis(n *Node) {
	x := n.In(0)
	n.Return(repeat(n, x, importer.Axis(n.ConstInts(n.In(2))[0], x.Rank()), dim.Const(n.ConstInts(n.In(1))[0])))
}

func repeat(n *Node, x *Value, axis int, times dim.Expr) *Value {
	shape := graph.With(x.Shape, axis, x.Shape[axis].Mul(times))
	if times == dim.One || x.Shape[axis] == dim.One {
		return n.Broadcast(x, shape...)
	}
	x = n.Unsqueeze(x, axis)
	return n.Reshape(n.Broadcast(x, graph.With(x.Shape, axis, times)...), shape...)
}
