package ops

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"MatMulInteger": {10: func(n *Node) { n.Return(IntegerMatMul(n, n.In(0), n.Opt(2), n.In(1), n.Opt(3))) }},
		"ConvInteger":   {10: func(n *Node) { n.Return(integerConv(n, n.In(0), n.Opt(2), n.In(1), n.Opt(3), nil)) }},
		"QLinearMatMul": {10: qLinearMatMul},
		"QLinearConv":   {10: func(n *Node) { n.Return(QLinearConv(n, n.In(0))) }},
	})
}

// perIndex shapes a scale or zero point, which may be nil. A vector of several lies along axis.
func perIndex(n *Node, p *Value, axis, rank int) *Value {
	switch {
	case p != nil && p.Len() == dim.One:
		return n.Reshape(p)
	case p != nil && p.Rank() == 1:
		return n.Along(p, axis, rank)
	}
	return p
}

// perRow shapes a scale or zero point of the first operand of a matrix product.
func perRow(n *Node, p *Value) *Value { return perIndex(n, p, 0, 2) }

// PerColumn shapes a scale or zero point of the second operand of a matrix product.
func PerColumn(n *Node, p *Value) *Value { return perIndex(n, p, 0, 1) }

// IntegerMatMul multiplies codes less their zero points, which may be nil, and gives int32.
func IntegerMatMul(n *Node, a, aZero, b, bZero *Value) *Value {
	return n.MatMul(centredCodes(n, a, perRow(n, aZero)), centredCodes(n, b, PerColumn(n, bZero)))
}

// integerConv moves the codes to the layout of the convolution before it widens them.
func integerConv(n *Node, x, xZero, w, wZero, bias *Value) *Value {
	s := convSliding(n, x, w)
	x, w = channelsLast(n, x, w)
	x, w = centredCodes(n, x, PerColumn(n, xZero)), centredCodes(n, w, PerColumn(n, wZero))
	return n.MoveAxis(convolveLast(n, x, w, bias, s, n.Int("group", 1)), -1, 1)
}

// Requantize turns a sum of products into the codes of out, given the scale of the products.
func Requantize(n *Node, sum, scale *Value, out Quantization, to dtype.Type) *Value {
	factor := n.Broadcast(n.Widen(n.Div(scale, out.Scale)), sum.Shape...)
	return out.Round(n, n.Mul(n.Cast(sum, factor.Elem), factor), out.Elem(to))
}

func qLinearMatMul(n *Node) {
	sum := IntegerMatMul(n, n.In(0), n.Opt(2), n.In(3), n.Opt(5))
	out := Quantization{perRow(n, n.In(6)), perRow(n, n.Opt(7))}
	n.Return(Requantize(n, sum, n.Mul(perRow(n, n.In(1)), PerColumn(n, n.In(4))), out, n.In(0).Elem))
}

// QLinearConv is the op of that name, with x in place of its first input.
func QLinearConv(n *Node, x *Value) *Value {
	sum := integerConv(n, x, n.Opt(2), n.In(3), n.Opt(5), n.Opt(8))
	return Requantize(n, sum, n.Mul(n.Reshape(n.In(1)), perIndex(n, n.In(4), 1, sum.Rank())), PerTensor(n, 6), x.Elem)
}
