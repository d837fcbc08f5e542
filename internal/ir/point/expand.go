package point

import (
	"sync"

	"github.com/smelt/smelt/internal/support/dtype"
)

// Expand returns a function leaf on t as an expression of its operands, Arg 0 and Arg 1, or nil if
// there is none. The expression has only leaves that are not functions, on t, the integers of its
// width and bool. It treats NaN, infinities, zeros and subnormals as Go's math does.
func Expand(leaf Leaf, t dtype.Type) *Expr {
	switch t {
	case dtype.Float32:
		return expandedSingle()[leaf]
	case dtype.Float64:
		return expandedDouble()[leaf]
	}
	return nil
}

var expandedSingle = sync.OnceValue(func() map[Leaf]*Expr { return expandAll(dtype.Float32, exp, log, log1p, tanh, erf) })

var expandedDouble = sync.OnceValue(func() map[Leaf]*Expr {
	return expandAll(dtype.Float64, expDouble, logDouble, log1pDouble, tanhDouble, erfDouble)
})

// expandAll is given the functions that differ between the types in more than their constants.
func expandAll(t dtype.Type, exp, log, log1p, tanh, erf func(formula) formula) map[Leaf]*Expr {
	b := builder{}
	x, y := formula{b, b.arg(t, 0)}, formula{b, b.arg(t, 1)}
	return map[Leaf]*Expr{
		Exp: exp(x).e, Expm1: expm1(x).e, Log: log(x).e, Log1p: log1p(x).e, Pow: pow(x, y).e,
		Tanh: tanh(x).e, Erf: erf(x).e, Sin: sin(x).e, Cos: cos(x).e, Atan2: atan2(x, y).e,
	}
}

// tanh is within 6 ulp, and never beyond ±1.
func tanh(x formula) formula { return oddRatio(x.clamp(-tanhLimit, tanhLimit), tanhAbove, tanhBelow) }

// erf is within 6 ulp, and never beyond ±1.
func erf(x formula) formula { return oddRatio(x.clamp(-erfLimit, erfLimit), erfAbove, erfBelow) }

// oddRatio is x p(x²) / q(x²). One division is cheaper than the second branch that a polynomial
// would need, and runs beside the multiplications.
func oddRatio(x formula, p, q []float64) formula {
	square := x.mul(x)
	return x.mul(square.polynomial(p)).div(square.polynomial(q))
}
