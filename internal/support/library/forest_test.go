package library

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// completeForest returns the operands for trees of one depth, with a vote in each leaf.
func completeForest(rng *rand.Rand, rows, features, trees, depth int) []*value.Value {
	var forks []Fork[float32]
	var roots, spans []uint32
	var weights []float32
	place := func(f Fork[float32]) uint32 {
		at, first := uint32(len(forks)), uint32(len(weights))
		if f.Low != f.Low {
			f.Next, weights = at, append(weights, rng.Float32())
		}
		forks, spans = append(forks, f), append(spans, first, uint32(len(weights)))
		return at
	}
	var grow func(depth int) Fork[float32]
	grow = func(depth int) Fork[float32] {
		if depth == 0 {
			return Fork[float32]{Low: float32(math.NaN())}
		}
		outside, inside := grow(depth-1), grow(depth-1)
		next := place(outside)
		place(inside)
		return Fork[float32]{rng.Float32(), 1, uint32(rng.IntN(features)), next}
	}
	for range trees {
		roots = append(roots, place(grow(depth)))
	}
	x := make([]float32, rows*features)
	for i := range x {
		x[i] = rng.Float32()
	}
	return []*value.Value{
		value.Of(x, rows, features), ForkTable(forks), value.Of(roots, trees), value.Of(spans, len(forks), 2),
		value.New(dtype.Uint32, len(weights)), value.Of(weights, len(weights)), value.Of([]int64{1}),
	}
}

// A damaged table may give an error or any numbers, but the call must end and must not panic.
func TestDamagedForests(t *testing.T) {
	rng, refused := rand.New(rand.NewPCG(1, 1)), 0
	for range 5000 {
		args := completeForest(rng, 2, 3, 3, 2)
		for range 1 + rng.IntN(4) {
			words := value.Elems[uint32](args[1+rng.IntN(4)])
			words[rng.IntN(len(words))] = []uint32{rng.Uint32N(24), rng.Uint32(), math.MaxUint32}[rng.IntN(3)]
		}
		for _, f := range []Func{SumForest, MaxForest} {
			if out, err := f(new(Env), args); err != nil {
				refused++
			} else if !slices.Equal(out[0].Shape, []int{2, 1}) {
				t.Fatalf("got shape %v", out[0].Shape)
			}
		}
	}
	if refused == 0 {
		t.Error("no forest was refused")
	}
}

func TestClassicalFunctionsTakeAnyOperands(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	words, keys := value.New(dtype.String, 2), value.Of([]int64{3, 3}, 2)
	pool := append(completeForest(rng, 2, 3, 2, 1), words, keys, value.New(dtype.String), value.Of([]int64{math.MaxInt64}),
		value.New(dtype.Float32, math.MaxInt32, 0), value.New(dtype.Float32, 0, math.MaxInt32), value.New(dtype.Float64, 2, 3),
		value.New(dtype.Uint32, 0, 4), value.New(dtype.Uint32, 0), &value.Value{Kind: value.Sequence}, &value.Value{Kind: value.Map},
		&value.Value{Kind: value.Map, Items: []*value.Value{keys, words}})
	for name, valid := range map[string][]*value.Value{
		"SumForest":     pool[:7],
		"MaxForest":     pool[:7],
		"CouplePairs":   pool[:1],
		"FindStrings":   {words, words},
		"ZipMaps":       {value.New(dtype.Float32, 3, 2), words},
		"SortedEntries": {{Kind: value.Map, Items: []*value.Value{value.Of([]int64{2, 1}, 2), words}}},
		"MatchTokens":   {words, words, pool[6], pool[6], value.New(dtype.String)},
		"SplitTokens":   {words, words, pool[6], pool[6], value.New(dtype.String)},
	} {
		if _, err := functions[name](new(Env), valid); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if _, err := functions[name](new(Env), nil); err == nil {
			t.Errorf("%s takes no operands", name)
		}
		for i := range valid {
			for _, other := range pool {
				if out, err := functions[name](new(Env), slices.Replace(slices.Clone(valid), i, i+1, other)); (err == nil) == (out == nil) {
					t.Errorf("%s gives %v and %v", name, out, err)
				}
			}
		}
	}
}

func BenchmarkForest(b *testing.B) {
	const rows, trees, depth = 1000, 100, 6
	args := completeForest(rand.New(rand.NewPCG(1, 1)), rows, 30, trees, depth)
	for b.Loop() {
		SumForest(new(Env), args)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/(rows*trees*depth), "ns/fork")
}
