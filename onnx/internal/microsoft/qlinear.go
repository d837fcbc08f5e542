package microsoft

import (
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

func init() {
	register(importer.Ops{
		"QuantizeLinear":   {1: ops.QuantizeLinear},
		"DequantizeLinear": {1: ops.DequantizeLinear},

		"QLinearAdd":               {1: qLinear("Add", 2)},
		"QLinearMul":               {1: qLinear("Mul", 2)},
		"QLinearLeakyRelu":         {1: qLinear("LeakyRelu", 1)},
		"QLinearSigmoid":           {1: qLinear("Sigmoid", 1)},
		"QLinearReduceMean":        {1: qLinear("ReduceMean", 1)},
		"QLinearAveragePool":       {1: qLinearAveragePool},
		"QLinearGlobalAveragePool": {1: qLinear("GlobalAveragePool", 1)},
		"QLinearSoftmax":           {1: qLinearSoftmax},
		"QLinearWhere":             {1: qLinearWhere},
		"QLinearConcat":            {1: qLinearConcat},
		"QLinearConv":              {1: qLinearConv},
	})
}

// dequantized returns the numbers that input i stands for. Its scale and zero point follow it.
func dequantized(n *Node, i int) *Value { return ops.PerTensor(n, i+1).Dequantize(n, n.In(i)) }

// quantized returns the codes of y, by the scale at input i and the zero point after it.
func quantized(n *Node, y *Value, i int, like *Value) *Value {
	q := ops.PerTensor(n, i)
	return q.Quantize(n, y, q.Elem(like.Elem))
}

// channelsFirst applies f to x with its channels on axis 1, wherever the node has them.
func channelsFirst(n *Node, x *Value, f func(x *Value) *Value) *Value {
	if !n.Flag("channels_last", false) {
		return f(x)
	}
	return n.MoveAxis(f(n.MoveAxis(x, -1, 1)), 1, -1)
}

// qLinear is a standard op on so many quantised inputs.
func qLinear(op string, inputs int) importer.Build {
	return func(n *Node) {
		var others []*Value
		for i := 1; i < inputs; i++ {
			others = append(others, dequantized(n, 3*i))
		}
		y := channelsFirst(n, dequantized(n, 0), func(x *Value) *Value { return n.As(op, append([]*Value{x}, others...)...) })
		n.Return(quantized(n, y, 3*inputs, n.In(0)))
	}
}

// qLinearAveragePool differs from AveragePool where the last window overhangs the padding, as ceil_mode
// allows: with count_include_pad, the overhang counts too.
func qLinearAveragePool(n *Node) {
	y := channelsFirst(n, dequantized(n, 0), func(x *Value) *Value {
		if !n.Flag("count_include_pad", false) {
			return n.As("AveragePool", x)
		}
		windows, taps := ops.PoolWindows(n, x, n.Of(x.Elem, 0))
		return n.Squeeze(n.Mean(windows, taps...), taps...)
	})
	n.Return(quantized(n, y, 3, n.In(0)))
}

func qLinearSoftmax(n *Node) {
	x := dequantized(n, 0)
	axes := []int{n.Axis(x, -1)}
	if n.Int("opset", importer.LatestOpset) < 13 {
		axes = importer.Span(axes[0], x.Rank())
	}
	n.Return(quantized(n, n.Softmax(x, axes...), 3, n.In(0)))
}

func qLinearWhere(n *Node) {
	n.Return(quantized(n, n.Where(n.In(0), dequantized(n, 1), dequantized(n, 4)), 7, n.In(1)))
}

func qLinearConcat(n *Node) {
	var pieces []*Value
	for i := 2; i < n.NumInputs(); i += 3 {
		pieces = append(pieces, quantized(n, dequantized(n, i), 0, n.In(i)))
	}
	n.Return(n.As("Concat", pieces...))
}

func qLinearConv(n *Node) {
	n.Return(channelsFirst(n, n.In(0), func(x *Value) *Value { return ops.QLinearConv(n, x) }))
}
