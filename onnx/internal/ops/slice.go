package ops

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"Slice":  {1: importer.Moving(slice)},
		"Concat": {1: importer.Moving(func(n *Node) { n.Return(concat(n, n.Int("axis", 1), append([]*Value{n.In(0)}, n.From(1)...))) })},
		"Split":  {1: importer.Moving(split)},
	})
}

func slice(n *Node) {
	x, axes := n.In(0), n.ConstAxes(n.Operand(3, "axes"))
	from, to, by := n.Operand(1, "starts"), n.Operand(2, "ends"), n.Opt(4)
	if from == nil || to == nil {
		graph.Failf("it is given no starts or no ends")
	}
	if count, fixed := from.Len().Const(); axes == nil && fixed && count <= int64(x.Rank()) {
		axes = graph.Axes(int(count))
	} else if axes == nil {
		// The axes that a run gives no bounds for are taken whole.
		axes = graph.Axes(x.Rank())
		spare := dim.Const(x.Rank()).Sub(from.Len())
		n.Require(graph.Exceeds(dim.Expr{}, spare), "it has {} starts for {} axes", from.Len(), dim.Const(x.Rank()))
		from, to = n.PadAxis(from, 0, 0, dim.Expr{}, spare), n.PadAxis(to, 0, to.Elem.Int(to.Elem.Highest()), dim.Expr{}, spare)
		if by != nil {
			by = n.PadAxis(by, 0, 1, dim.Expr{}, spare)
		}
	}
	starts, ends := n.SizesOf(from, "the list of starts", len(axes)), n.SizesOf(to, "the list of ends", len(axes))
	steps := n.SizesOf(by, "the list of steps", len(axes))
	if by == nil {
		steps = slices.Repeat([]dim.Expr{dim.One}, len(axes))
	}
	for i, axis := range importer.Axes(axes, x.Rank()) {
		x = sliceAxis(n, x, axis, starts[i], ends[i], steps[i])
	}
	n.Return(x)
}

func sliceAxis(n *Node, x *Value, axis int, start, end, step dim.Expr) *Value {
	n.Require(dim.One.Sub(dim.NonZero(step)), "it has a step of 0")
	longest := dim.Const(int64(dim.MaxSize))
	step = dim.Max(dim.Min(step, longest), longest.Neg())

	// Going backwards, the bounds lie one lower.
	extent, back := x.Shape[axis], negative(step)
	first := position(n, start, extent, dim.Expr{}, extent.Sub(back))
	last := position(n, end, extent, back.Neg(), extent.Sub(back))
	sign := dim.One.Sub(back.Times(2))
	distance := n.Size(dim.Max(last.Sub(first).Mul(sign), dim.Expr{}))
	size := n.Size(distance.Plus(-1).Div(n.Size(step.Mul(sign))).Plus(1))
	if step == dim.One {
		return n.Slice(x, axis, first, size)
	}
	return n.Op(graph.Slice{Axis: axis, Start: first, Step: step, Size: size}, x)
}

// position counts a negative index from the end, and clamps it to a range that starts at 0 or -1.
func position(n *Node, index, extent, lowest, highest dim.Expr) dim.Expr {
	// Exporters write "to the end" as the limit of an int32 or of an int64.
	if c, ok := index.Const(); ok && c >= math.MaxInt32 {
		return highest
	} else if ok && c <= -math.MaxInt32 {
		return dim.Min(lowest, highest)
	}
	fromEnd := dim.Max(extent.Add(dim.Min(index, dim.Expr{})), lowest)
	at := dim.Min(negative(index).Mul(fromEnd).Add(dim.Max(index, dim.Expr{})), highest)
	if importer.FromData(at) {
		return n.Size(at.Plus(1)).Plus(-1)
	}
	return at
}

func split(n *Node) {
	x := n.In(0)
	axis, count := n.Axis(x, 0), n.NumOutputs()
	var sizes []dim.Expr
	if given := n.Operand(1, "split"); given != nil && (given.Len() != dim.Expr{}) {
		sizes = n.SizesOf(given, "the list of sizes", count)
	}
	if extent := x.Shape[axis]; len(sizes) == 0 && n.Opset < 18 {
		sizes = slices.Repeat([]dim.Expr{extent.Div(dim.Const(count))}, count)
	} else if len(sizes) == 0 {
		chunk := extent.CeilDiv(dim.Const(n.Int("num_outputs", count)))
		sizes = append(slices.Repeat([]dim.Expr{chunk}, count-1), extent.Sub(chunk.Times(count-1)))
	}
	if len(sizes) != count {
		graph.Failf("it has %d sizes for %d outputs", len(sizes), count)
	}
	n.Return(n.Split(x, axis, sizes...)...)
}
