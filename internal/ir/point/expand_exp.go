package point

import "math"

// The layout of a float32.
const (
	fractionBits = 23
	fractionMask = 1<<fractionBits - 1
	exponentBias = 127
)

// log 2 as the sum of two float32s.
const (
	ln2High = float64(float32(math.Ln2))
	ln2Low  = math.Ln2 - ln2High
)

// expLimit is well past where exp is 0 or infinite, so that a masked score in a softmax does not
// pay for a subnormal on its way to 0.
const expLimit = 128

// nearest returns the integer n that is nearest to x*scale: as a float, and as n + bias in the low
// bits of an integer. Floats around 1.5 * 2^23 are one apart, so adding that does the rounding.
func nearest(x formula, scale, bias float64) (n, biased formula) {
	shifter := 3<<(fractionBits-1) + bias
	shifted := x.fma(scale, shifter)
	return shifted.sub(shifter), shifted.bits()
}

func powerOfTwo(biased formula) formula { return biased.shl(fractionBits).fromBits() }

// exp is within 2 ulp. It splits off a power of 4, whose root is a normal float even where the
// result overflows or is subnormal: that saves more instructions than the longer series costs.
func exp(x formula) formula {
	x = x.clamp(-expLimit, expLimit)
	n, biased := nearest(x, math.Log2E/2, exponentBias)
	r := n.fma(-2*ln2Low, n.fma(-2*ln2High, x))
	root := powerOfTwo(biased)
	return r.polynomial(expSeries).mul(root).mul(root)
}

// expm1 is within 2 ulp. It works at half scale, since 2^n overflows before the result does.
func expm1(x formula) formula {
	clamped := x.clamp(-20, 89) // beyond which it rounds to -1, or overflows
	n, biased := nearest(clamped, math.Log2E, exponentBias-1)
	r := n.fma(-ln2Low, n.fma(-ln2High, clamped))
	scale := powerOfTwo(biased)
	half := r.polynomial(expm1Series).fma(r.mul(r), r).fma(scale, scale.sub(0.5))
	return half.add(half).unless(x.abs().lt(0x1p-25), x)
}

// factor writes a positive normal x as 2^n (1 + f), with 1 + f between √½ and √2.
func factor(x formula) (n, f formula) {
	low := x.constant(math.Sqrt2 / 2).bits()
	above := x.bits().sub(low)
	return above.shr(fractionBits).float(), above.and(fractionMask).add(low).fromBits().sub(1)
}

// factorAny is like factor, but takes subnormals too.
func factorAny(x formula) (n, f formula) {
	subnormal := x.lt(0x1p-126)
	n, f = factor(x.unless(subnormal, x.mul(1<<fractionBits)))
	return n.unless(subnormal, n.sub(fractionBits)), f
}

// withLogSpecials corrects y, a logarithm of x, where x is not positive and finite.
func withLogSpecials(y, x formula) formula {
	return x.unless(x.lt(inf), y).unless(x.eq(0), -inf).unless(x.lt(0), math.NaN())
}

// log is within 1.5 ulp.
func log(x formula) formula {
	n, f := factorAny(x)
	return withLogSpecials(n.fma(ln2High, f.polynomial(log1pSeries).fma(f.mul(f), f)), x)
}

// log1p is within 2 ulp. What rounding takes from 1 + x comes back through the slope of log.
func log1p(x formula) formula {
	sum := x.add(1)
	lost := x.sub(sum.sub(1)).div(sum)
	n, f := factor(sum)
	y := n.fma(ln2High, f.polynomial(log1pSeries).fma(f.mul(f), lost).add(f))
	return withLogSpecials(y, sum).unless(sum.eq(1), x)
}

// pow is within 3 ulp, and within 1 for results between 2^-24 and 2^24.
func pow(x, y formula) formula {
	base := x.abs()
	high, low := wideLog(base)
	high = withLogSpecials(high, base)
	z := y.mul(high)
	zLow := z.constant(0).unless(z.abs().lt(expLimit), y.fma(low, y.fma(high, z.neg())))
	power := wideExp(z.unless(y.eq(0).or(base.eq(1)), 0).clamp(-expLimit, expLimit), zLow)

	whole, half := y.apply(Trunc), y.mul(0.5)
	odd := whole.eq(y).and(half.apply(Trunc).ne(half))
	complex := whole.ne(y).and(x.lt(0)).and(x.gt(-inf))
	return power.unless(odd, power.flip(x.bits())).unless(complex, math.NaN())
}

// orderedSum returns a + b and its rounding error, if a is 0 or no smaller than b.
func orderedSum(a, b formula) (sum, lost formula) {
	sum = a.add(b)
	return sum, a.sub(sum).add(b)
}

// wideLog returns log x to about 30 bits, since pow multiplies its error by up to 100. It takes
// log(1 + f) as 2 atanh(s/2) with s = f / (1 + f/2), whose first term is 99% of it.
func wideLog(x formula) (high, low formula) {
	n, f := factorAny(x)
	inverse := f.constant(1).div(f.fma(0.5, 1))
	s := f.mul(inverse)
	sLow := s.mul(-0.5).fma(f, f.sub(s)).mul(inverse)
	square := s.mul(s)
	tail := square.polynomial(atanhSeries).fma(square.mul(s), sLow.fma(square.mul(0.25), sLow))

	const ln2Short = 0x1.62e4p-1 // has so few bits that its product with n is exact
	head, lost := orderedSum(n.mul(ln2Short), s)
	return orderedSum(head, n.fma(math.Ln2-ln2Short, lost).add(tail))
}

// wideExp returns exp(high + low). It rounds late, so that a power such as 10^3 comes out exact.
func wideExp(high, low formula) formula {
	n, biased := nearest(high, math.Log2E, 2*exponentBias)
	r, rLow := n.fma(-ln2High, high), n.fma(-ln2Low, low)
	head, lost := orderedSum(r.constant(1), r)
	tail := r.polynomial(expm1Series).fma(r.mul(r), lost)
	y := head.add(rLow.fma(head.add(tail), tail))
	half := biased.shr(1)
	return y.mul(powerOfTwo(half)).mul(powerOfTwo(biased.sub(half)))
}
