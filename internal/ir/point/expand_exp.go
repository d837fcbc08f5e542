package point

import "math"

// nearest returns the integer n that is nearest to x*scale: as a float, and as n + bias in the low
// bits of an integer.
func nearest(x formula, scale float64, bias int) (n, biased formula) {
	shifter := x.precision().shifter() + float64(bias)
	shifted := x.fma(scale, shifter)
	return shifted.sub(shifter), shifted.bitcast(x.precision().unsigned)
}

func powerOfTwo(biased formula) formula {
	return biased.shl(biased.precision().fractionBits).fromBits()
}

// scaled multiplies y by a power of two whose exponent has twice the bias. It does so in two
// halves, each a normal float even where the result overflows or is subnormal.
func scaled(y, biased formula) formula {
	half := biased.shr(1)
	return y.mul(powerOfTwo(half)).mul(powerOfTwo(biased.sub(half)))
}

// exp is within 2 ulp. It splits off a power of 4, whose root is a normal float even where the
// result overflows or is subnormal: that saves more instructions than the longer series costs.
func exp(x formula) formula {
	x = x.clamp(-single.expLimit, single.expLimit)
	n, biased := nearest(x, math.Log2E/2, single.bias)
	r := n.fma(-2*single.ln2Low, n.fma(-2*single.ln2High, x))
	root := powerOfTwo(biased)
	return r.polynomial(expSeries).mul(root).mul(root)
}

// expm1 is within 2 ulp. It works at half scale, since 2^n overflows before the result does.
func expm1(x formula) formula {
	p := x.precision()
	clamped := x.clamp(p.expm1Low, p.expm1High)
	n, biased := nearest(clamped, math.Log2E, p.bias-1)
	r := n.fma(-p.ln2Low, n.fma(-p.ln2High, clamped))
	scale := powerOfTwo(biased)
	half := r.polynomial(p.expm1).fma(r.mul(r), r).fma(scale, scale.sub(0.5))
	return half.add(half).unless(x.abs().lt(math.Ldexp(0.25, -p.fractionBits)), x)
}

// factor writes a positive normal x as 2^n (1 + f), with 1 + f between √½ and √2.
func factor(x formula) (n, f formula) {
	p, low := x.precision(), x.constant(math.Sqrt2/2).bits()
	above := x.bits().sub(low)
	return above.shr(p.fractionBits).float(), above.and(int64(1)<<p.fractionBits - 1).add(low).fromBits().sub(1)
}

// factorAny is like factor, but takes subnormals too.
func factorAny(x formula) (n, f formula) {
	p := x.precision()
	subnormal := x.lt(math.Ldexp(1, 1-p.bias))
	n, f = factor(x.unless(subnormal, x.mul(math.Ldexp(1, p.fractionBits))))
	return n.unless(subnormal, n.sub(p.fractionBits)), f
}

// withLogSpecials corrects y, a logarithm of x, where x is not positive and finite.
func withLogSpecials(y, x formula) formula {
	return x.unless(x.lt(inf), y).unless(x.eq(0), -inf).unless(x.lt(0), math.NaN())
}

// log is within 1.5 ulp.
func log(x formula) formula {
	n, f := factorAny(x)
	return withLogSpecials(n.fma(single.ln2High, f.polynomial(log1pSeries).fma(f.mul(f), f)), x)
}

// log1p is within 2 ulp. What rounding takes from 1 + x comes back through the slope of log.
func log1p(x formula) formula {
	sum := x.add(1)
	lost := x.sub(sum.sub(1)).div(sum)
	n, f := factor(sum)
	y := n.fma(single.ln2High, f.polynomial(log1pSeries).fma(f.mul(f), lost).add(f))
	return withLogSpecials(y, sum).unless(sum.eq(1), x)
}

// pow is within 3 ulp, and within 1 for results between 2^-24 and 2^24. In float64 it is within
// 16 ulp, and within 1.5 for such results.
func pow(x, y formula) formula {
	base, expLimit := x.abs(), x.precision().expLimit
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

// wideLog returns log x to some 6 bits more than x has, since pow magnifies its error. It takes
// log(1 + f) as 2 atanh(s/2) with s = f / (1 + f/2), whose first term is 99% of it.
func wideLog(x formula) (high, low formula) {
	p := x.precision()
	n, f := factorAny(x)
	inverse := f.constant(1).div(f.fma(0.5, 1))
	s := f.mul(inverse)
	sLow := s.mul(-0.5).fma(f, f.sub(s)).mul(inverse)
	square := s.mul(s)
	tail := square.polynomial(p.atanh).fma(square.mul(s), sLow.fma(square.mul(0.25), sLow))
	head, lost := orderedSum(n.mul(p.ln2Short), s)
	return orderedSum(head, n.fma(p.ln2Rest, lost).add(tail))
}

// wideExp returns exp(high + low). It rounds late, so that a power such as 10^3 comes out exact.
func wideExp(high, low formula) formula {
	p := high.precision()
	n, biased := nearest(high, math.Log2E, 2*p.bias)
	r, rLow := n.fma(-p.ln2High, high), n.fma(-p.ln2Low, low)
	head, lost := orderedSum(r.constant(1), r)
	tail := r.polynomial(p.expm1).fma(r.mul(r), lost)
	return scaled(head.add(rLow.fma(head.add(tail), tail)), biased)
}
