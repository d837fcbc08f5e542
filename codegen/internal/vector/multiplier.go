package vector

import (
	. "github.com/smelt/smelt/codegen/internal/mach" //lint:ignore ST1001 the formulas are all of its names
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// A multiplier is how a target adds the products of one step of a Contract to its sums.
type multiplier struct {
	passes      []pass
	add         func(left, right, sum Value) Value
	byLane      Op    // what add does, if the target can take its left operand from a lane; or 0
	temporaries int   // the registers that add needs
	bias        Value // if not 0, a pass adds this to each row, and its products are taken off again
}

// A pass prepares the operands as they are loaded.
type pass struct{ left, right func(Value) Value }

func asLoaded(v Value) Value { return v }

func (s *selector) multiplier(c *kernel.Contract) multiplier {
	m := multiplier{passes: []pass{{asLoaded, asLoaded}}}
	fused := func(op Op, k Kind) func(a, b, sum Value) Value {
		if s.ByLane && s.Has(op, k) {
			m.byLane = op
		}
		return func(a, b, sum Value) Value { return s.op(op, k, a, b, sum) }
	}
	pairs := func(a, b, sum Value) Value { return s.Op(Add, I32, s.Op(DotShorts, I32, a, b), sum) }
	switch {
	case c.Type == dtype.BFloat16 && s.Has(DotPairs, F32):
		m.add = fused(DotPairs, F32)
	case c.Type == dtype.BFloat16:
		// The even halves and then the odd ones, each as the top of a float32.
		even := func(v Value) Value { return s.shift(ShlN, U32, v, 16) }
		odd := func(v Value) Value { return s.Op(And, U32, v, s.Lanes(U32, 0xffff0000)) }
		m.add, m.temporaries, m.passes = fused(FMA, F32), 1, []pass{{even, even}, {odd, odd}}
		m.byLane = 0 // both passes would have to stay in registers
	case c.Type.IsFloat():
		m.add = fused(FMA, kindOf(c.Type))
	case c.Type != dtype.Uint8:
		m.add, m.temporaries = fused(FMA, kindOf(c.Type)), 1
	case s.Has(Dot, I32):
		m.add = fused(Dot, I32)
	case s.Has(DotSigned, I32):
		m.add, m.bias = fused(DotSigned, I32), s.Lanes(U8, 0x80)
		m.passes[0].left = func(a Value) Value { return s.Op(Xor, I32, a, m.bias) }
	case c.Small && s.Has(DotBytes, I32):
		m.temporaries = 1
		m.add = func(a, b, sum Value) Value { return pairs(s.Op(DotBytes, I32, a, b), s.Lanes(I16, 1), sum) }
	default:
		// The even bytes and then the odd ones, each widened in place to 16 bits.
		high := func(k Kind) func(Value) Value { return func(v Value) Value { return s.shift(ShrN, k, v, 8) } }
		m.add, m.temporaries, m.passes = pairs, 1, []pass{{
			func(a Value) Value { return s.Op(And, I32, a, s.Lanes(U16, 0xff)) },
			func(b Value) Value { return high(I16)(s.shift(ShlN, I16, b, 8)) },
		}, {high(U16), high(I16)}}
	}
	return m
}
