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
		"MatMulNBits":          {1: matMulNBits},
		"MatMulBnb4":           {1: importer.Widened(matMulBnb4)},
		"GatherBlockQuantized": {1: gatherBlockQuantized},
	})
}

// int8Activations is the accuracy_level that lets a product round its left operand to bytes.
const int8Activations = 4

// matMulNBits leaves the weights packed. Of the levels of accuracy, which allow narrower activations,
// only that of int8 makes a CPU faster.
func matMulNBits(n *Node) {
	n.Expect("K", "N", "block_size")
	op := graph.BlockMatMul{Bits: n.Int("bits", 4), Block: n.Int("block_size", 0), Round: n.Int("accuracy_level", 0) == int8Activations}
	depth, columns := dim.Const(n.Int("K", 0)), dim.Const(n.Int("N", 0))
	if n.Flag("weight_prepacked", false) {
		graph.Failf("its weights are packed for one of ONNX Runtime's own kernels")
	}
	a := n.Widen(n.In(0))
	last := importer.Axis(-1, a.Rank())
	shape := graph.With(a.Shape, last, columns)
	y := n.Full(a.Elem, 0, shape...)
	if n.In(1).Len() != (dim.Expr{}) { // else it is a projection that is left out
		operands := []*Value{n.Conform(a, "its input", graph.With(a.Shape, last, depth)...)}
		if last == 0 {
			operands[0] = n.Unsqueeze(operands[0], 0)
		}
		for _, x := range []*Value{n.In(1), n.In(2), n.Opt(3)} {
			if x != nil {
				operands = append(operands, n.Reshape(x, columns, x.Len().Div(columns)))
			}
		}
		if groups := n.Opt(4); groups != nil {
			y = n.MatMul(operands[0], regrouped(n, op.Bits, operands[1:], n.Slice(groups, 0, dim.Expr{}, depth)))
		} else {
			y = n.Op(op, operands...)
		}
	}
	if y = n.Reshape(y, shape...); n.Opt(5) != nil {
		y = n.Add(y, n.Widen(n.In(5)))
	}
	n.Return(n.Cast(y, n.In(0).Elem))
}

// regrouped expands codes, scales and perhaps zeros, where groups names the block of each row of the weights.
func regrouped(n *Node, bits int, operands []*Value, groups *Value) *Value {
	for i, x := range operands {
		operands[i] = n.Transpose(x, 1, 0)
	}
	fields := func(bytes *Value, count dim.Expr) *Value {
		return ops.Fields(n, n.Slice(bytes, 0, dim.Expr{}, count.Times(bits).CeilDiv(dim.Const(8))), 0, bits, count)
	}
	perRow := func(perBlock *Value) *Value { return n.Cast(n.Take(perBlock, 0, groups), dtype.Float32) }
	zero := n.Of(dtype.Float32, 1<<(bits-1))
	if len(operands) > 2 && operands[2].Elem.IsFloat() {
		zero = perRow(operands[2])
	} else if len(operands) > 2 {
		zero = perRow(fields(operands[2], operands[1].Shape[0]))
	}
	return n.Mul(n.Sub(n.Cast(fields(operands[0], groups.Len()), dtype.Float32), zero), perRow(operands[1]))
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
