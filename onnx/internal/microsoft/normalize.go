package microsoft

import (
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	simplified := importer.Ops{"SimplifiedLayerNormalization": {1: simplifiedLayerNormalization}}
	importer.Register(importer.Standard, simplified) // where ONNX Runtime puts it
	register(simplified)
	register(importer.Ops{
		"SkipLayerNormalization":           {1: importer.Widened(skipLayerNormalization)},
		"SkipSimplifiedLayerNormalization": {1: importer.Widened(skipSimplifiedLayerNormalization)},
		"EmbedLayerNormalization":          {1: embedLayerNormalization},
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

func embedLayerNormalization(n *Node) {
	ids, positions := n.In(0), n.Opt(8)
	if ids.Rank() != 2 {
		graph.Failf("its input_ids are %v, but must be [batch, sequence]", ids.Dense())
	}
	if positions == nil {
		positions = n.Iota(ids.Shape[1])
	}
	embed := func(table int, ids *Value) *Value {
		return n.Widen(n.Emit("Gather", nil, n.In(table), ids))
	}
	sum := n.Add(embed(2, ids), embed(3, n.Broadcast(positions, ids.Shape...)))
	if segments := n.Opt(1); segments != nil {
		sum = n.Add(sum, embed(4, n.Conform(segments, "segment_ids", ids.Shape...)))
	}
	lengths := n.Full(dtype.Int32, 0, ids.Shape[0])
	if mask := n.Opt(7); mask != nil {
		lengths = n.Squeeze(n.Sum(n.Cast(n.Equal(n.Conform(mask, "the mask", ids.Shape...), 1), dtype.Int32), 1), 1)
	}
	y := n.Emit("LayerNormalization", importer.Attrs{"epsilon": n.Float("epsilon", bertEpsilon)}, sum, n.In(5), n.In(6))
	n.Return(n.Cast(y, n.In(2).Elem), lengths, n.Cast(sum, n.In(2).Elem))
}
