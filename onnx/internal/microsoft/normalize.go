package microsoft

import (
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

func init() {
	simplified := importer.Ops{"SimplifiedLayerNormalization": {1: simplifiedLayerNormalization}}
	importer.Register(importer.Standard, simplified) // where ONNX Runtime puts it
	register(simplified)
	register(importer.Ops{
		"SkipLayerNormalization":           {1: importer.Widened(skipLayerNormalization)},
		"SkipSimplifiedLayerNormalization": {1: importer.Widened(skipSimplifiedLayerNormalization)},
		"GroupNorm":                        {1: func(n *Node) { n.Return(groupNorm(n, n.In(0))) }},
		"SkipGroupNorm":                    {1: skipGroupNorm},
	})
}

// bertEpsilon is the default of the ops that were made for BERT.
const bertEpsilon = 1e-12

// rootMeanSquare normalises x over axes, and also returns the factor that did it.
func rootMeanSquare(n *Node, x, scale *Value, epsilon float64, axes ...int) (y, reciprocal *Value) {
	reciprocal = n.InverseRMS(x, epsilon, axes...)
	return n.Mul(n.Mul(x, reciprocal), n.Broadcast(n.Cast(scale, x.Elem), x.Shape...)), reciprocal
}

func simplifiedLayerNormalization(n *Node) {
	x, scale := n.Widen(n.In(0)), n.In(1)
	y, reciprocal := rootMeanSquare(n, x, scale, n.Float("epsilon", 1e-5), importer.Span(n.Axis(x, -1), x.Rank())...)
	n.Return(n.Cast(y, scale.Elem), n.Cast(reciprocal, n.Elem("stash_type", dtype.Float32)))
}

func withSkip(n *Node, bias *Value) *Value {
	x := n.In(0)
	return n.Add(n.Biased(x, bias), n.Broadcast(n.In(1), x.Shape...))
}

func skipLayerNormalization(n *Node) {
	sum := withSkip(n, n.Opt(4))
	out := n.EmitAll("LayerNormalization", 3, importer.Attrs{"epsilon": n.Float("epsilon", bertEpsilon)}, sum, n.In(2), n.Opt(3))
	n.Return(out[0], out[1], out[2], sum)
}

func skipSimplifiedLayerNormalization(n *Node) {
	sum := withSkip(n, n.Opt(3))
	y, reciprocal := rootMeanSquare(n, sum, n.In(2), n.Float("epsilon", bertEpsilon), importer.Axis(-1, sum.Rank()))
	n.Return(y, n.Full(sum.Elem, 0, reciprocal.Shape...), reciprocal, sum)
}

// perChannel lays a vector, or a row for each image, along the channels of the node's first input.
func perChannel(n *Node, x *Value) *Value {
	rank := n.In(0).Rank()
	x = n.Along(x, 2-x.Rank(), rank)
	if n.Flag("channels_last", true) {
		x = n.MoveAxis(x, 1, -1)
	}
	return x
}

func groupNorm(n *Node, x *Value) *Value {
	n.Expect("activation")
	wide, isLast := n.Widen(x), n.Flag("channels_last", true)
	if isLast {
		wide = n.MoveAxis(wide, -1, 1)
	}
	attrs := importer.Attrs{"num_groups": n.Static(ops.Heads(n, "groups")), "epsilon": n.Float("epsilon", 1e-5)}
	y := n.Emit("GroupNormalization", attrs, wide, n.Widen(n.In(1)), n.Widen(n.In(2)))
	if n.Flag("activation", false) {
		y = silu(n, y)
	}
	if isLast {
		y = n.MoveAxis(y, 1, -1)
	}
	return n.Cast(y, x.Elem)
}

func skipGroupNorm(n *Node) {
	x, skip := n.In(0), n.In(3)
	if skip.Rank() == 2 {
		skip = perChannel(n, skip)
	}
	sum := n.Add(x, n.Broadcast(skip, x.Shape...))
	if bias := n.Opt(4); bias != nil {
		sum = n.Add(sum, n.Broadcast(perChannel(n, bias), x.Shape...))
	}
	n.Return(groupNorm(n, sum), sum)
}
