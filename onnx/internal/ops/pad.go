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
	n.Return(surround(n, x, fill, before, after))
}

// axesOrAll returns axes as those of x, or all of them if it is nil.
func axesOrAll(axes []int, x *Value) []int {
	if axes == nil {
		return graph.Axes(x.Rank())
	}
	return importer.Axes(axes, x.Rank())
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
