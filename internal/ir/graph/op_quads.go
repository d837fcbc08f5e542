package graph

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// Quads, if set in a MatMul or Conv, make it an exact product of uint8 by int8, summed in int32. Each
// element of the second operand is then an int32 that holds four neighbours along the axis before its
// last, the first in the lowest byte. That is how processors' dot products of bytes take them.
type Quads string

const (
	AnyQuads   Quads = "int8"
	SmallQuads Quads = "small" // all are from -64 to 64, so that no pair of products overflows 16 bits

	// Pairs is the like for bfloat16 by bfloat16, summed in float32, with two neighbours in each int32.
	Pairs Quads = "bfloat16"
)

// Terms is how many terms of a sum each element of the second operand holds.
func (q Quads) Terms() int {
	switch q {
	case "":
		return 1
	case Pairs:
		return 2
	}
	return kernel.Quad
}

// QuadsOf returns the Quads of a contraction.
func QuadsOf(op Op) Quads {
	switch op := op.(type) {
	case MatMul:
		return op.Quads
	case Conv:
		return op.Quads
	}
	return ""
}

// factors checks the operands of a contraction, and returns their types as it multiplies them.
func (c *checker) factors(q Quads, in []Type) (a, b Type) {
	c.plain(in, 2)
	a, b = in[0], in[1]
	if q == Pairs {
		c.assert(a.Elem == dtype.BFloat16 && b.Elem == dtype.Int32 && b.Rank() >= 2, "cannot multiply %v by the pairs %v", a, b)
		return Tensor(dtype.Float32, a.Shape...), Tensor(dtype.Float32, q.unpacked(b.Shape)...)
	} else if q != "" {
		c.assert(q == AnyQuads || q == SmallQuads, "has no quads of %q", q)
		c.assert(a.Elem == dtype.Uint8 && b.Elem == dtype.Int32 && b.Rank() >= 2, "cannot multiply %v by the quads %v", a, b)
		return Tensor(b.Elem, a.Shape...), Tensor(b.Elem, q.unpacked(b.Shape)...)
	}
	c.sameElem(a, b)
	summable := []dtype.Type{dtype.Float32, dtype.Float64, dtype.Int32, dtype.Int64}
	c.assert(slices.Contains(summable, a.Elem), "cannot sum products of type %v", a.Elem)
	return a, b
}

func (q Quads) unpacked(shape []dim.Expr) []dim.Expr {
	return With(shape, len(shape)-2, shape[len(shape)-2].Times(q.Terms()))
}

// unpack returns the weights that words holds, in the type of the sums.
func (q Quads) unpack(b *Builder, words *Value) *Value {
	last := words.Rank() - 1
	var fields []*Value
	for i := range q.Terms() {
		shifted := b.Apply("shr", b.Reshape(words, slices.Insert(slices.Clone(words.Shape), last, dim.One)...), b.Scalar(dtype.Int32, uint64(32/q.Terms()*i)))
		if q == Pairs {
			fields = append(fields, b.Op(Pointwise{Op: Row("bitcast"), To: dtype.Float32}, b.Apply("shl", shifted, b.Scalar(dtype.Int32, 16))))
		} else {
			fields = append(fields, b.Cast(b.Cast(shifted, dtype.Int8), dtype.Int32))
		}
	}
	return b.Reshape(b.Op(Concat{last}, fields...), q.unpacked(words.Shape)...)
}
