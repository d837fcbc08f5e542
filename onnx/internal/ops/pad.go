package ops

import (
	"cmp"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"Pad":           {1: pad},
		"CenterCropPad": {18: centerCropPad},
	})
}

func pad(n *Node) {
	if x := n.In(0); x.Elem == dtype.String && n.Opset >= 11 && n.Opt(2) == nil {
		n.Return(n.As("Pad", x, n.In(1), n.Str(""), n.Opt(3)))
		return
	}
	importer.Moving(padElements)(n)
}

func padElements(n *Node) {
	x := n.In(0)
	axes := axesOrAll(n.ConstAxes(n.Opt(3)), x)
	amounts := n.SizesOf(cmp.Or(n.Operand(1, "pads"), n.Operand(1, "paddings"), n.Vector()), "the list of pads", 2*len(axes))
	before, after := make([]dim.Expr, x.Rank()), make([]dim.Expr, x.Rank())
	for i, axis := range axes {
		before[axis], after[axis] = amounts[i], amounts[len(axes)+i]
	}
	if mode := n.Choice("mode", "constant", "edge", "reflect", "wrap"); mode != "constant" {
		n.Return(extend(n, x, mode, before, after))
		return
	}
	fill := n.Const(value.New(x.Elem))
	if given := n.Operand(2, "value"); given != nil && (given.Len() != dim.Expr{}) {
		fill = n.Cast(n.Reshape(given), x.Elem)
	}
	n.Return(n.Pad(x, fill, before, after))
}

// axesOrAll returns axes as those of x, or all of them if it is nil.
func axesOrAll(axes []int, x *Value) []int {
	if axes == nil {
		return graph.Axes(x.Rank())
	}
	return importer.Axes(axes, x.Rank())
}

// extend pads x with its own elements. Negative amounts crop first.
func extend(n *Node, x *Value, mode string, before, after []dim.Expr) *Value {
	var zero dim.Expr
	places := make([]*Value, x.Rank())
	for axis, extent := range x.Shape {
		start := dim.Max(before[axis].Neg(), zero)
		kept := n.Size(extent.Sub(start).Add(dim.Min(after[axis], zero)))
		x = n.Slice(x, axis, start, kept)
		if size := n.Size(extent.Add(before[axis]).Add(after[axis])); size != kept {
			n.Require(dim.Positive(size).Sub(dim.Positive(kept)), "it has no element on axis {} to pad with", dim.Const(axis))
			places[axis] = n.Along(foldIndex(n, mode, n.Sub(n.Iota(size), dim.Max(before[axis], zero)), kept), axis, x.Rank())
		}
	}
	return pick(n, x, places)
}

// foldIndex brings any index into an axis of the given extent.
func foldIndex(n *Node, mode string, index *Value, extent dim.Expr) *Value {
	switch mode {
	case "wrap":
		return n.Apply("mod", index, dim.Max(extent, dim.One))
	case "reflect":
		period := dim.Max(extent.Plus(-1).Times(2), dim.One)
		phase := n.Apply("rem", n.Abs(index), period)
		return n.Min(phase, n.Sub(period, phase))
	}
	return n.Clip(index, 0, extent.Plus(-1))
}

func centerCropPad(n *Node) {
	x := n.In(0)
	axes := axesOrAll(n.Ints("axes"), x)
	sizes := shapeOfRank(n, n.In(1), "the shape", len(axes))
	pads, two := make([]dim.Expr, 2*x.Rank()), dim.Const(2)
	for i, axis := range axes {
		// An odd element is added at the end, or dropped there.
		growth := sizes[i].Sub(x.Shape[axis])
		pads[axis] = growth.Add(negative(growth)).Div(two)
		pads[x.Rank()+axis] = growth.Sub(pads[axis])
	}
	n.Return(n.Emit("Pad", nil, x, n.Vector(pads...)))
}
