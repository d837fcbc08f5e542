package vector

import (
	"math"

	. "github.com/smelt/smelt/codegen/internal/mach" //lint:ignore ST1001 the formulas are all of its names
	"github.com/smelt/smelt/internal/support/dtype"
)

// These convert between float32 and the floats of 8 and 4 bits, as package dtype does.

// The layout of a float32.
const singleFraction, singleBias = 23, 127

func (s *selector) fromMinifloat(t dtype.Type, v Value) Value {
	f := t.Layout()
	number := func(n uint64) Value { return s.Lanes(I32, n) }
	code := s.Op(And, I32, v, number(0xff&^f.Sign))
	x := s.Op(Add, I32, s.shift(ShlN, I32, code, singleFraction-f.Fraction), number(uint64(singleBias-f.Bias)<<singleFraction))
	least := s.float(F32, math.Ldexp(1, -f.Bias)) // of a bare exponent
	if f.Sign != 0 {
		least = s.Op(Mul, F32, s.Op(ToFloat, I32, code), s.float(F32, math.Ldexp(1, 1-f.Bias-f.Fraction)))
	}
	x = s.op(Select, F32, s.Op(Lt, I32, code, number(1<<f.Fraction)), least, x)
	nan := s.float(F32, math.NaN())
	x = s.op(Select, F32, s.Op(Lt, I32, number(f.Largest), code), nan, x)
	if f.HasInfinity {
		x = s.op(Select, F32, s.Op(Eq, I32, code, number(f.Overflow)), s.float(F32, math.Inf(1)), x)
	}
	if f.Sign != 0 {
		x = s.Op(Or, I32, x, s.shift(ShlN, I32, s.Op(And, I32, v, number(f.Sign)), 32-t.Bits()))
	}
	if !f.HasNegativeZero {
		x = s.op(Select, F32, s.Op(Eq, I32, v, number(f.NaN)), nan, x)
	}
	return x
}

func (s *selector) toMinifloat(t dtype.Type, x Value) Value {
	f := t.Layout()
	number := func(n uint64) Value { return s.Lanes(I32, n) }
	if f.Sign == 0 {
		return s.toBareExponent(f, x)
	}
	// A normal number is rounded as an integer, with ties to even. A subnormal is rounded by adding
	// a float whose last bit counts as much as its own.
	size, dropped := s.op(Abs, F32, x), singleFraction-f.Fraction
	odd := s.Op(And, I32, s.shift(ShrN, U32, size, dropped), number(1))
	rebiased := s.Op(Add, I32, size, number(1<<(dropped-1)-1-uint64(singleBias-f.Bias)<<singleFraction))
	shifter := s.float(F32, math.Ldexp(1, 1-f.Bias+dropped))
	code := s.op(Select, I32, s.Op(Lt, F32, size, s.float(F32, math.Ldexp(1, 1-f.Bias))),
		s.Op(Sub, I32, s.Op(Add, F32, size, shifter), shifter), s.shift(ShrN, U32, s.Op(Add, I32, rebiased, odd), dropped))
	code = s.op(Select, I32, s.Op(Lt, I32, number(f.Largest), code), number(f.Overflow), code)
	signed := s.Op(Or, I32, code, s.Op(And, I32, s.shift(ShrN, U32, x, 32-t.Bits()), number(f.Sign)))
	if !f.HasNegativeZero {
		signed = s.op(Select, I32, s.Op(Eq, I32, code, number(0)), code, signed)
	}
	return s.op(Select, I32, s.Op(Eq, F32, x, x), signed, number(f.NaN))
}

// toBareExponent rounds ties up. Its least code stands for a float32 that is subnormal.
func (s *selector) toBareExponent(f dtype.Layout, x Value) Value {
	below := func(limit float64) Value { return s.Op(Lt, F32, x, s.float(F32, math.Ldexp(limit, -f.Bias))) }
	code := s.shift(ShrN, U32, s.Op(Add, I32, x, s.Lanes(I32, 1<<(singleFraction-1))), singleFraction)
	code = s.op(Select, I32, below(0.75), s.Lanes(I32, f.NaN), s.op(Select, I32, below(1.5), s.Lanes(I32, 0), code))
	return s.op(Select, I32, s.Op(Eq, F32, x, x), code, s.Lanes(I32, f.NaN))
}
