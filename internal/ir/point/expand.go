package point

import (
	"sync"

	"github.com/smelt/smelt/internal/support/dtype"
)

// Expand returns a function leaf on t as an expression of its operands, Arg 0 and Arg 1, or nil if
// there is none. The expression has only leaves that are not functions, on float32, int32, uint32
// and bool. It treats NaN, infinities, zeros and subnormals as Go's math does.
func Expand(leaf Leaf, t dtype.Type) *Expr {
	if t != dtype.Float32 {
		return nil
	}
	return expanded()[leaf]
}

var expanded = sync.OnceValue(func() map[Leaf]*Expr {
	b := builder{}
	x, y := formula{b, b.arg(dtype.Float32, 0)}, formula{b, b.arg(dtype.Float32, 1)}
	return map[Leaf]*Expr{
		Exp: exp(x).e, Expm1: expm1(x).e, Log: log(x).e, Log1p: log1p(x).e, Pow: pow(x, y).e,
		Tanh: tanh(x).e, Erf: erf(x).e, Sin: sin(x).e, Cos: cos(x).e, Atan2: atan2(x, y).e,
	}
})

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
