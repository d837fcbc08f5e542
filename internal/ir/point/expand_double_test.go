package point

import (
	"math"
	"math/big"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/scalar"
)

// An exact is a number of 256 bits, or of more if it is made of such. Go's math is too coarse to judge by.
type exact struct{ *big.Float }

func exactOf(x float64) exact        { return exact{big.NewFloat(x).SetPrec(256)} }
func (a exact) plus(b exact) exact   { return exact{new(big.Float).Add(a.Float, b.Float)} }
func (a exact) minus(b exact) exact  { return exact{new(big.Float).Sub(a.Float, b.Float)} }
func (a exact) times(b exact) exact  { return exact{new(big.Float).Mul(a.Float, b.Float)} }
func (a exact) over(b exact) exact   { return exact{new(big.Float).Quo(a.Float, b.Float)} }
func (a exact) by(x float64) exact   { return a.times(exactOf(x)) }
func (a exact) rounded() (x float64) { x, _ = a.Float64(); return x }
func (a exact) bits(prec uint) exact { return exact{new(big.Float).Copy(a.Float).SetPrec(prec)} }
func (a exact) under(n int) exact    { return a.over(exactOf(float64(n))) }
func (a exact) dwarfs(b exact) bool {
	return b.Sign() == 0 || a.MantExp(nil)-b.MantExp(nil) > int(a.Prec())
}
func (a exact) exp() exact { return a.expm1Of(10).plus(exactOf(1)).squared(10) }
func (a exact) expm1Of(halvings int) exact {
	x := a.by(math.Ldexp(1, -halvings))
	return series(x, func(term exact, n int) exact { return term.times(x).under(n + 1) })
}

func (a exact) squared(times int) exact {
	for range times {
		a = a.times(a)
	}
	return a
}

// series adds up terms, each made from the one before and its own number, until they no longer count.
func series(term exact, next func(term exact, n int) exact) exact {
	sum := term
	for n := 1; !sum.dwarfs(term); n++ {
		term = next(term, n)
		sum = sum.plus(term)
	}
	return sum
}

var exactPi = sync.OnceValue(func() exact {
	return series(exactOf(2).bits(1400), func(term exact, n int) exact { return term.by(float64(n)).under(2*n + 1) })
})

func (a exact) expm1() exact {
	if math.Abs(a.rounded()) < 1 {
		return a.expm1Of(0)
	}
	return a.exp().minus(exactOf(1))
}

// log improves an estimate by Newton's method.
func (a exact) log(estimate float64) exact {
	y := exactOf(estimate)
	for range 2 {
		y = y.plus(a.minus(y.exp()).over(y.exp()))
	}
	return y
}

func (a exact) sin() exact {
	turns, _ := a.over(exactPi()).by(0.5).Int(nil)
	x := a.minus(exact{new(big.Float).SetInt(turns)}.times(exactPi()).by(2)).bits(256)
	return series(x, func(term exact, n int) exact { return term.times(x).times(x).under(-2 * n * (2*n + 1)) })
}

func (a exact) cos() exact { return a.plus(exactPi().by(0.5)).sin() }

var doubleFunctions = []struct {
	leaf  Leaf
	ulps  float64
	limit float64 // of the first operand, where the exact function is used
	rough func(x, y float64) float64
	exact func(x, y exact, rough float64) exact
}{
	{Exp, 1, 745, func(x, _ float64) float64 { return scalar.Exp(x) }, func(x, _ exact, _ float64) exact { return x.exp() }},
	{Expm1, 2, 709, func(x, _ float64) float64 { return math.Expm1(x) }, func(x, _ exact, _ float64) exact { return x.expm1() }},
	{Log, 1, inf, func(x, _ float64) float64 { return scalar.Log(x) }, func(x, _ exact, rough float64) exact { return x.log(rough) }},
	{Log1p, 1.5, inf, func(x, _ float64) float64 { return math.Log1p(x) }, func(x, _ exact, rough float64) exact {
		y := exactOf(rough)
		return y.plus(x.minus(y.expm1()).over(y.exp()))
	}},
	{Tanh, 3, 30, func(x, _ float64) float64 { return math.Tanh(x) }, func(x, _ exact, _ float64) exact {
		return x.by(2).expm1().over(x.by(2).exp().plus(exactOf(1)))
	}},
	{Erf, 2, 7, func(x, _ float64) float64 { return math.Erf(x) }, func(x, _ exact, _ float64) exact {
		sum := series(x, func(term exact, n int) exact { return term.times(x).times(x).by(2).under(2*n + 1) })
		return sum.by(2).over(x.times(x).exp()).over(exact{new(big.Float).Sqrt(exactPi().bits(256).Float)})
	}},
	{Sin, 3, inf, func(x, _ float64) float64 { return math.Sin(x) }, func(x, _ exact, _ float64) exact { return x.sin() }},
	{Cos, 3, inf, func(x, _ float64) float64 { return math.Cos(x) }, func(x, _ exact, _ float64) exact { return x.cos() }},
	{Atan2, 2.5, inf, scalar.Atan2, func(y, x exact, rough float64) exact {
		sin, cos := exactOf(rough).sin(), exactOf(rough).cos()
		return exactOf(rough).plus(y.times(cos).minus(x.times(sin)).over(x.times(cos).plus(y.times(sin))))
	}},
	{Pow, 16, inf, scalar.PowFloat, func(x, y exact, rough float64) exact {
		size := math.Abs(x.rounded())
		return exactOf(size).log(scalar.Log(size)).times(y).exp().by(math.Copysign(1, rough))
	}},
}

// doubleOperands returns pairs of special values, and then random ones of all magnitudes.
func doubleOperands(leaf Leaf, limit float64) (xs, ys []float64) {
	specials := []float64{math.NaN()}
	for _, x := range []float64{0, 0x1p-1074, 0x1p-1022, 0x1p-54, 0.5, 1, 2, 3, math.Pi, 709.7, 710, 745, modestAngleDouble, 1 << 53, math.MaxFloat64, inf} {
		specials = append(specials, x, -x)
	}
	for _, x := range specials {
		for _, y := range specials[:1+(leaf.Arity()-1)*(len(specials)-1)] {
			xs, ys = append(xs, x), append(ys, y)
		}
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 1 << 22 / *stride {
		x := []float64{math.Float64frombits(r.Uint64()), r.NormFloat64(), math.Ldexp(r.NormFloat64(), r.IntN(100)-40), min(limit, 2) * r.Float64(), min(limit, 1e3) * (2*r.Float64() - 1)}[r.IntN(5)]
		y := x * r.NormFloat64()
		if leaf == Pow {
			y = (2*r.Float64() - 1) * []float64{24, 1000}[r.IntN(2)] / math.Log2(math.Abs(x))
		}
		xs, ys = append(xs, x), append(ys, y)
	}
	return xs, ys
}

func TestDoubleExpansionsKeepTheirBounds(t *testing.T) {
	for _, f := range doubleFunctions {
		xs, ys := doubleOperands(f.leaf, f.limit)
		results, worst := make([]float64, len(xs)), 0.0
		Eval(Expand(f.leaf, dtype.Float64), bytesOf(results), [][]byte{bytesOf(xs), bytesOf(ys)})
		for i, got := range results {
			x, y, rough := xs[i], ys[i], f.rough(xs[i], ys[i])
			if f.leaf.Arity() == 1 {
				y = 1
			}
			ordinary := func(x float64) bool { return x != 0 && x-x == 0 }
			if !ordinary(x) || !ordinary(y) || !ordinary(rough) || math.Abs(x) > f.limit {
				if math.Float64bits(got) != math.Float64bits(rough) && !(got != got && rough != rough) && !(ordinary(rough) && math.Abs(got/rough-1) < 1e-15) {
					t.Errorf("%v(%g, %g) = %g, want %g", f.leaf, x, y, got, rough)
				}
				continue
			}
			want, off, bound := f.exact(exactOf(x), exactOf(y), rough), inf, f.ulps
			if got-got == 0 {
				off = math.Abs(exactOf(got).minus(want).over(exactOf(math.Ldexp(1, max(want.MantExp(nil)-53, -1074)))).rounded())
			}
			if f.leaf == Pow && math.Abs(math.Log2(math.Abs(rough))) <= 24 {
				bound = 1.5
			}
			if worst = max(worst, off); off > bound {
				t.Errorf("%v(%g, %g) = %g, which is off by %.3g ulp", f.leaf, x, y, got, off)
			}
		}
		t.Logf("%v: at worst %.3f ulp", f.leaf, worst)
	}
}
