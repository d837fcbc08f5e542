package microsoft

import (
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

func init() {
	register(importer.Ops{
		"MatMulInteger16":       {1: matMulInteger16},
		"MatMulIntegerToFloat":  {1: importer.Widened(matMulIntegerToFloat)},
		"DynamicQuantizeMatMul": {1: importer.Widened(dynamicQuantizeMatMul)},
		"QGemm":                 {1: qGemm},
	})
}

func matMulInteger16(n *Node) {
	a, b := n.In(0), n.In(1)
	y := ops.IntegerMatMul(n, a, nil, b, nil)
	if a.Elem.IsUnsigned() && b.Elem.IsUnsigned() {
		y = n.Cast(y, dtype.Uint32)
	}
	n.Return(y)
}

// realProduct multiplies the numbers that the codes a and b stand for, in integers.
func realProduct(n *Node, a *Value, qa ops.Quantization, b *Value, qb ops.Quantization) *Value {
	sum := n.Cast(ops.IntegerMatMul(n, a, qa.Zero, b, qb.Zero), dtype.Float32)
	return n.Mul(sum, n.Mul(ops.PerColumn(n, qa.Scale), ops.PerColumn(n, qb.Scale)))
}

func matMulIntegerToFloat(n *Node) {
	qa, qb := ops.Quantization{Scale: n.In(2), Zero: n.Opt(4)}, ops.Quantization{Scale: n.In(3), Zero: n.Opt(5)}
	n.Return(n.Biased(realProduct(n, n.In(0), qa, n.In(1), qb), n.Opt(6)))
}

func dynamicQuantizeMatMul(n *Node) {
	qa, qb := ops.Fit(n, n.In(0)), ops.Quantization{Scale: n.In(2), Zero: n.Opt(3)}
	n.Return(n.Biased(realProduct(n, qa.Quantize(n, n.In(0), dtype.Uint8), qa, n.In(1), qb), n.Opt(4)))
}

func qGemm(n *Node) {
	a, b := n.In(0), n.In(3)
	if n.Flag("transA", false) {
		a = n.Transpose(a, 1, 0)
	}
	if n.Flag("transB", false) {
		b = n.Transpose(b, 1, 0)
	}
	sum := n.Biased(ops.IntegerMatMul(n, a, n.Opt(2), b, n.Opt(5)), n.Opt(6))
	scale := n.Mul(n.Scaled(n.Reshape(n.In(1)), n.Float("alpha", 1)), ops.PerColumn(n, n.In(4)))
	if n.Opt(7) == nil {
		n.Return(n.Mul(n.Cast(sum, scale.Elem), scale))
	} else {
		n.Return(ops.Requantize(n, sum, scale, ops.PerTensor(n, 7), a.Elem))
	}
}
