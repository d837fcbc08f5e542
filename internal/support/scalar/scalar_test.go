package scalar

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestFMA32RoundsOnce(t *testing.T) {
	exact := func(x float32) *big.Float { return big.NewFloat(float64(x)).SetPrec(600) }
	r := rand.New(rand.NewPCG(1, 2))
	for range 50000 {
		// Products of 13-bit numbers are often ties, which only a far smaller addend breaks.
		a, b := float32(1<<12+r.IntN(1<<12)), float32(math.Ldexp(float64(1<<12+r.IntN(1<<12)), r.IntN(200)-160))
		c := float32(math.Ldexp(r.NormFloat64(), r.IntN(200)-149))
		sum := exact(a)
		want, _ := sum.Add(sum.Mul(sum, exact(b)), exact(c)).Float32()
		if got := FMA32(a, b, c); got != want {
			t.Fatalf("FMA32(%x, %x, %x) = %x, want %x", a, b, c, got, want)
		}
	}
}

func TestFMA32Specials(t *testing.T) {
	inf := float32(math.Inf(1))
	if got := FMA32(math.MaxFloat32, 2, -math.MaxFloat32); got != math.MaxFloat32 {
		t.Errorf("the product overflowed on the way to %g", got)
	}
	if FMA32(inf, 1, 1) != inf || FMA32(1, 1, -inf) != -inf || !math.IsNaN(float64(FMA32(inf, 0, 1))) {
		t.Error("an infinity is lost")
	}
}

func TestEndsOfFloat64(t *testing.T) {
	for _, c := range []struct{ got, want float64 }{
		{Exp(709.75), 1.7398368732641605e+308},
		{Log(0x1p-1074), -1074 * math.Ln2},
		{PowFloat(0x1p-1072, 0.25), 0x1p-268},
		{Atan2(-0x1p-1074, -0x1p100), -math.Pi},
	} {
		if !(math.Abs(c.got/c.want-1) < 1e-13) {
			t.Errorf("got %g, want %g", c.got, c.want)
		}
	}
	if !math.IsInf(Exp(709.79), 1) {
		t.Error("exp does not overflow")
	}
}
