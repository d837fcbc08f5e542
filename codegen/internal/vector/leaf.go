package vector

import (
	"math"
	"slices"

	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

var negativeZero = math.Copysign(0, -1)

// leafOps gives the leaves that are one operation, but for the exceptions in arithmetic.
var leafOps = [...]mach.Op{
	point.Add: mach.Add, point.Sub: mach.Sub, point.Mul: mach.Mul, point.Div: mach.Div, point.Abs: mach.Abs,
	point.Min: mach.Min, point.Max: mach.Max, point.FMA: mach.FMA, point.Sqrt: mach.Sqrt,
	point.Floor: mach.Floor, point.Ceil: mach.Ceil, point.Round: mach.Round, point.Trunc: mach.Trunc,
	point.Eq: mach.Eq, point.Ne: mach.Ne, point.Lt: mach.Lt, point.Le: mach.Le,
	point.And: mach.And, point.Or: mach.Or, point.Xor: mach.Xor, point.Not: mach.Not,
	point.Shl: mach.Shl, point.Shr: mach.Shr,
}

func (s *selector) compute(c *kernel.Compute) {
	if c.Leaf == point.Const {
		v := s.constant(c.Dst.Type, c.Bits)
		s.regs[c.Dst.ID] = vec{regs: []mach.Value{v}, capped: c.Dst.Type == dtype.Float32 && c.Dst.Type.Float(c.Bits) < 1<<30}
		if varying, ok := s.sums[c.Dst.ID]; ok {
			s.regs[c.Dst.ID] = s.newSum(c.Dst.Type, v, varying)
		}
		return
	}
	args := make([]vec, len(c.Args))
	for i, r := range c.Args {
		args[i] = s.read(r)
	}
	v := s.leaf(c.Leaf, c.Args[len(args)-1].Type, c.Dst.Type, args)
	if v.factors = nil; c.Leaf == point.Mul && c.Dst.Type.IsFloat() {
		v.factors = (*[2]vec)(args)
	}
	v.capped = c.Leaf == point.Min && (args[0].capped || args[1].capped)
	s.regs[c.Dst.ID] = v
}

func (s *selector) constant(t dtype.Type, bits uint64) mach.Value {
	if t == dtype.Bool {
		bits = -bits
	} else if t.IsSigned() {
		bits = uint64(t.Int(bits))
	}
	return s.Lanes(kindOf(t), bits)
}

// leaf applies a leaf whose last operand has the type t.
func (s *selector) leaf(leaf point.Leaf, t, result dtype.Type, args []vec) vec {
	switch {
	case leaf == point.Cast:
		return s.cast(args[0], t, result)
	case leaf == point.Bitcast:
		return s.bitcast(args[0], t, result)
	case leaf == point.Select:
		return s.choose(args[0], t, args[1], args[2])
	case leaf == point.Pow && t.IsInt():
		return s.integerPower(t, args[0], args[1])
	case leaf == point.Rem && t.IsFloat() && t == t.Compute():
		return s.remainder(t, args[0], args[1])
	case leaf.IsFunction():
		e := point.Expand(leaf, t)
		if e == nil {
			refuse("%v of %v", leaf, t)
		}
		return expansion{s, args, map[*point.Expr]vec{}}.of(e)
	case t.IsInt() && (leaf == point.Div || leaf == point.Rem):
		return s.divide(leaf, t, args[0], args[1])
	}
	v := each(func(a, b, c mach.Value) mach.Value { return s.arithmetic(leaf, t, a, b, c) }, args...)
	if parts(t) > parts(result) {
		return s.joinMasks(v)
	}
	if t == dtype.Bool && !slices.ContainsFunc(args, func(a vec) bool { return a.wide == nil }) {
		wide := make([]vec, len(args))
		for i, a := range args {
			wide[i] = *a.wide
		}
		return s.joinMasks(each(func(a, b, c mach.Value) mach.Value { return s.arithmetic(leaf, t, a, b, c) }, wide...))
	}
	return v
}

func (s *selector) choose(mask vec, t dtype.Type, yes, no vec) vec {
	return each(func(m, a, b mach.Value) mach.Value { return s.op(mach.Select, kindOf(t), m, a, b) }, s.fit(mask, t), yes, no)
}

// arithmetic applies a leaf to one register of each operand.
func (s *selector) arithmetic(leaf point.Leaf, t dtype.Type, a, b, c mach.Value) mach.Value {
	k, op := kindOf(t), leafOps[leaf]
	switch {
	case t.IsFloat() && t != t.Compute(), t == dtype.Complex64:
		refuse("%v of %v", leaf, t)
	case t.IsFloat() && leaf == point.Neg:
		return s.op(mach.Xor, k, a, s.signBit(k))
	case t.IsFloat() && (op == mach.Min || op == mach.Max):
		return s.extreme(op, t, a, b)
	case t.IsUnsigned() && leaf == point.Abs:
		return a
	case leaf == point.Neg:
		return s.wrap(t, s.op(mach.Sub, k, s.Lanes(k, 0), a))
	}
	v := s.op(op, k, []mach.Value{a, b, c}[:leaf.Arity()]...)
	switch op {
	case mach.Add, mach.Sub, mach.Mul, mach.Abs, mach.Not, mach.Shl:
		if t.IsInt() {
			return s.wrap(t, v)
		}
	}
	return v
}

// extreme is Min or Max of floats. The operation gives its second operand if either is NaN.
func (s *selector) extreme(op mach.Op, t dtype.Type, a, b mach.Value) mach.Value {
	k := kindOf(t)
	if bits, ok := s.Same(k, a); ok && math.Abs(t.Float(bits)) > 0 {
		return s.op(op, k, a, b)
	}
	v := s.op(op, k, b, a)
	if bits, ok := s.Same(k, b); ok && !math.IsNaN(t.Float(bits)) {
		return v
	}
	return s.op(mach.Select, k, s.op(mach.Eq, k, b, b), v, b)
}

// wrap extends the bits that a narrow type has over the rest of each lane.
func (s *selector) wrap(t dtype.Type, v mach.Value) mach.Value {
	switch spare := 32 - t.Bits(); {
	case spare <= 0:
		return v
	case t.IsSigned():
		return s.OpN(mach.ShrN, mach.I32, spare, s.OpN(mach.ShlN, mach.I32, spare, v))
	}
	return s.Op(mach.And, mach.I32, v, s.Lanes(mach.I32, 1<<t.Bits()-1))
}
