package vector

import (
	"math"

	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// No target has these leaves for vectors: integer division, the remainder of floats, and powers of
// integers. Each has a short way for common operands, and a loop for the rest.

// divide is Div or Rem of integers.
func (s *selector) divide(leaf point.Leaf, t dtype.Type, x, y vec) vec {
	var q vec
	switch t {
	case dtype.Uint64:
		q = s.divideUnsigned(x, y)
	case dtype.Int64:
		q = s.divideSigned(x, y)
	default:
		q = s.cast(s.divideFloats(s.cast(x, t, dtype.Float64), s.cast(y, t, dtype.Float64)), dtype.Int64, t)
	}
	k := kindOf(t)
	return each(func(q, a, b mach.Value) mach.Value {
		if leaf == point.Rem {
			q = s.wrap(t, s.op(mach.Sub, k, a, s.op(mach.Mul, k, q, b)))
		}
		return s.op(mach.Select, k, s.op(mach.Eq, k, b, s.Lanes(k, 0)), s.Lanes(k, 0), q)
	}, q, x, y)
}

// divideFloats divides whole float64s below 2^51, whose quotient never rounds up to a whole number.
func (s *selector) divideFloats(x, y vec) vec {
	return each(func(a, b, _ mach.Value) mach.Value { return s.smallInt(s.Op(mach.Div, mach.F64, a, b)) }, x, y)
}

func (s *selector) divideSigned(x, y vec) vec {
	const t, k = dtype.Int64, mach.I64
	if !x.varying && !y.varying {
		return uniform(s.Op(mach.Spread, k, s.Word(mach.Div, s.Op(mach.First, k, x.at(0)), s.Op(mach.First, k, y.at(0)))))
	}
	large := each(func(a, b, _ mach.Value) mach.Value {
		moved := s.Op(mach.Or, k, s.Op(mach.Add, k, a, s.Lanes(k, 1<<50)), s.Op(mach.Add, k, b, s.Lanes(k, 1<<50)))
		return s.op(mach.Lt, k, s.Lanes(k, 0), s.shift(mach.ShrN, mach.U64, moved, 51))
	}, x, y)
	return s.branch(mach.Equal, s.any(large), s.Int(0), t, true, func() vec {
		return s.divideFloats(x.apply(s.smallFloat), y.apply(s.smallFloat))
	}, func() vec {
		xs, ys := s.stage(0, t, x), s.stage(1, t, y)
		s.For(s.Int(0), s.Int(int64(s.size(t)*s.lanes/2)), 1, func(lane mach.Value) {
			at := element(xs, lane, t)
			s.Write(mach.Word, 8, at, s.Word(mach.Div, s.readWord(at, t), s.readWord(element(ys, lane, t), t)), 0)
		})
		return s.readVectors(xs, t, nil)
	})
}

// divideUnsigned divides half of x, which is positive as an int64, and then finds the last bit.
func (s *selector) divideUnsigned(x, y vec) vec {
	const k = mach.U64
	half := s.divideSigned(x.apply(func(a mach.Value) mach.Value { return s.shift(mach.ShrN, k, a, 1) }), y)
	return each(func(half, a, b mach.Value) mach.Value {
		zero := s.Lanes(k, 0)
		q := s.op(mach.Select, k, s.op(mach.Lt, mach.I64, b, zero), zero, s.Op(mach.Add, k, half, half))
		done := s.op(mach.Lt, k, s.Op(mach.Sub, k, a, s.op(mach.Mul, k, q, b)), b)
		return s.op(mach.Select, k, done, q, s.Op(mach.Add, k, q, s.Lanes(k, 1)))
	}, half, x, y)
}

// remainder is C's fmod, and as exact. While a quotient is so small that floats can count it, the
// rounded one is right or one too large, and a fused multiply-add leaves no error. A larger one is
// brought down by taking off multiples of y times a power of two, nearly a whole fraction's bits at a time.
func (s *selector) remainder(t dtype.Type, x, y vec) vec {
	k, fraction, exponents := kindOf(t), 23, 1<<8
	if t == dtype.Float64 {
		fraction, exponents = 52, 1<<11
	}
	abs := func(a mach.Value) mach.Value { return s.op(mach.Abs, k, a) }
	power := func(n int) mach.Value { return s.float(k, math.Ldexp(1, n)) }
	reduce := func(a, b, _ mach.Value) mach.Value {
		q := s.Op(mach.Trunc, k, s.Op(mach.Div, k, a, b))
		r := s.Op(mach.FMA, k, q, s.Op(mach.Xor, k, b, s.signBit(k)), a)
		return s.Op(mach.Add, k, r, s.op(mach.Select, k, s.Op(mach.Lt, k, r, s.Lanes(k, 0)), b, s.Lanes(k, 0)))
	}
	sizes, divisors := x.apply(abs), y.apply(abs)
	anyLarge := func(rests vec) mach.Value {
		return s.any(each(func(a, b, _ mach.Value) mach.Value {
			return s.Op(mach.Lt, k, s.Op(mach.Mul, k, b, power(fraction)), a)
		}, rests, divisors))
	}
	rests := s.variables(t, sizes, x.varying || y.varying)
	s.If(mach.Equal, anyLarge(s.now(rests)), s.Int(0), func() {}, func() {
		fractionMask := s.Lanes(k, 1<<fraction-1)
		s.repeatWhile((exponents+fraction)/(fraction-2)+1, func() mach.Value { return anyLarge(s.now(rests)) }, func() {
			s.assign(rests, each(func(a, b, _ mach.Value) mach.Value {
				// The multiple has the digits of b, normal or not, under an exponent a little below a's.
				normal := s.op(mach.Select, k, s.Op(mach.Lt, k, b, power(0)), s.Op(mach.Mul, k, b, power(fraction)), b)
				exponent := s.Op(mach.And, k, a, s.float(k, math.Inf(1)))
				multiple := s.Op(mach.Mul, k, s.Op(mach.Or, k, exponent, s.Op(mach.And, k, normal, fractionMask)), power(1-fraction))
				return reduce(a, s.op(mach.Max, k, multiple, b), 0)
			}, s.now(rests), divisors))
		})
	})
	return each(func(rest, a, b mach.Value) mach.Value {
		signed := s.Op(mach.Or, k, rest, s.Op(mach.And, k, a, s.signBit(k)))
		return s.op(mach.Select, k, s.Op(mach.Lt, k, abs(a), b), a, signed) // b may be infinite
	}, each(reduce, s.now(rests), divisors), x, divisors)
}

// integerPower squares and multiplies until no lane has any bits of its exponent left.
func (s *selector) integerPower(t dtype.Type, x, y vec) vec {
	k, varying := kindOf(t), x.varying || y.varying
	zero, one := s.Lanes(k, 0), s.Lanes(k, 1)
	negative := func(b mach.Value) mach.Value { return s.op(mach.Lt, k, b, zero) }
	// Under a negative exponent only 1 and -1 give other than 0, and the last bit tells their power.
	bits := s.variables(t, y.apply(func(b mach.Value) mach.Value {
		return s.op(mach.Select, k, negative(b), s.Op(mach.And, k, b, one), b)
	}), varying)
	squares, powers := s.variables(t, x, varying), s.variables(t, uniform(one), varying)
	s.repeatWhile(t.Bits(), func() mach.Value {
		return s.any(s.now(bits).apply(func(b mach.Value) mach.Value { return s.op(mach.Ne, k, b, zero) }))
	}, func() {
		s.assign(powers, each(func(power, square, b mach.Value) mach.Value {
			return s.op(mach.Mul, k, power, s.op(mach.Select, k, s.op(mach.Eq, k, s.Op(mach.And, k, b, one), one), square, one))
		}, s.now(powers), s.now(squares), s.now(bits)))
		s.assign(squares, s.now(squares).apply(func(a mach.Value) mach.Value { return s.op(mach.Mul, k, a, a) }))
		s.assign(bits, s.now(bits).apply(func(b mach.Value) mach.Value { return s.shift(mach.ShrN, unsigned[k], b, 1) }))
	})
	return each(func(power, a, b mach.Value) mach.Value {
		unit := s.op(mach.Eq, k, s.arithmetic(point.Abs, t, a, 0, 0), one)
		return s.op(mach.Select, k, negative(b), s.op(mach.Select, k, unit, power, zero), s.wrap(t, power))
	}, s.now(powers), x, y)
}

// variables returns registers that start as v, and that assign changes.
func (s *selector) variables(t dtype.Type, v vec, varying bool) vec {
	out := vec{regs: make([]mach.Value, 1), varying: varying}
	if varying {
		out.regs = make([]mach.Value, s.size(t))
	}
	for i := range out.regs {
		out.regs[i] = s.Var(kindOf(t), v.at(i))
	}
	return out
}

func (s *selector) assign(variables, v vec) {
	for i, variable := range variables.regs {
		s.Copy(variable, v.at(i))
	}
}

// now returns what variables hold at this point.
func (s *selector) now(variables vec) vec { return variables.apply(s.Now) }

// repeatWhile runs body as long as a Word is not 0, and at most so many times.
func (s *selector) repeatWhile(most int, holds func() mach.Value, body func()) {
	going := s.Var(mach.Word, holds())
	s.For(s.Int(0), s.Int(int64(most)), 1, func(mach.Value) {
		s.If(mach.NotEqual, going, s.Int(0), func() {
			body()
			s.Copy(going, holds())
		}, nil)
	})
}
