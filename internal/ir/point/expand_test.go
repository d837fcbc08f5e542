package point

import (
	"flag"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
)

var stride = flag.Int("stride", 16411, "test every nth float32; 1 tests all, and takes hours")

// The bounds are those that the comments on the expansions state.
var unaryFunctions = []struct {
	leaf  Leaf
	exact func(float64) float64
	ulps  float64
}{
	{Exp, math.Exp, 2},
	{Expm1, math.Expm1, 2},
	{Log, math.Log, 1.5},
	{Log1p, math.Log1p, 2},
	{Tanh, math.Tanh, 6},
	{Erf, math.Erf, 6},
	{Sin, math.Sin, 3},
	{Cos, math.Cos, 3},
}

// landmarks are where some function changes its form, with their neighbours, in both signs.
func landmarks() []float32 {
	xs := []float32{float32(math.NaN())}
	for _, x := range []float32{
		0, 0x1p-149, 0x1p-126, 0x1p-25, 0x1p-24, 0.5, math.Sqrt2 / 2, 1, math.Sqrt2, 2, 3, 1 << 23, 1 << 24, 1<<24 - 1,
		20, 87.33655, 88.72284, 89, 103.97208, float32(single.expLimit), tanhLimit, erfLimit, math.Pi / 4, math.Pi / 2, math.Pi,
		modestAngle, 1e30, math.MaxFloat32,
	} {
		for _, x := range []float32{math.Nextafter32(x, 0), x, math.Nextafter32(x, float32(inf))} {
			xs = append(xs, x, -x)
		}
	}
	return xs
}

func bytesOf[T any](xs []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&xs[0])), len(xs)*int(unsafe.Sizeof(xs[0])))
}

func evalExpansion(leaf Leaf, x, y []float32) []float32 {
	got := make([]float32, len(x))
	Eval(Expand(leaf, dtype.Float32), bytesOf(got), [][]byte{bytesOf(x), bytesOf(y)})
	return got
}

// ulpsOff measures got against the exact value. A wrong sign or special value is infinitely far.
func ulpsOff(got float32, exact float64) float64 {
	g := float64(got)
	switch {
	case math.IsNaN(g) && math.IsNaN(exact):
		return 0
	case math.IsNaN(g), math.IsNaN(exact), math.Signbit(g) != math.Signbit(exact), exact == 0 && g != 0:
		return inf
	case math.IsInf(float64(float32(exact)), 0) && got == float32(exact):
		return 0
	case math.IsInf(exact, 0):
		return inf
	case math.IsInf(g, 0):
		g = math.Copysign(0x1p128, g)
	}
	_, exponent := math.Frexp(exact)
	return math.Abs(g-exact) / math.Ldexp(1, max(exponent-24, -149))
}

// worstCase keeps the largest error that it is shown.
type worstCase struct {
	ulps      float64
	x, y, got float32
}

func (w *worstCase) measure(leaf Leaf, x, y []float32, exact func(x, y float64) float64) {
	for i, got := range evalExpansion(leaf, x, y) {
		if off := ulpsOff(got, exact(float64(x[i]), float64(y[i]))); off > w.ulps {
			*w = worstCase{off, x[i], y[i], got}
		}
	}
}

func (w *worstCase) hold(t *testing.T, bound float64) {
	t.Helper()
	t.Logf("at worst %.3f ulp: (%g, %g) gives %g", w.ulps, w.x, w.y, w.got)
	if w.ulps > bound {
		t.Errorf("the bound is %g ulp", bound)
	}
}

func TestUnaryExpansionsKeepTheirBounds(t *testing.T) {
	for _, f := range unaryFunctions {
		t.Run(f.leaf.String(), func(t *testing.T) {
			var worst worstCase
			xs := landmarks()
			for bits := int64(0); bits < 1<<32; {
				for ; bits < 1<<32 && len(xs) < 1<<16; bits += int64(*stride) {
					xs = append(xs, math.Float32frombits(uint32(bits)))
				}
				worst.measure(f.leaf, xs, xs, func(x, _ float64) float64 { return f.exact(x) })
				xs = xs[:0]
			}
			worst.hold(t, f.ulps)
		})
	}
}

// GELU multiplies x by 1 + erf(x), so anything but exactly -1 would grow with x.
func TestSaturatingExpansionsEndAtOne(t *testing.T) {
	for leaf, limit := range map[Leaf]float32{Tanh: tanhLimit, Erf: erfLimit} {
		xs := []float32{limit, 1e30, float32(inf)}
		for x := limit * 0.9; x < limit; x = math.Nextafter32(x, limit) {
			xs = append(xs, x)
		}
		for i, got := range evalExpansion(leaf, xs, xs) {
			if got > 1 || xs[i] >= limit && got != 1 {
				t.Fatalf("%s(%g) = %g", leaf, xs[i], got)
			}
		}
	}
}

// nearQuarterTurns returns, for each binade, floats that lie very near a multiple of π/2, with the
// distance in radians. They come from the continued fraction of the binade's spacing over π/2.
func nearQuarterTurns() map[float32]float64 {
	pi, _ := new(big.Rat).SetString("3.14159265358979323846264338327950288419716939937510582097494459230781640628620899")
	near := map[float32]float64{}
	for exponent := -23; exponent <= 104; exponent++ {
		spacing := math.Ldexp(1, exponent)
		ratio := new(big.Rat).SetFloat64(2 * spacing)
		ratio.Quo(ratio, pi)
		a, b := new(big.Int).Set(ratio.Denom()), new(big.Int).Mod(ratio.Num(), ratio.Denom())
		for before, m := 0.0, 1.0; m < 1<<24; {
			if off, _ := new(big.Rat).SetFrac(b, ratio.Denom()).Float64(); off < 1e-3 {
				near[float32(m*spacing)] = off * math.Pi / 2
			}
			term, rest := new(big.Int).QuoRem(a, b, new(big.Int))
			times, _ := term.Float64()
			a, b, before, m = b, rest, m, times*m+before
		}
	}
	return near
}

func TestAnglesNearQuarterTurns(t *testing.T) {
	var worst worstCase
	for x, distance := range nearQuarterTurns() {
		xs := []float32{x}
		s, c := evalExpansion(Sin, xs, xs)[0], evalExpansion(Cos, xs, xs)[0]
		got := min(max(s, -s), max(c, -c))
		if off := ulpsOff(got, math.Sin(distance)); off > worst.ulps {
			worst = worstCase{off, x, x, got}
		}
	}
	worst.hold(t, 3)
}

// pairs returns all pairs of landmarks, and then random ones.
func pairs(draw func(r *rand.Rand) (x, y float64)) (xs, ys []float32) {
	for _, x := range landmarks() {
		for _, y := range landmarks() {
			xs, ys = append(xs, x), append(ys, y)
		}
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range max(1<<30 / *stride, 1<<16) {
		x, y := draw(r)
		xs, ys = append(xs, float32(x)), append(ys, float32(y))
	}
	return xs, ys
}

func anyFloat(r *rand.Rand) float64 { return float64(math.Float32frombits(r.Uint32())) }

func TestAtan2KeepsItsBound(t *testing.T) {
	var worst worstCase
	ys, xs := pairs(func(r *rand.Rand) (y, x float64) {
		x = anyFloat(r)
		return []float64{anyFloat(r), x * r.NormFloat64()}[r.IntN(2)], x
	})
	worst.measure(Atan2, ys, xs, math.Atan2)
	worst.hold(t, 2.5)
}

func TestPowKeepsItsBounds(t *testing.T) {
	for binades, bound := range map[float64]float64{24: 1, 155: 3} {
		var worst worstCase
		xs, ys := pairs(func(r *rand.Rand) (x, y float64) {
			x = []float64{anyFloat(r), 2 * r.Float64(), -2 * r.Float64()}[r.IntN(3)]
			y = (2*r.Float64() - 1) * binades / math.Log2(math.Abs(x))
			if x < 0 {
				y = math.Trunc(y)
			}
			return x, y
		})
		if first := len(landmarks()) * len(landmarks()); bound == 1 {
			xs, ys = xs[first:], ys[first:]
		}
		worst.measure(Pow, xs, ys, math.Pow)
		worst.hold(t, bound)
	}
}

func TestSmallWholePowersAreExact(t *testing.T) {
	var xs, ys, want []float32
	for x := float32(2); x <= 4096; x++ {
		for y, power := float32(1), x; power <= 1<<24; y, power = y+1, power*x {
			xs, ys, want = append(xs, x), append(ys, y), append(want, power)
		}
	}
	for i, got := range evalExpansion(Pow, xs, ys) {
		if got != want[i] {
			t.Errorf("pow(%g, %g) = %g, want %g", xs[i], ys[i], got, want[i])
		}
	}
}

func TestExpansionsAreShortAndSimple(t *testing.T) {
	budgets := map[Leaf]int{Exp: 16, Tanh: 13, Erf: 15}
	for leaf := Exp; leaf <= Pow; leaf++ {
		seen, count := map[*Expr]bool{}, 0
		var visit func(e *Expr)
		visit = func(e *Expr) {
			if seen[e] {
				return
			}
			seen[e] = true
			if e.Leaf.IsFunction() || e.Type != dtype.Bool && e.Type.Size() != 4 {
				t.Errorf("%s uses %s on %s", leaf, e.Leaf, e.Type)
			}
			if len(e.Args) > 0 && e.Leaf != Bitcast {
				count++
			}
			for _, arg := range e.Args {
				visit(arg)
			}
		}
		visit(Expand(leaf, dtype.Float32))
		t.Logf("%s takes %d operations", leaf, count)
		if budget, ok := budgets[leaf]; ok && count > budget {
			t.Errorf("the budget is %d", budget)
		}
	}
	if Expand(Exp, dtype.Float16) != nil || Expand(Pow, dtype.Int32) != nil || Expand(Add, dtype.Float32) != nil {
		t.Error("only functions on float32 and float64 should expand")
	}
}
