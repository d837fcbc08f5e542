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
		"DynamicQuantizeLSTM": {1: dynamicQuantizeLSTM},
		"QAttention":          {1: importer.Widened(qAttention)},
	})
}

// dynamicQuantizeLSTM quantises all of its input at once, and its hidden state at each step. Its
// weights are the transposes of LSTM's.
func dynamicQuantizeLSTM(n *Node) {
	n.Expect("hidden_size")
	hidden := dim.Const(n.Int("hidden_size", 0))
	scales := map[int]int{ops.InputWeights: 8, ops.RecurrentWeights: 10} // each zero point follows its scale
	ops.LSTM(n, ops.Weights{Hidden: hidden, Product: func(x *Value, input, direction int, start, size dim.Expr) *Value {
		columns := func(i int, leading ...dim.Expr) *Value {
			if n.In(i).Rank() == 1 { // one for all columns
				return ops.OfDirection(n, i, direction)
			}
			return n.Slice(ops.OfDirection(n, i, direction, append(leading, hidden.Times(4))...), len(leading), start, size)
		}
		qx, qw := ops.Fit(n, x), ops.Quantization{Scale: columns(scales[input]), Zero: columns(scales[input] + 1)}
		return realProduct(n, qx.Quantize(n, x, dtype.Uint8), qx, columns(input, x.Shape[x.Rank()-1]), qw)
	}})
}

func qAttention(n *Node) {
	if n.Flag("past_present_share_buffer", false) && n.Opt(8) != nil {
		graph.Failf("it has past_present_share_buffer, but no input that tells how much of the buffer is filled")
	}
	qx, qw := ops.Quantization{Scale: n.In(3), Zero: n.Opt(6)}, ops.Quantization{Scale: n.In(4), Zero: n.Opt(7)}
	selfAttention(n, n.Add(realProduct(n, n.In(0), qx, n.In(1), qw), n.In(2)), n.Opt(5), n.Opt(8), nil, nil)
}
