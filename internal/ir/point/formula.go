package point

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
)

// A formula is an expression under construction, with methods for writing arithmetic on it.
type formula struct {
	b builder
	e *Expr
}

// An operand is a formula, or a Go number that takes the type of the formula beside it.
type operand any

var inf = math.Inf(1)

func (x formula) as(t dtype.Type, o operand) *Expr {
	switch o := o.(type) {
	case int:
		return x.b.constant(t, t.FromInt(int64(o)))
	case uint32:
		return x.b.constant(t, t.FromInt(int64(o)))
	case int64:
		return x.b.constant(t, t.FromInt(o))
	case float64:
		return x.b.constant(t, t.FromFloat(o))
	}
	return o.(formula).e
}

// constant returns a number of x's type.
func (x formula) constant(o operand) formula { return formula{x.b, x.as(x.e.Type, o)} }

// apply applies a leaf to x and any further operands.
func (x formula) apply(leaf Leaf, rest ...operand) formula {
	args := []*Expr{x.e}
	for _, o := range rest {
		args = append(args, x.as(x.e.Type, o))
	}
	return formula{x.b, x.b.apply(leaf, args...)}
}

func (x formula) add(y operand) formula    { return x.apply(Add, y) }
func (x formula) sub(y operand) formula    { return x.apply(Sub, y) }
func (x formula) mul(y operand) formula    { return x.apply(Mul, y) }
func (x formula) div(y operand) formula    { return x.apply(Div, y) }
func (x formula) fma(y, z operand) formula { return x.apply(FMA, y, z) }
func (x formula) neg() formula             { return x.apply(Neg) }
func (x formula) abs() formula             { return x.apply(Abs) }
func (x formula) and(y operand) formula    { return x.apply(And, y) }
func (x formula) or(y operand) formula     { return x.apply(Or, y) }
func (x formula) shl(y operand) formula    { return x.apply(Shl, y) }
func (x formula) shr(y operand) formula    { return x.apply(Shr, y) }
func (x formula) eq(y operand) formula     { return x.apply(Eq, y) }
func (x formula) ne(y operand) formula     { return x.apply(Ne, y) }
func (x formula) lt(y operand) formula     { return x.apply(Lt, y) }
func (x formula) gt(y operand) formula     { return x.constant(y).lt(x) }

// clamp keeps NaN. With the constants second, each half is one instruction on x86.
func (x formula) clamp(low, high float64) formula { return x.apply(Max, low).apply(Min, high) }

// unless is x, except that it is y where the condition holds.
func (x formula) unless(condition formula, y operand) formula {
	return condition.apply(Select, x.constant(y), x)
}

func (x formula) bitcast(t dtype.Type) formula { return formula{x.b, x.b.convert(Bitcast, x.e, t)} }
func (x formula) bits() formula                { return x.bitcast(x.precision().signed) }
func (x formula) fromBits() formula            { return x.bitcast(x.precision().float) }
func (x formula) float() formula               { return formula{x.b, x.b.convert(Cast, x.e, x.precision().float)} }

// flip negates x where the integer sign has its top bit set.
func (x formula) flip(sign formula) formula {
	return x.bits().apply(Xor, sign.and(int64(-1)<<(x.e.Type.Bits()-1))).fromBits()
}

// polynomial evaluates coefficients, the constant first, by Horner's rule.
func (x formula) polynomial(coefficients []float64) formula {
	last := len(coefficients) - 1
	sum := x.constant(coefficients[last])
	for _, c := range slices.Backward(coefficients[:last]) {
		sum = sum.fma(x, c)
	}
	return sum
}

// oddSeries is x + x³ p(x²).
func (x formula) oddSeries(p []float64) formula {
	square := x.mul(x)
	return square.polynomial(p).fma(square.mul(x), x)
}
