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
)

// Terms is how many terms of a sum each element of the second operand holds.
func (q Quads) Terms() int {
	if q == "" {
		return 1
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
	if q != "" {
		c.assert(q == AnyQuads || q == SmallQuads, "has no quads of %q", q)
		c.assert(a.Elem == dtype.Uint8 && b.Elem == dtype.Int32 && b.Rank() >= 2, "cannot multiply %v by the quads %v", a, b)
		return Tensor(b.Elem, a.Shape...), Tensor(b.Elem, unquadded(b.Shape)...)
	}
	c.sameElem(a, b)
	summable := []dtype.Type{dtype.Float32, dtype.Float64, dtype.Int32, dtype.Int64}
	c.assert(slices.Contains(summable, a.Elem), "cannot sum products of type %v", a.Elem)
	return a, b
}

func unquadded(shape []dim.Expr) []dim.Expr {
	return With(shape, len(shape)-2, shape[len(shape)-2].Times(kernel.Quad))
}

// unquad returns the int32 weights whose bytes words holds.
func unquad(b *Builder, words *Value) *Value {
	last := words.Rank() - 1
	var bytes []*Value
	for i := range kernel.Quad {
		shifted := b.Apply("shr", b.Reshape(words, slices.Insert(slices.Clone(words.Shape), last, dim.One)...), b.Scalar(dtype.Int32, uint64(8*i)))
		bytes = append(bytes, b.Cast(shifted, dtype.Int8))
	}
	return b.Cast(b.Reshape(b.Op(Concat{last}, bytes...), unquadded(words.Shape)...), dtype.Int32)
}
