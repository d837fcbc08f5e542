package vector

import (
	"math"

	. "github.com/smelt/smelt/codegen/internal/mach" //lint:ignore ST1001 the formulas are all of its names
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

func (v vec) apply(f func(Value) Value) vec {
	return each(func(a, _, _ Value) Value { return f(a) }, v)
}

func (s *selector) cast(v vec, from, to dtype.Type) vec {
	if from == to {
		return v
	}
	for _, t := range []dtype.Type{from, to} {
		if !t.IsNumber() && t != dtype.Bool {
			refuse("a cast of %v to %v", from, to)
		}
	}
	k := kindOf(from)
	switch {
	case from == dtype.Bool:
		return s.choose(v, to, uniform(s.constant(to, to.FromInt(1))), uniform(s.constant(to, 0)))
	case from == dtype.Float16:
		return s.cast(v.apply(func(a Value) Value { return s.Op(Widen, F16, s.narrow(U16, a)) }), dtype.Float32, to)
	case from == dtype.BFloat16:
		return s.cast(v.apply(func(a Value) Value { return s.shift(ShlN, U32, a, 16) }), dtype.Float32, to)
	case from.IsFloat() && from.Bits() < 16:
		return s.cast(v.apply(func(a Value) Value { return s.fromMinifloat(from, a) }), dtype.Float32, to)
	case to == dtype.Bool:
		return s.leaf(point.Ne, from, to, []vec{v, uniform(s.constant(from, 0))})
	case to == dtype.Float16:
		return s.roundedToOdd(v, from).apply(func(a Value) Value { return s.Op(Widen, U16, s.Op(Narrow, F16, a)) })
	case to == dtype.BFloat16:
		return s.roundedToOdd(v, from).apply(s.toBFloat16)
	case to.IsFloat() && to.Bits() < 16:
		return s.roundedToOdd(v, from).apply(func(a Value) Value { return s.toMinifloat(to, a) })
	case from.IsFloat() && to.IsInt():
		return s.floatToInt(v, from, to)
	case parts(from) < parts(to) && from.IsInt() && to.IsFloat():
		return s.widen(k, v).apply(s.smallFloat)
	case parts(from) < parts(to):
		return s.widen(k, v)
	case from == dtype.Float64:
		return s.halve(F32, v)
	case to == dtype.Float32 && parts(from) == 2:
		return s.halve(F32, v.apply(func(a Value) Value { return s.stickyFloat(k, a) }))
	case to.IsFloat():
		return v.apply(func(a Value) Value { return s.op(ToFloat, k, a) })
	case parts(from) > parts(to):
		v = s.halve(I32, v)
	case from.Bits() < to.Bits() && (to.IsSigned() || from.IsUnsigned()):
		return v
	}
	return v.apply(func(a Value) Value { return s.wrap(to, a) })
}

func (s *selector) bitcast(v vec, from, to dtype.Type) vec {
	if from == dtype.Bool || to == dtype.Bool || to.Bits() != 8*to.Size() {
		refuse("a bitcast of %v to %v", from, to)
	}
	return v.apply(func(a Value) Value { return s.wrap(to, a) })
}

func (s *selector) floatToInt(v vec, from, to dtype.Type) vec {
	k := kindOf(to)
	if v.capped && to.Size() < 4 {
		// As after the clip of a quantisation. The low bits are 0 for NaN and below the least int32, as they must be.
		return v.apply(func(a Value) Value { return s.wrap(to, s.op(ToInt, I32, a)) })
	} else if parts(from) < parts(to) {
		v = s.widen(F32, v)
	} else if parts(from) > parts(to) {
		lowest, highest := float64(math.MinInt32), float64(math.MaxInt32)
		if k == U32 {
			lowest, highest = 0, math.MaxUint32
		}
		return s.cast(v.apply(func(a Value) Value {
			return s.smallInt(s.op(Min, F64, s.op(Max, F64, s.withoutNaN(F64, a), s.float(F64, lowest)), s.float(F64, highest)))
		}), dtype.Int64, to)
	}
	return v.apply(func(a Value) Value { return s.wrap(to, s.op(ToIntSaturated, k, a)) })
}

// sticky clears the n low bits of each lane, and sets the next if any of them was set. A number
// that is rounded so, to odd, can be rounded again to fewer bits as if for the first time.
func (s *selector) sticky(v Value, n int) Value {
	low := s.Lanes(U64, 1<<n-1)
	carried := s.Op(Add, U64, s.Op(And, U64, v, low), low)
	return s.Op(And, U64, s.Op(Or, U64, v, carried), s.Lanes(U64, math.MaxUint64<<n))
}

// stickyFloat converts a 64-bit integer to a float64, rounded to odd.
func (s *selector) stickyFloat(k Kind, v Value) Value {
	magnitude := v
	if k == I64 {
		magnitude = s.op(Abs, k, v)
	}
	exact := s.Op(Eq, U64, s.shift(ShrN, U64, magnitude, 53), s.Lanes(U64, 0))
	return s.op(ToFloat, k, s.op(Select, k, exact, v, s.sticky(v, 11)))
}

// roundedToOdd converts v to a float32 that rounds to the same 16-bit float as v does.
func (s *selector) roundedToOdd(v vec, from dtype.Type) vec {
	switch {
	case from == dtype.Float32 || from.Bits() <= 16:
		return s.cast(v, from, dtype.Float32)
	case from.IsInt() && parts(from) == 2:
		v = v.apply(func(a Value) Value { return s.stickyFloat(kindOf(from), a) })
	default:
		v = s.cast(v, from, dtype.Float64)
	}
	// The 12 bits of fraction that stay are two more than a float16 has, and few enough that
	// a float32 holds them exactly down to half the least bfloat16.
	return s.halve(F32, v.apply(func(a Value) Value { return s.sticky(a, 40) }))
}

func (s *selector) toBFloat16(v Value) Value {
	odd := s.Op(And, U32, s.shift(ShrN, U32, v, 16), s.Lanes(U32, 1))
	rounded := s.shift(ShrN, U32, s.Op(Add, U32, s.Op(Add, U32, v, s.Lanes(U32, 0x7fff)), odd), 16)
	return s.op(Select, U32, s.Op(Eq, F32, v, v), rounded, s.Lanes(U32, dtype.BFloat16.FromFloat(math.NaN())))
}

// narrow packs the low bytes of each lane together.
func (s *selector) narrow(k Kind, v Value) Value {
	if op, from, args := s.Source(v); op == Widen && from != F16 && from.Size() == k.Size() {
		return args[0]
	} else if op == And && k.Size() < 4 && args[1] == s.Lanes(I32, 1<<(8*k.Size())-1) {
		v = args[0] // narrowing wraps by itself
	}
	return s.Op(Narrow, k, v)
}

// split makes two registers of each.
func split(v vec, halves func(Value) (low, high Value)) vec {
	out := vec{varying: v.varying}
	for _, r := range v.regs {
		low, high := halves(r)
		if out.regs = append(out.regs, low); v.varying {
			out.regs = append(out.regs, high)
		}
	}
	return out
}

// pair is the reverse of split.
func pair(v vec, join func(low, high Value) Value) vec {
	out := vec{varying: v.varying}
	for i := 0; i < len(v.regs); i += 2 {
		out.regs = append(out.regs, join(v.at(i), v.at(i+1)))
	}
	return out
}

// widen converts lanes of kind k to 8 bytes.
func (s *selector) widen(k Kind, v vec) vec {
	return split(v, func(r Value) (low, high Value) { return s.Op(Widen, k, r), s.Op(Widen, k, s.Op(High, k, r)) })
}

// halve converts lanes of 8 bytes to kind k.
func (s *selector) halve(k Kind, v vec) vec {
	return pair(v, func(low, high Value) Value {
		if s.Has(Evens, k) {
			return s.Op(Evens, k, low, high)
		}
		return s.OpN(Join, k, s.Width/2, s.Op(Narrow, k, low), s.Op(Narrow, k, high))
	})
}

// joinMasks makes a Bool of the masks that comparisons of 8-byte lanes give.
func (s *selector) joinMasks(v vec) vec {
	var joined vec
	if s.HasOpmasks() {
		joined = pair(v, func(low, high Value) Value { return s.Op(Join, Mask, low, high) })
	} else {
		joined = s.halve(I32, v)
	}
	joined.wide = &v
	return joined
}

// fit returns a mask for each register of a vector of t.
func (s *selector) fit(mask vec, t dtype.Type) vec {
	switch {
	case parts(t) == 1:
		return mask
	case mask.wide != nil:
		return *mask.wide
	case !s.HasOpmasks():
		return s.widen(I32, mask)
	}
	return split(mask, func(r Value) (low, high Value) { return r, s.Op(High, Mask, r) })
}
