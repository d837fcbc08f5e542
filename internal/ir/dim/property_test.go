package dim

import (
	"flag"
	"math"
	"math/big"
	"testing"

	"github.com/smelt/smelt/internal/ir/lex"
	"pgregory.net/rapid"
)

// These are defaults, which the command line overrides.
func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "3000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// A world gives each symbol a value, and draws expressions along with their exact values.
type world struct {
	*rapid.T
	values  map[Expr]int64
	symbols []Expr
	huge    bool // whether numbers near the limits of int64 are drawn too
}

func inWorlds(t *testing.T, property func(w world)) {
	rapid.Check(t, func(t *rapid.T) {
		w := world{t, map[Expr]int64{}, []Expr{Size("a"), Size("min"), Size("x y"), Int("k")}, rapid.Bool().Draw(t, "huge")}
		for _, s := range w.symbols {
			lo, hi := s.Bounds()
			w.values[s] = min(max(w.number(), lo), hi)
		}
		property(w)
	})
}

func (w world) number() int64 {
	if w.huge && rapid.IntRange(0, 3).Draw(w.T, "kind") == 3 {
		return rapid.SampledFrom([]int64{
			math.MaxInt64, math.MaxInt64 - 1, math.MinInt64, math.MinInt64 + 1, MaxSize, -MaxSize, 1 << 62, math.MaxInt32,
		}).Draw(w.T, "n")
	}
	return rapid.Int64Range(-6, 12).Draw(w.T, "n")
}

func floorDiv(a, b *big.Int) *big.Int {
	q := new(big.Rat).SetFrac(a, b)
	return new(big.Int).Div(q.Num(), q.Denom())
}

// draw returns an expression and the value of the operations that made it. They keep to their
// contracts, and each has a result that fits in 64 bits.
func (w world) draw(depth int) (Expr, int64) {
	kind := rapid.IntRange(0, 2+10*min(depth, 1)).Draw(w.T, "op")
	if depth == 0 || kind > 10 {
		if kind%3 == 0 {
			n := w.number()
			return Const(n), n
		}
		s := rapid.SampledFrom(w.symbols).Draw(w.T, "symbol")
		return s, w.values[s]
	}
	e, a := w.draw(depth - 1)
	f, b := w.draw(rapid.IntRange(0, depth-1).Draw(w.T, "depth"))
	x, y, z := big.NewInt(a), big.NewInt(b), new(big.Int)
	var result Expr
	switch {
	case kind == 0:
		result, z = e.Sub(f), z.Sub(x, y)
	case kind == 1:
		result, z = e.Mul(f), z.Mul(x, y)
	case kind == 2 && b != 0:
		result, z = e.Div(f), floorDiv(x, y)
	case kind == 3 && b != 0:
		result, z = e.Mod(f), z.Sub(x, z.Mul(floorDiv(x, y), y))
	case kind == 4 && b > 0:
		result, z = e.CeilDiv(f), z.Neg(floorDiv(z.Neg(x), y))
	case kind == 5:
		return Min(e, f), min(a, b)
	case kind == 6:
		return Max(e, f), max(a, b)
	case kind == 7 && a == 1:
		return Broadcast(e, f), b
	case kind == 7 && (b == 1 || a == b):
		return Broadcast(e, f), a
	case kind == 8:
		return NonZero(e), int64(x.Sign() * x.Sign())
	default:
		result, z = e.Add(f), z.Add(x, y)
	}
	if !z.IsInt64() {
		return e, a
	}
	return result, z.Int64()
}

// expect checks the value of e. The normal form reorders sums, so huge numbers may overflow instead.
func (w world) expect(e Expr, want int64) {
	if got, err := e.Eval(w.values); err == nil && got != want || err != nil && !w.huge {
		w.Fatalf("%v at %v is %d (%v), want %d", e, w.values, got, err, want)
	}
}

func TestAlgebraAgreesWithArithmetic(t *testing.T) {
	inWorlds(t, func(w world) { w.expect(w.draw(4)) })
}

func TestRingLawsHoldAsEquality(t *testing.T) {
	inWorlds(t, func(w world) {
		w.huge = false
		a, _ := w.draw(2)
		b, _ := w.draw(2)
		c, _ := w.draw(2)
		if a.Add(b).Sub(a) != b || a.Mul(b).Mul(c) != c.Mul(b).Mul(a) || a.Add(b).Mul(c) != a.Mul(c).Add(b.Mul(c)) {
			w.Fatalf("a law fails for %v, %v and %v", a, b, c)
		}
		if q, ok := a.Mul(b).DivExactly(b); b != (Expr{}) && (!ok || q != a) {
			w.Fatalf("%v times and over %v is %v, %v", a, b, q, ok)
		}
	})
}

func TestBoundsAndAtMostAreSound(t *testing.T) {
	inWorlds(t, func(w world) {
		e, a := w.draw(3)
		f, b := w.draw(3)
		if lo, hi := e.Bounds(); a < lo || a > hi {
			w.Fatalf("%v is %d at %v, outside %d to %d", e, a, w.values, lo, hi)
		}
		if e.AtMost(f) && a > b || e.NonNegative() && a < 0 {
			w.Fatalf("%v is %d and %v is %d at %v", e, a, f, b, w.values)
		}
	})
}

func TestSubstituteKeepsTheValue(t *testing.T) {
	inWorlds(t, func(w world) {
		e, want := w.draw(3)
		s := rapid.SampledFrom(w.symbols).Draw(w.T, "symbol")
		if e = e.Substitute(map[Expr]Expr{s: Const(w.values[s])}); e.Uses(s) {
			w.Fatalf("%v still uses %v", e, s)
		}
		w.expect(e, want)
	})
}

func TestLinearRebuildsTheExpression(t *testing.T) {
	inWorlds(t, func(w world) {
		e, _ := w.draw(3)
		if stride, base, ok := e.Linear(w.symbols[0]); ok && stride.Mul(w.symbols[0]).Add(base) != e {
			w.Fatalf("%v has the stride %v and the base %v", e, stride, base)
		}
	})
}

func TestTextRoundTrips(t *testing.T) {
	inWorlds(t, func(w world) {
		e, _ := w.draw(4)
		s := lex.New(e.String())
		if back := Parse(s); back != e || s.Err() != nil || !s.Done() {
			w.Fatalf("%v reads back as %v (%v)", e, back, s.Err())
		}
	})
}
