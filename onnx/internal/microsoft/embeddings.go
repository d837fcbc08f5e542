package microsoft

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

func init() {
	register(importer.Ops{
		"EmbedLayerNormalization":  {1: embedLayerNormalization},
		"QEmbedLayerNormalization": {1: quantizedEmbedLayerNormalization},
		"GatherPacked":             {1: gatherPacked},
		"WordConvEmbedding":        {1: wordConvEmbedding},
	})
}

func embedLayerNormalization(n *Node) {
	n.Return(embedAndNormalize(n, n.Opt(8), n.In(2).Elem, func(_ int, x *Value) *Value { return n.Widen(x) })...)
}

// quantizedEmbedLayerNormalization has a scale and a zero point for each of the inputs from 2 to 6.
func quantizedEmbedLayerNormalization(n *Node) {
	n.Return(embedAndNormalize(n, nil, dtype.Float32, func(input int, codes *Value) *Value {
		return ops.Quantization{Scale: n.Reshape(n.In(input + 6)), Zero: n.Reshape(n.In(input + 11))}.Dequantize(n, codes)
	})[:2]...)
}

// embedAndNormalize is the first layer of BERT. decode turns elements of an input into float32.
func embedAndNormalize(n *Node, positions *Value, elem dtype.Type, decode func(input int, x *Value) *Value) []*Value {
	ids := n.In(0)
	if ids.Rank() != 2 {
		graph.Failf("its input_ids are %v, but must be [batch, sequence]", ids.Dense())
	}
	if positions == nil {
		positions = n.Iota(ids.Shape[1])
	}
	embed := func(table int, ids *Value) *Value {
		return decode(table, n.Emit("Gather", nil, n.In(table), ids))
	}
	sum := n.Add(embed(2, ids), embed(3, n.Broadcast(positions, ids.Shape...)))
	if segments := n.Opt(1); segments != nil {
		sum = n.Add(sum, embed(4, n.Conform(segments, "segment_ids", ids.Shape...)))
	}
	lengths := n.Full(dtype.Int32, 0, ids.Shape[0])
	if mask := n.Opt(7); mask != nil {
		lengths = n.Squeeze(n.Sum(n.Cast(n.Equal(n.Conform(mask, "the mask", ids.Shape...), 1), dtype.Int32), 1), 1)
	}
	y := n.Emit("LayerNormalization", importer.Attrs{"epsilon": n.Float("epsilon", bertEpsilon)}, sum, decode(5, n.In(5)), decode(6, n.In(6)))
	return []*Value{n.Cast(y, elem), lengths, n.Cast(sum, elem)}
}

// The types of GGML that GatherPacked takes, by their numbers: floats, and formats of blocks.
var (
	packedFloats = map[int]dtype.Type{0: dtype.Float32, 1: dtype.Float16, 30: dtype.BFloat16}
	packedBlocks = map[int]string{
		2: "q4_0", 6: "q5_0", 8: "q8_0", 13: "q5_k", 14: "q6_k", 16: "iq2_xxs", 17: "iq2_xs", 18: "iq3_xxs",
		20: "iq4_nl", 22: "iq2_s", 23: "iq4_xs", 42: "q2_0",
	}
)

// gatherPacked picks rows before it expands them. An index out of range picks the first.
func gatherPacked(n *Node) {
	n.Expect("packed_type", "K")
	table, indices, kind := n.In(0), n.Cast(n.In(1), dtype.Int64), n.Int("packed_type", 0)
	if table.Rank() != 2 || table.Elem != dtype.Uint8 {
		graph.Failf("its data is %v, but must be a matrix of uint8", table.Dense())
	}
	rows := n.Take(table, 0, n.Where(n.And(n.LessEqual(0, indices), n.Less(indices, table.Shape[0])), indices, 0))
	shape := append(slices.Clone(indices.Shape), dim.Const(n.Int("K", 0)))
	var y *Value
	if elem, ok := packedFloats[kind]; ok {
		y = ops.FloatsOfBytes(n, n.Reshape(rows, rows.Len()), elem, shape)
	} else if name, ok := packedBlocks[kind]; ok {
		y = ops.DecodeGGUF(n, name, n.Reshape(rows, rows.Len()), shape)
	} else {
		graph.Failf("its packed_type %d is not one that the op defines", kind)
	}
	n.Return(n.Cast(y, n.Elem("output_dtype", dtype.BFloat16)))
}

// wordConvEmbedding convolves the embedded characters of each word, and keeps each filter's greatest
// result. Characters of 0 pad a word.
func wordConvEmbedding(n *Node) {
	words, w, table := n.In(0), n.In(1), n.In(3)
	if words.Rank() != 2 || w.Rank() != 4 {
		graph.Failf("it needs [words, characters] and weights of rank 4, but got %v and %v", words.Dense(), w.Dense())
	}
	size := func(attribute string, axis int) dim.Expr {
		if given := n.Int(attribute, -1); given >= 0 {
			return dim.Const(given)
		}
		return w.Shape[axis]
	}
	w = n.Conform(w, "the weight", size("embedding_size", 0), dim.One, size("conv_window_size", 2), size("char_embedding_size", 3))
	y := n.Squeeze(n.Emit("Conv", nil, n.Unsqueeze(n.Take(table, 0, words), 1), w, n.In(2)), 3)
	isCharacter := n.Unsqueeze(n.Less(0, words), 1)
	lastStart := n.Max(n.Sub(n.Sum(n.Cast(isCharacter, dtype.Int64), 2), w.Shape[2]), 0)
	top := n.Reduce(graph.Maximum, n.Where(n.LessEqual(n.Index(y.Shape, 2), lastStart), y, math.Inf(-1)), 2)
	n.Return(n.Squeeze(n.Where(n.Slice(isCharacter, 2, dim.Expr{}, dim.One), n.Apply("tanh", top), 0), 2))
}
