package dtype

import "math"

// A format describes a float narrower than float32: a sign, an exponent and a fraction, with
// subnormals. Codes are given without the sign. Those above largest are not finite.
type format struct {
	sign     uint64 // the sign bit
	fraction int    // the number of bits after the binary point
	bias     int
	largest  uint64 // the code of the largest finite value
	overflow uint64 // the code for anything larger: an infinity, unless it is nan or largest
	nan      uint64 // the code for NaN; where that is the sign bit there is no -0
}

var formats = [count]format{
	Float16:        {0x8000, 10, 15, 0x7bff, 0x7c00, 0x7e00},
	BFloat16:       {0x8000, 7, 127, 0x7f7f, 0x7f80, 0x7fc0},
	Float8E5M2:     {0x80, 2, 15, 0x7b, 0x7c, 0x7e},
	Float8E4M3FN:   {0x80, 3, 7, 0x7e, 0x7f, 0x7f},
	Float8E5M2FNUZ: {0x80, 2, 16, 0x7f, 0x80, 0x80},
	Float8E4M3FNUZ: {0x80, 3, 8, 0x7f, 0x80, 0x80},
	// It has no NaN, which becomes -0 as it does in ONNX's own tests.
	Float4E2M1: {0x8, 1, 1, 0x7, 0x7, 0x8},
	// A bare exponent: no sign, no zero and no subnormals.
	Float8E8M0: {0, 0, 127, 0xfe, 0xff, 0xff},
}

// The layout of a float64.
const (
	wideFraction = 52
	wideBias     = 1023
)

func (f *format) hasNaN() bool          { return f.overflow != f.largest }
func (f *format) hasInfinity() bool     { return f.hasNaN() && f.overflow != f.nan }
func (f *format) hasNegativeZero() bool { return !f.hasNaN() || f.nan != f.sign }
func (f *format) isBareExponent() bool  { return f.sign == 0 }

// Layout describes a float narrower than float32, for a back end that converts it.
type Layout struct {
	Sign, Largest, Overflow, NaN uint64 // codes, as in a format
	Fraction, Bias               int

	HasNaN, HasInfinity, HasNegativeZero bool
}

// Layout returns that of t, which is a float of at most 16 bits.
func (t Type) Layout() Layout {
	f := &formats[t]
	return Layout{f.sign, f.largest, f.overflow, f.nan, f.fraction, f.bias, f.hasNaN(), f.hasInfinity(), f.hasNegativeZero()}
}

func (f *format) decode(bits uint64) float64 {
	code := bits &^ f.sign
	var x float64
	switch {
	case code == f.overflow && f.hasInfinity():
		x = math.Inf(1)
	case code > f.largest, bits == f.nan && f.hasNaN():
		return math.NaN()
	case f.isBareExponent():
		x = powerOfTwo(int(code) - f.bias)
	default:
		// Subnormals have the scale of the first binade, and lack its leading one.
		binade := max(code>>f.fraction, 1)
		significand := code - (binade-1)<<f.fraction
		x = float64(int(significand)) * powerOfTwo(int(binade)-f.bias-f.fraction)
	}
	if bits&f.sign != 0 {
		return -x
	}
	return x
}

func (f *format) encode(x float64) uint64 {
	if math.IsNaN(x) || f.isBareExponent() && x <= 0 {
		return f.nan
	}
	code := f.round(math.Abs(x))
	if code > f.largest {
		code = f.overflow
	}
	if math.Signbit(x) && (code != 0 || f.hasNegativeZero()) {
		code |= f.sign
	}
	return code
}

// holds reports whether x is within the format's range, or is a special value that it has.
func (f *format) holds(x float64) bool {
	switch {
	case math.IsNaN(x):
		return f.hasNaN()
	case math.IsInf(x, 0):
		return f.hasInfinity()
	}
	return f.round(math.Abs(x)) <= f.largest && (x > 0 || !f.isBareExponent())
}

// round returns the code nearest to x >= 0, as if the exponent had no upper limit.
func (f *format) round(x float64) uint64 {
	bits := math.Float64bits(x)
	binade := int(bits>>wideFraction) - wideBias + f.bias
	significand := bits&(1<<wideFraction-1) | 1<<wideFraction
	dropped := wideFraction - f.fraction
	if binade < 1 && !f.isBareExponent() {
		dropped, binade = min(dropped+1-binade, 63), 1
	}
	// The leading one, and any carry out of the fraction, add themselves to the exponent.
	// A bare exponent that is too small wraps round, and so is out of range as ONNX wants.
	return uint64(binade-1)<<f.fraction + shiftToEven(significand, dropped)
}

// shiftToEven returns n / 2^by, rounded to the nearest with ties to even.
func shiftToEven(n uint64, by int) uint64 {
	return (n + 1<<(by-1) - 1 + n>>by&1) >> by
}

func powerOfTwo(n int) float64 { return math.Float64frombits(uint64(n+wideBias) << wideFraction) }
