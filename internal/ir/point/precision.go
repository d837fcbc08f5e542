package point

import (
	"math"

	"github.com/smelt/smelt/internal/support/dtype"
)

// A precision is what the expansions must know of a float type: its layout, and its coefficients.
type precision struct {
	float, signed, unsigned dtype.Type
	fractionBits, bias      int

	// expLimit is well past where exp is 0 or infinite, so that a masked score in a softmax does not
	// pay for a subnormal on its way to 0.
	expLimit float64
	// Beyond these, expm1 rounds to -1 or overflows.
	expm1Low, expm1High float64

	ln2High, ln2Low   float64 // log 2 as a sum
	ln2Short, ln2Rest float64 // likewise; the first has so few bits that its product with an exponent is exact
	quarterTurn       [3]float64

	expm1, atanh, sin, cos, atan []float64
}

// Go's constants are exact enough to give each part of a number from those before it.
const (
	ln2High32, ln2Short32 = 0x1.62e43p-1, 0x1.62e4p-1
	ln2High64, ln2Short64 = 0x1.62e42fefa39efp-1, 0x1.62e42feep-1

	turnFirst32, turnSecond32 = 0x1.921fb6p0, -0x1.777a5cp-25
	turnFirst64, turnSecond64 = 0x1.921fb54442d18p0, 0x1.1a62633145c07p-54
)

var single = &precision{
	float: dtype.Float32, signed: dtype.Int32, unsigned: dtype.Uint32, fractionBits: 23, bias: 127,
	expLimit: 128, expm1Low: -20, expm1High: 89,
	ln2High: ln2High32, ln2Low: math.Ln2 - ln2High32, ln2Short: ln2Short32, ln2Rest: math.Ln2 - ln2Short32,
	quarterTurn: [3]float64{turnFirst32, turnSecond32, math.Pi/2 - turnFirst32 - turnSecond32},
	expm1:       expm1Series, atanh: atanhSeries, sin: sinSeries, cos: cosSeries, atan: atanSeries,
}

var double = &precision{
	float: dtype.Float64, signed: dtype.Int64, unsigned: dtype.Uint64, fractionBits: 52, bias: 1023,
	expLimit: 1024, expm1Low: -40, expm1High: 710,
	ln2High: ln2High64, ln2Low: math.Ln2 - ln2High64, ln2Short: ln2Short64, ln2Rest: math.Ln2 - ln2Short64,
	quarterTurn: [3]float64{turnFirst64, turnSecond64, math.Pi/2 - turnFirst64 - turnSecond64},
	expm1:       expm1Series64, atanh: atanhSeries64, sin: sinSeries64, cos: cosSeries64, atan: atanSeries64,
}

// precision goes by the width of x, which may be a float or its bits.
func (x formula) precision() *precision {
	if x.e.Type.Size() == 8 {
		return double
	}
	return single
}

// shifter is 1.5 times the power of two from which floats are one apart. Adding it to a smaller
// number rounds that, and leaves it as an integer in the low bits of the sum.
func (p *precision) shifter() float64 { return math.Ldexp(1.5, p.fractionBits) }
