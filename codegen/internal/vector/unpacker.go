package vector

import (
	. "github.com/smelt/smelt/codegen/internal/mach" //lint:ignore ST1001 the formulas are all of its names
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// An unpacker is how a target multiplies a vector of words of codes by a row of the left operand.
type unpacker struct {
	parts       []part
	start       func() Value
	add         func(left, codes, sum Value) Value           // gives the next sum
	addLane     func(left Value, lane int, codes, sum Value) // in place of add, if the target can multiply by a lane
	toFloats    func(sum Value) Value
	temporaries int // the registers that add needs
	bias        int // by how much the parts lower each code
}

// A part is the codes of a word that one instruction multiplies, and the four bytes of the left
// operand that go with them, at an offset from the word's first.
type part struct {
	pass
	offset int
}

func (s *selector) unpacker(c *kernel.BlockContract) unpacker {
	u := unpacker{
		start:    func() Value { return s.Var(I32, s.Lanes(I32, 0)) },
		toFloats: func(sum Value) Value { return s.Op(ToFloat, I32, sum) },
	}
	inPlace := func(next func(left, codes, sum Value) Value) func(left, codes, sum Value) Value {
		return func(left, codes, sum Value) Value {
			s.Set(sum, next(left, codes, sum))
			return sum
		}
	}
	byLane := func(op Op, k Kind) {
		if s.ByLane {
			u.addLane = func(left Value, lane int, codes, sum Value) { s.Set(sum, s.OpN(op, k, lane+1, codes, left, sum)) }
		}
	}
	// field shifts a word down, and keeps the lowest code in each of its lanes of kind k.
	field := func(k Kind, shift int) func(Value) Value {
		return func(word Value) Value {
			if k == U8 && shift+c.Bits == 8 && s.Has(ShrN, U8) {
				return s.shift(ShrN, U8, word, shift)
			}
			if word = s.shift(ShrN, U32, word, shift); k.Size()*8 == c.Bits || k == U32 && shift+c.Bits == 32 {
				return word
			}
			return s.Op(And, U32, word, s.Lanes(k, 1<<c.Bits-1))
		}
	}
	if c.Left == dtype.Float32 {
		for i := range c.PerWord() {
			code := func(word Value) Value { return s.Op(ToFloat, I32, field(U32, c.FieldShift(i))(word)) }
			u.parts = append(u.parts, part{pass{asLoaded, code}, 4 * i})
		}
		u.add, u.toFloats = inPlace(func(left, codes, sum Value) Value { return s.Op(FMA, F32, left, codes, sum) }), asLoaded
		byLane(FMA, F32)
		return u
	}

	for i := 0; i < c.PerWord(); i += kernel.Quad {
		u.parts = append(u.parts, part{pass{asLoaded, field(U8, c.FieldShift(i))}, i})
	}
	switch {
	case s.Has(Dot, I32):
		u.add = inPlace(func(left, codes, sum Value) Value { return s.Op(Dot, I32, codes, left, sum) })
	case s.Has(DotSigned, I32):
		u.add = inPlace(func(left, codes, sum Value) Value { return s.Op(DotSigned, I32, codes, left, sum) })
		byLane(DotSigned, I32)
		if c.Bits == 8 {
			u.bias, u.parts[0].right = 128, func(word Value) Value { return s.Op(Xor, I32, word, s.Lanes(U8, 0x80)) }
		}
	case s.Has(DotBytes, I32) && c.Bits == 4:
		// A whole run is summed in 16 bits, which spares every step a multiplication.
		u.start, u.temporaries = func() Value { return 0 }, 1
		u.add = func(left, codes, sum Value) Value {
			if sum == 0 {
				return s.Op(DotBytes, I32, codes, left)
			}
			return s.Op(Add, I16, sum, s.Op(DotBytes, I32, codes, left))
		}
		u.toFloats = func(sum Value) Value { return s.Op(ToFloat, I32, s.Op(DotShorts, I32, sum, s.Lanes(I16, 1))) }
	default:
		// The even bytes and then the odd ones, each widened in place to 16 bits.
		odd := func(left Value) Value { return s.shift(ShrN, I16, left, 8) }
		even := func(left Value) Value { return odd(s.shift(ShlN, I16, left, 8)) }
		u.parts, u.temporaries = nil, 1
		for i := 0; i < c.PerWord(); i += kernel.Quad {
			u.parts = append(u.parts, part{pass{even, field(U16, c.FieldShift(i))}, i}, part{pass{odd, field(U16, c.FieldShift(i+1))}, i})
		}
		u.add = inPlace(func(left, codes, sum Value) Value { return s.Op(Add, I32, s.Op(DotShorts, I32, codes, left), sum) })
	}
	return u
}
