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

func reshape(n *Node) {
	x, target := n.In(0), n.Operand(1, "shape")
	if target == nil {
		graph.Failf("it is given no shape")
	}
	entries, copies := n.ShapeIn(target), !n.Flag("allowzero", false)
	shape, inferred := slices.Clone(entries), make([]dim.Expr, len(entries)) // 1 where the entry is -1
	first := slices.Index(entries, dim.Const(-1))
	for i, e := range entries {
		switch _, isConst := e.Const(); {
		case i == first:
			shape[i], inferred[i] = dim.One, dim.One
		case isConst && !e.NonNegative():
			graph.Failf("the shape has a second -1, or a lower entry: %v", e)
		case e == dim.Expr{} && copies && i >= x.Rank():
			graph.Failf("entry %d of the shape copies a dim that %v lacks", i, x.Type)
		case isConst || !isFactor(e, x):
			if first < 0 && !e.NonNegative() {
				n.Require(graph.Exceeds(dim.Const(-1), dim.Min(e, dim.Expr{})), "the shape has the entry {}", e)
				shape[i], inferred[i] = dim.Max(e, negative(e)), negative(e)
			}
			if copies && i < x.Rank() && !splitsEvenly(entries, i, x) {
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

// isFactor reports whether e, which was computed, can be 0 only if x is empty. Such an entry is taken as
// it is: allowing for a 0 that copies a dim would hide, in every transformer, that two dims are equal.
func isFactor(e dim.Expr, x *Value) bool {
	if importer.FromData(e) {
		return false
	}
	if _, divides := x.Len().DivExactly(e); divides {
		return true
	}
	return e.IsSymbol() && x.Len().Substitute(map[dim.Expr]dim.Expr{e: {}}) == dim.Expr{}
}

// splitsEvenly reports whether entry i is a count of blocks that was computed from the dims of x, as
// where an image is cut into windows. With no -1 to make up for it, a 0 there could not copy a dim and
// keep the number of elements.
func splitsEvenly(entries []dim.Expr, i int, x *Value) bool {
	return importer.ShareSymbol(entries[i], x.Len()) && !slices.ContainsFunc(entries, importer.FromData) &&
		!slices.ContainsFunc(entries, func(e dim.Expr) bool { return e == dim.Const(-1) || e == dim.Expr{} }) &&
		dim.Product(graph.With(entries, i, x.Shape[i])...) != x.Len()
}

// flatten makes a matrix whose columns are the axes of x from axis on.
func flatten(n *Node, x *Value, axis int) *Value {
	if axis != x.Rank() {
		axis = importer.Axis(axis, x.Rank())
	}
	return n.Reshape(x, dim.Product(x.Shape[:axis]...), dim.Product(x.Shape[axis:]...))
}

func squeeze(n *Node) {
	x, axes := n.In(0), n.ConstAxes(n.Operand(1, "axes"))
	if len(axes) > 0 {
		n.Return(n.Squeeze(x, axes...))
		return
	}
	possible := []graph.Type{graph.Tensor(x.Elem)}
	for _, d := range x.Shape {
		var kept []graph.Type
		for _, t := range possible {
			kept = append(kept, graph.Tensor(x.Elem, append(slices.Clip(t.Shape), d)...))
		}
		if isOne, known := n.IsOne(d); !known { // a count of detections, say
			possible = importer.JoinByRank(append(possible, kept...))
		} else if !isOne {
			possible = kept
		}
	}
	if len(possible) == 1 {
		n.Return(n.Reshape(x, possible[0].Shape...))
		return
	}
	n.Return(n.OneOf(n.Call("Squeeze", graph.Type{Elem: x.Elem, AnyRank: true}, x), possible))
}

func unsqueeze(n *Node) {
	axes := n.Operand(1, "axes")
	if axes == nil {
		graph.Failf("it is given no axes")
	}
	n.Return(n.Unsqueeze(n.In(0), n.ConstAxes(axes)...))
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
	x := n.In(0)
	n.Return(repeat(n, x, shapeOfRank(n, n.In(1), "the list of repeats", x.Rank())))
}

func tileOneAxis(n *Node) {
	x := n.In(0)
	axis, times := importer.Axis(n.ConstAxes(n.In(2))[0], x.Rank()), n.Size(n.OneSize(n.Cast(n.In(1), dtype.Int64)))
	n.Return(repeat(n, x, graph.With(slices.Repeat([]dim.Expr{dim.One}, x.Rank()), axis, times)))
}

// repeat broadcasts x along a new axis before each that it repeats, and merges the pairs.
func repeat(n *Node, x *Value, times []dim.Expr) *Value {
	var apart, repeated, merged []dim.Expr
	for axis, size := range x.Shape {
		if merged = append(merged, size.Mul(times[axis])); times[axis] == dim.One || size == dim.One {
			apart, repeated = append(apart, size), append(repeated, merged[axis])
		} else {
			apart, repeated = append(apart, dim.One, size), append(repeated, times[axis], size)
		}
	}
	return n.Reshape(n.Broadcast(n.Reshape(x, apart...), repeated...), merged...)
}
