package point

import (
	"math"

	"github.com/smelt/smelt/internal/support/dtype"
)

// These are the functions for which float32's shortcuts are too coarse for float64.

// expDouble is within 1 ulp.
func expDouble(x formula) formula {
	x = x.clamp(-double.expLimit, double.expLimit)
	n, biased := nearest(x, math.Log2E, 2*double.bias)
	r := n.fma(-double.ln2Low, n.fma(-double.ln2High, x))
	return scaled(r.polynomial(double.expm1).fma(r.mul(r), r).add(1), biased)
}

// logDouble is within 1 ulp.
func logDouble(x formula) formula {
	high, _ := wideLog(x)
	return withLogSpecials(high, x)
}

// log1pDouble is within 1.5 ulp. It works as log1p does.
func log1pDouble(x formula) formula {
	sum := x.add(1)
	high, low := wideLog(sum)
	return withLogSpecials(high.add(low.add(x.sub(sum.sub(1)).div(sum))), sum).unless(sum.eq(1), x)
}

// tanhDouble is within 3 ulp, and never beyond ±1.
func tanhDouble(x formula) formula {
	grown := expm1(x.abs().apply(Min, 20.0).mul(2))
	return grown.div(grown.add(2)).flip(x.bits())
}

// erfDouble is within 2 ulp, and never beyond ±1.
func erfDouble(x formula) formula {
	size := x.abs().apply(Min, 6.0)
	square := size.mul(size)
	near := square.polynomial(erfSeries64).fma(size, size)
	far := x.constant(1).div(size.add(2)).sub(0.25).polynomial(erfcSeries64).neg().fma(expDouble(square.neg()), 1)
	return far.unless(size.lt(1), near).flip(x.bits())
}

// reduceAngleDouble is reduceAngle for float64. It drops the digits of 2/π whose products with x are
// whole turns, and adds up the products with the next five, less their whole turns, in two floats.
func reduceAngleDouble(x formula) (quarters, r formula) {
	const digitBits, kept = 52, 5
	digits := make([]formula, len(quarterDigits))
	for i, digit := range quarterDigits {
		digits[i] = x.constant(digit)
	}
	for step := 16; step > 0; step /= 2 {
		skip := x.gt(math.Ldexp(1, 54+digitBits*step)) // then x is a multiple of 4, even when scaled
		x = x.unless(skip, x.mul(math.Ldexp(1, -digitBits*step)))
		for i := range min(len(digits)-step, kept+step-1) {
			digits[i] = digits[i].unless(skip, digits[i+step])
		}
	}
	high, low := x.constant(0), x.constant(0)
	for _, digit := range digits[:kept] {
		x = x.mul(math.Ldexp(1, -digitBits))
		product := x.mul(digit)
		for _, term := range []formula{product, x.fma(digit, product.neg())} {
			sum, lost := exactSum(high, term.mul(0.25).apply(Round).fma(-4, term))
			high, low = sum, low.add(lost)
		}
	}
	shifted := high.add(double.shifter())
	rest := high.sub(shifted.sub(double.shifter()))
	return shifted.bitcast(dtype.Int64).shl(62), rest.fma(math.Pi/2, low.fma(math.Pi/2, rest.mul(double.quarterTurn[1])))
}

// exactSum returns a + b and its rounding error, by Knuth's method.
func exactSum(a, b formula) (sum, lost formula) {
	sum = a.add(b)
	part := sum.sub(a)
	return sum, a.sub(sum.sub(part)).add(b.sub(part))
}
