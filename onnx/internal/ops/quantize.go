package ops

import (
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"QuantizeLinear":        {10: QuantizeLinear},
		"DequantizeLinear":      {10: DequantizeLinear},
		"DynamicQuantizeLinear": {11: dynamicQuantizeLinear},
	})
}

// Quantization says what real numbers the codes of a tensor stand for: (code - Zero) * Scale. Both
// broadcast to the tensor, and Zero may be nil.
type Quantization struct{ Scale, Zero *Value }

// PerTensor reads a scale from input i, and a zero point from the next.
func PerTensor(n *Node, i int) Quantization {
	q := Quantization{n.Reshape(n.In(i)), n.Opt(i + 1)}
	if q.Zero != nil {
		q.Zero = n.Reshape(q.Zero)
	}
	return q
}

// Elem is the type of the codes, as far as the zero point tells.
func (q Quantization) Elem(otherwise dtype.Type) dtype.Type {
	if q.Zero == nil {
		return otherwise
	}
	return q.Zero.Elem
}

// centredCodes is codes less their zero point, which may be nil: in int32 for integers, which is how
// passes know a product of them, and else in float32.
func centredCodes(n *Node, codes, zero *Value) *Value {
	elem := dtype.Int32
	if codes.Elem.IsFloat() {
		elem = dtype.Float32
	}
	if isZero(zero) {
		return n.Cast(codes, elem)
	}
	return n.Sub(n.Cast(codes, elem), n.Broadcast(n.Cast(zero, elem), codes.Shape...))
}

// Dequantize gives float32.
func (q Quantization) Dequantize(n *Node, codes *Value) *Value {
	return n.Mul(n.Cast(centredCodes(n, codes, q.Zero), dtype.Float32), n.Broadcast(n.Cast(q.Scale, dtype.Float32), codes.Shape...))
}

// Quantize gives codes of type to. It divides in the type of x.
func (q Quantization) Quantize(n *Node, x *Value, to dtype.Type) *Value {
	return q.Round(n, n.Div(x, n.Broadcast(n.Cast(q.Scale, x.Elem), x.Shape...)), to)
}

// Round is Quantize for a number of steps, which has been divided by the scale already. Ties go to
// even before the zero point is added.
func (q Quantization) Round(n *Node, steps *Value, to dtype.Type) *Value {
	if steps = n.Widen(steps); to.IsInt() {
		steps = n.Apply("round", steps)
	}
	if !isZero(q.Zero) {
		steps = n.Add(steps, n.Broadcast(n.Cast(q.Zero, steps.Elem), steps.Shape...))
	}
	if to.IsInt() {
		return n.Cast(n.Clip(steps, to.Int(to.Lowest()), to.Int(to.Highest())), to)
	}
	return convert(n, steps, to)
}

// Stretch repeats each element along axis so many times in a row, and keeps size of them.
func Stretch(n *Node, x *Value, axis, times int, size dim.Expr) *Value {
	if times < 1 {
		graph.Failf("its blocks have %d elements", times)
	}
	count := size.CeilDiv(dim.Const(times))
	n.Require(x.Shape[axis].Sub(count), "{} elements need {} blocks of {}, but there are {}", size, count, dim.Const(times), x.Shape[axis])
	whole, x := graph.With(x.Shape, axis, x.Shape[axis].Times(times)), n.Unsqueeze(x, axis+1)
	return n.Slice(n.Reshape(n.Broadcast(x, graph.With(x.Shape, axis+1, dim.Const(times))...), whole...), axis, dim.Expr{}, size)
}

// granular reads inputs 1 and 2, which hold for all of x, for each index of an axis, or for each
// block along it.
func granular(n *Node, x *Value) Quantization {
	spread := func(p *Value) *Value {
		switch block := n.Int("block_size", 0); {
		case p == nil:
			return nil
		case p.Len() == dim.One:
			return n.Reshape(p)
		case block > 0 && p.Rank() == x.Rank():
			return Stretch(n, p, n.Axis(x, 1), block, x.Shape[n.Axis(x, 1)])
		case p.Rank() != 1:
			graph.Failf("its scale or zero point is %v, which does not fit %v", p.Type, x.Type)
		case x.Rank() == 1:
			return p
		}
		return n.Along(p, n.Axis(x, 1), x.Rank())
	}
	return Quantization{spread(n.In(1)), spread(n.Opt(2))}
}

// QuantizeLinear is the op of that name.
func QuantizeLinear(n *Node) {
	q := granular(n, n.In(0))
	precision := dtype.Float32
	if q.Scale.Elem.IsFloat() && q.Scale.Elem.Bits() > 8 {
		precision = q.Scale.Elem
	}
	n.Return(q.Quantize(n, n.Cast(n.In(0), n.Elem("precision", precision)), q.Elem(n.Elem("output_dtype", dtype.Uint8))))
}

// DequantizeLinear is the op of that name.
func DequantizeLinear(n *Node) {
	q := granular(n, n.In(0))
	n.Return(n.Cast(q.Dequantize(n, n.In(0)), n.Elem("output_dtype", q.Scale.Elem)))
}

// Fit returns the scalar quantization to uint8 whose range holds all of x, and 0.
func Fit(n *Node, x *Value) Quantization {
	extreme := func(by graph.Combiner) *Value {
		return n.Apply(string(by), n.Reshape(n.Reduce(by, x, graph.Axes(x.Rank())...)), 0)
	}
	lowest, highest := extreme(graph.Minimum), extreme(graph.Maximum)
	scale := n.Where(n.Equal(lowest, highest), 1, n.Div(n.Sub(highest, lowest), math.MaxUint8))
	return Quantization{scale, Quantization{Scale: scale}.Quantize(n, n.Neg(lowest), dtype.Uint8)}
}

func dynamicQuantizeLinear(n *Node) {
	q := Fit(n, n.In(0))
	n.Return(q.Quantize(n, n.In(0), dtype.Uint8), q.Scale, q.Zero)
}
