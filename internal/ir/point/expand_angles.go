package point

import (
	"math"

	"github.com/smelt/smelt/internal/support/dtype"
)

// An angle is reduced to a fraction of a turn in fixed point, where whole turns wrap away.
// These are for the 32 bits of a float32.
const (
	quarterTurn = 1 << 30
	turnUnit    = 2 * math.Pi / (1 << 32)
)

// Up to here an angle takes the short way. Vector code goes the long one only if some lane must.
const modestAngle, modestAngleDouble = 0x1p17, 0x1p40

// sin is within 3 ulp for every finite x.
func sin(x formula) formula { return turnedSine(x.abs(), 0).flip(x.bits()) }

// cos is within 3 ulp for every finite x.
func cos(x formula) formula { return turnedSine(x.abs(), 1) }

// turnedSine returns the sine of x >= 0 plus some quarter turns.
func turnedSine(x formula, more int64) formula {
	by := func(reduce func(formula) (quarters, r formula)) formula {
		quarters, r := reduce(x)
		if more != 0 {
			quarters = quarters.add(more << (x.e.Type.Bits() - 2))
		}
		return sineOf(quarters, r)
	}
	if x.precision() == double {
		return by(reduceModestAngle).unless(x.gt(modestAngleDouble), by(reduceAngleDouble))
	}
	return by(reduceModestAngle).unless(x.gt(modestAngle), by(reduceAngle))
}

// reduceModestAngle is reduceAngle by the method of Cody and Waite: it takes away a multiple of
// π/2 in three parts, the first of them exactly.
func reduceModestAngle(x formula) (quarters, r formula) {
	p := x.precision()
	shifted := x.fma(2/math.Pi, p.shifter())
	r = x
	for _, part := range p.quarterTurn {
		r = shifted.sub(p.shifter()).fma(-part, r)
	}
	return shifted.bits().shl(x.e.Type.Bits() - 2), r
}

// sineOf returns the sine of r plus the quarter turns in the top two bits of quarters.
func sineOf(quarters, r formula) formula {
	p := r.precision()
	return r.oddSeries(p.sin).unless(quarters.shl(1).lt(0), r.mul(r).polynomial(p.cos)).flip(quarters)
}

// reduceAngle splits x >= 1 into quarter turns and a rest of at most 1, by the method of Payne and
// Hanek: x is an integer m times a power of two, and only the fraction of a turn that this power
// makes need be multiplied by m. No float32 comes closer to a quarter turn than 2^-32 turns, so 80
// bits of that fraction are enough.
func reduceAngle(x formula) (quarters, r formula) {
	w := turnWindow(x.bitcast(dtype.Uint32).shr(single.fractionBits).sub(single.bias))
	m := x.bits().and(1<<single.fractionBits - 1).or(1 << single.fractionBits)
	middle := w[1].shr(8).bits().float().mul(0x1p-24)
	low := w[1].shl(16).or(w[2].shr(16)).and(1<<24 - 1).bits().float().mul(0x1p-48)

	// Floats from 2^24 are two apart, so this parts m*middle into an even integer and an exact rest.
	shifted := m.float().fma(middle, 0x1p24)
	rest := m.float().fma(low, m.float().fma(middle, shifted.constant(0x1p24).sub(shifted)))
	turn := m.mul(w[0].bits()).add(shifted.bits().sub(shifted.constant(0x1p24).bits()).shl(1))

	r = turn.shl(2).shr(2).float().fma(turnUnit, rest.fma(turnUnit, x.sub(x))) // x - x is NaN unless x is finite
	return turn.add(quarterTurn / 2), r
}

// turnWindow returns three words of turnBits from a bit below 128. It shifts by selecting, since
// the leaves have no table lookup.
func turnWindow(start formula) []formula {
	var words []formula
	for _, word := range turnBits {
		words = append(words, start.constant(word))
	}
	for _, step := range []int{2, 1} {
		skip := start.and(32 * step).eq(32 * step)
		for i := range words[step:] {
			words[i] = words[i].unless(skip, words[i+step])
		}
	}
	left := start.and(31)
	right := start.constant(32).sub(left)
	for i := range 3 {
		words[i] = words[i].shl(left).or(words[i+1].shr(right))
	}
	return words[:3]
}

// atan2 is within 2.5 ulp.
func atan2(y, x formula) formula {
	rise, run := y.abs(), x.abs()
	steep := run.lt(rise)
	slope := rise.unless(steep, run).div(run.unless(steep, rise))
	// These are 0/0 and inf/inf.
	slope = slope.unless(rise.eq(run), slope.constant(1).unless(run.eq(0), 0))
	angle := slope.oddSeries(x.precision().atan)
	angle = angle.unless(steep, angle.constant(math.Pi/2).sub(angle))
	angle = angle.unless(x.bits().lt(0), angle.constant(math.Pi).sub(angle))
	return angle.flip(y.bits())
}
