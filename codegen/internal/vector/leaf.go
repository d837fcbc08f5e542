package vector

import (
	"math"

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
		s.regs[c.Dst.ID] = uniform(v)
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
	return v
}

func (s *selector) choose(mask vec, t dtype.Type, yes, no vec) vec {
	return each(func(m, a, b mach.Value) mach.Value { return s.op(mach.Select, kindOf(t), m, a, b) }, s.fit(mask, t), yes, no)
}

// arithmetic applies a leaf to one register of each operand.
func (s *selector) arithmetic(leaf point.Leaf, t dtype.Type, a, b, c mach.Value) mach.Value {
	k, op := kindOf(t), leafOps[leaf]
	switch {
	case t.IsFloat() && (t != t.Compute() || leaf == point.Rem), t == dtype.Complex64:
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

// divide is Div or Rem of integers. No target has them for vectors.
func (s *selector) divide(leaf point.Leaf, t dtype.Type, x, y vec) vec {
	var q vec
	switch {
	case t == dtype.Uint64:
		refuse("%v of %v", leaf, t)
	case t != dtype.Int64:
		// A quotient of 32-bit integers never rounds up to a whole float64.
		q = each(func(a, b, _ mach.Value) mach.Value {
			return s.smallInt(s.Op(mach.Div, mach.F64, a, b))
		}, s.cast(x, t, dtype.Float64), s.cast(y, t, dtype.Float64))
		q = s.cast(q, dtype.Int64, t)
	case x.varying || y.varying:
		xs, ys := s.stage(0, t, x), s.stage(1, t, y)
		s.For(s.Int(0), s.Int(int64(s.size(t)*s.lanes/2)), 1, func(lane mach.Value) {
			at := element(xs, lane, t)
			s.Write(mach.Word, 8, at, s.Word(mach.Div, s.readWord(at, t), s.readWord(element(ys, lane, t), t)), 0)
		})
		q = s.readVectors(xs, t, nil)
	default:
		q = uniform(s.Op(mach.Spread, mach.I64, s.Word(mach.Div, s.Op(mach.First, mach.I64, x.at(0)), s.Op(mach.First, mach.I64, y.at(0)))))
	}
	k := kindOf(t)
	return each(func(q, a, b mach.Value) mach.Value {
		if leaf == point.Rem {
			q = s.wrap(t, s.op(mach.Sub, k, a, s.op(mach.Mul, k, q, b)))
		}
		return s.op(mach.Select, k, s.op(mach.Eq, k, b, s.Lanes(k, 0)), s.Lanes(k, 0), q)
	}, q, x, y)
}
