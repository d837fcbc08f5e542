package microsoft

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

func init() {
	register(importer.Ops{
		"MatMulNBits":          {1: importer.Widened(matMulNBits)},
		"MatMulBnb4":           {1: importer.Widened(matMulBnb4)},
		"GatherBlockQuantized": {1: gatherBlockQuantized},
	})
}

// matMulNBits leaves the weights packed. Each of its operands is turned to have the output columns
// last while it is still small, and the kernel expands them.
func matMulNBits(n *Node) {
	n.Expect("K", "N", "block_size")
	a, bits, block := n.In(0), n.Int("bits", 4), n.Int("block_size", 0)
	depth, columns := dim.Const(n.Int("K", 0)), dim.Const(n.Int("N", 0))
	if n.Flag("weight_prepacked", false) {
		graph.Failf("its weights are packed for one of ONNX Runtime's own kernels")
	}
	if n.In(1).Len() == (dim.Expr{}) { // a projection that is left out
		n.Return(n.Biased(n.Full(a.Elem, 0, graph.With(a.Shape, a.Rank()-1, columns)...), n.Opt(5)))
		return
	}
	blocks := depth.CeilDiv(dim.Const(block))
	columnsLast := func(x *Value) *Value { return n.Transpose(n.Reshape(x, columns, x.Len().Div(columns)), 1, 0) }
	perRow := func(perBlock *Value) *Value {
		if groups := n.Opt(4); groups != nil {
			return n.Take(perBlock, 0, n.Slice(groups, 0, dim.Expr{}, depth))
		}
		return ops.Stretch(n, perBlock, 0, block, depth)
	}
	used := n.Slice(columnsLast(n.In(1)), 0, dim.Expr{}, depth.Times(bits).CeilDiv(dim.Const(8)))
	codes := n.Cast(ops.Fields(n, used, 0, bits, depth), a.Elem)
	zero := n.Of(a.Elem, 1<<(bits-1))
	if given := n.Opt(3); given != nil && given.Elem.IsFloat() {
		zero = perRow(columnsLast(given))
	} else if given != nil {
		zero = n.Cast(perRow(ops.Fields(n, columnsLast(given), 0, bits, blocks)), a.Elem)
	}
	n.Return(n.Biased(n.MatMul(a, n.Mul(n.Sub(codes, zero), perRow(columnsLast(n.In(2))))), n.Opt(5)))
}

// bnb4Levels are the values of the codes of bitsandbytes: its FP4, and the NF4 of the QLoRA paper.
var bnb4Levels = [][]float32{
	{0, 1. / 192, 2. / 3, 1, 1. / 3, 1. / 2, 1. / 6, 1. / 4, 0, -1. / 192, -2. / 3, -1, -1. / 3, -1. / 2, -1. / 6, -1. / 4},
	{
		-1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0,
		0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1,
	},
}

func matMulBnb4(n *Node) {
	n.Expect("K", "N", "block_size", "quant_type")
	depth, columns := dim.Const(n.Int("K", 0)), dim.Const(n.Int("N", 0))
	packed, count := n.In(1), depth.Mul(columns)
	packed = n.Reshape(packed, packed.Len())
	swapped := n.Or(n.Apply("shl", packed, 4), n.Apply("shr", packed, 4)) // the high half comes first
	codes := n.Cast(ops.Fields(n, swapped, 0, 4, count), dtype.Int32)
	levels := n.Take(importer.List(n, bnb4Levels[n.Int("quant_type", 0)]), 0, codes)
	w := n.Reshape(n.Mul(levels, ops.Stretch(n, n.In(2), 0, n.Int("block_size", 0), count)), columns, depth)
	if n.Flag("transB", true) {
		w = n.Transpose(w, 1, 0)
	}
	n.Return(n.MatMul(n.In(0), w))
}

// gatherBlockQuantized picks before it expands. An index out of range gives zeros.
func gatherBlockQuantized(n *Node) {
	data, scales, zeros := n.In(0), n.In(2), n.Opt(3)
	rank, bits, block := data.Rank(), n.Int("bits", 4), n.Int("block_size", 128)
	picked, blocked := importer.Axis(n.Int("gather_axis", 0), rank), importer.Axis(n.Int("quantize_axis", 1), rank)
	if block == 0 {
		block = n.Static(data.Shape[blocked])
	}
	indices, extent := n.Cast(n.In(1), dtype.Int64), data.Shape[picked]
	indices = n.FromStart(indices, extent)
	inside := n.And(n.LessEqual(0, indices), n.Less(indices, extent))
	indices = n.Where(inside, indices, 0)

	codes := n.Take(data, picked, indices)
	last, isPacked := codes.Rank()-1, data.Elem == dtype.Uint8
	if isPacked {
		codes = ops.Fields(n, codes, last, bits, codes.Shape[last].Times(8).Div(dim.Const(bits)))
	}
	perElement := func(perBlock *Value, packed bool) *Value {
		if picked == blocked {
			return n.Take(perBlock, picked, n.Div(indices, block))
		}
		perBlock = n.Take(n.Broadcast(perBlock, graph.With(perBlock.Shape, picked, extent)...), picked, indices)
		if packed {
			perBlock = ops.Fields(n, perBlock, last, bits, scales.Shape[rank-1])
		}
		axis := blocked
		if blocked > picked {
			axis += indices.Rank() - 1
		}
		return ops.Stretch(n, perBlock, axis, block, codes.Shape[axis])
	}
	q := ops.Quantization{Scale: perElement(scales, false)}
	if zeros != nil {
		q.Zero = perElement(zeros, isPacked && bits < 8)
	} else if isPacked {
		q.Zero = n.Of(dtype.Uint8, 1<<(bits-1))
	}
	n.Return(n.Cast(n.Where(n.Along(inside, picked, codes.Rank()), q.Dequantize(n, codes), 0), scales.Elem))
}
