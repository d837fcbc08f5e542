package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

// ONNX dropped these ops in opset 10, but old exports still carry them.

func init() {
	register(importer.Ops{
		"Affine":             {1: withAlphaBeta(func(n *Node, x *Value, alpha, beta float64) *Value { return n.Add(n.Mul(x, alpha), beta) }, 0)},
		"ScaledTanh":         {1: withAlphaBeta(scaledActivation("tanh"), 1)},
		"ParametricSoftplus": {1: withAlphaBeta(scaledActivation("softplus"), 1)},
		"Scale":              {1: func(n *Node) { n.Return(n.Mul(n.In(0), n.Float("scale", 1))) }},
		"ImageScaler":        {1: importer.Widened(imageScaler)},
		"Crop":               {1: cropBorder},
		"DynamicSlice":       {1: importer.Moving(slice)},
		"ConstantFill":       {1: constantFill},
		"GivenTensorFill":    {1: givenTensorFill},
	})
}

type parametric func(n *Node, x *Value, alpha, beta float64) *Value

func withAlphaBeta(f parametric, defaultBeta float32) importer.Build {
	return importer.Widened(func(n *Node) { n.Return(f(n, n.In(0), n.Float("alpha", 1), n.Float("beta", defaultBeta))) })
}

func scaledActivation(row string) parametric {
	return func(n *Node, x *Value, alpha, beta float64) *Value { return n.Mul(n.Apply(row, n.Mul(x, beta)), alpha) }
}

func imageScaler(n *Node) {
	x := n.In(0)
	y := n.Mul(x, n.Float("scale", 1))
	if len(n.Floats("bias")) > 0 {
		y = n.Add(y, n.Along(n.Cast(n.Const(n.Tensor("bias")), x.Elem), 1, x.Rank()))
	}
	n.Return(y)
}

// cropBorder takes the border as left, top, right, bottom. A scale gives the height and width instead of the last two.
func cropBorder(n *Node) {
	x, border := n.In(0), dim.Consts(n.IntsOf("border", 4, 0)...)
	if x.Rank() != 4 {
		graph.Failf("it needs a batch of images, but got %v", x.Type)
	}
	for i, axis := range []int{2, 3} {
		start := border[1-i]
		size := x.Shape[axis].Sub(start).Sub(border[3-i])
		if n.Has("scale") {
			size = dim.Const(n.IntsOf("scale", 2, 0)[i])
		}
		x = n.Slice(x, axis, start, size)
	}
	n.Return(x)
}

// fillShape comes from an attribute, or from the shape or the contents of the input.
func fillShape(n *Node) []dim.Expr {
	extra := dim.Consts(n.Ints("extra_shape")...)
	switch {
	case n.Opt(0) == nil:
		return dim.Consts(n.Ints("shape")...)
	case n.Flag("input_as_shape", false):
		return slices.Concat(Shape(n, n.In(0)), extra)
	}
	return slices.Concat(n.In(0).Shape, extra)
}

func constantFill(n *Node) {
	n.Return(n.Full(n.Elem("dtype", dtype.Float32), n.Float("value", 0), fillShape(n)...))
}

func givenTensorFill(n *Node) { n.Return(n.Reshape(n.Const(n.Tensor("values")), fillShape(n)...)) }
