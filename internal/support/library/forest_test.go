package library

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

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
		return Fork[float32]{rng.Float32(), float32(math.Inf(1)), uint32(rng.IntN(features)), next}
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

func forksOf(table *value.Value) []Fork[float32] {
	return unsafe.Slice((*Fork[float32])(unsafe.Pointer(&table.Data[0])), table.Shape[0])
}

// packed turns the operands of SumForest into those of SumPackedForest.
func packed(args []*value.Value) []*value.Value {
	var weights []float64
	for _, w := range value.Elems[float32](args[5]) {
		weights = append(weights, float64(w))
	}
	words := func(i int) []uint32 { return value.Elems[uint32](args[i]) }
	return slices.Concat(args[:1], PackForest(forksOf(args[1]), words(2), words(3), words(4), weights, Integer(args[6])))
}

// Every way through a forest adds the same votes in the same order.
func TestForestsAgreeWithAWalkOfEachTree(t *testing.T) {
	rng, inf := rand.New(rand.NewPCG(3, 3)), float32(math.Inf(1))
	for _, c := range [][4]int{{1, 600, 2, 1}, {70, 9, 0, 1}, {300, 20, 5, 1}, {600, 3, 8, 3}, {9, 11, 4, 2}, {520, 2, 10, 300}} {
		const features = 4
		rows, columns := c[0], c[3]
		args := completeForest(rng, rows, features, c[1], c[2])
		forks := forksOf(args[1])
		x, spans, targets := value.Elems[float32](args[0]), value.Elems[uint32](args[3]), value.Elems[uint32](args[4])
		for i := range targets {
			targets[i] = uint32(i >> c[2] % columns) // one for each tree
		}
		for i, f := range forks {
			if f.Low == f.Low { // so that there are all kinds of test, and rows fall on their bounds
				bounds := [][2]float32{{-inf, f.Low}, {f.Low, inf}, {-inf, inf}, {inf - inf, inf}}[rng.IntN(4)]
				forks[i].Low, forks[i].High = bounds[0], bounds[1]
				x[rng.IntN(rows)*features+int(f.Feature)] = []float32{f.Low, f.Low, inf, -inf, inf - inf}[rng.IntN(5)]
			}
		}
		args[6] = value.Of([]int64{int64(columns)})
		want := make([]float32, rows*columns)
		for row := range rows {
			for _, at := range value.Elems[uint32](args[2]) {
				for f := forks[at]; f.Next != at; f = forks[at] {
					if at = f.Next; f.Low <= x[row*features+int(f.Feature)] && x[row*features+int(f.Feature)] <= f.High {
						at++
					}
				}
				want[row*columns+int(targets[spans[2*at]])] += value.Elems[float32](args[5])[spans[2*at]]
			}
		}
		for name, args := range map[string][]*value.Value{"SumForest": args, "SumPackedForest": packed(args)} {
			if got := callOnAnyThreads(t, functions[name], args...); !slices.Equal(value.Elems[float32](got[0]), want) {
				t.Errorf("%s is wrong for %v", name, c)
			}
		}
	}
}

// A damaged table may give an error or any numbers, but the call must end and must not panic.
func TestDamagedForests(t *testing.T) {
	rng, refused := rand.New(rand.NewPCG(1, 1)), 0
	for i := range 3000 {
		rows := 1 + i%2*9
		args := completeForest(rng, rows, 3, 3, 2)
		short := packed(args)
		for range 1 + rng.IntN(4) {
			words := value.Elems[uint32]([]*value.Value{args[1], args[2], args[3], args[4], short[1], short[7], short[8], short[9], short[10]}[rng.IntN(9)])
			words[rng.IntN(len(words))] = []uint32{rng.Uint32N(24), rng.Uint32(), math.MaxUint32}[rng.IntN(3)]
		}
		for name, args := range map[string][]*value.Value{"SumForest": args, "MaxForest": args, "SumPackedForest": short} {
			if out, err := functions[name](new(Env), args); err != nil {
				refused++
			} else if !slices.Equal(out[0].Shape, []int{rows, 1}) {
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
		"SumForest":       pool[:7],
		"MaxForest":       pool[:7],
		"SumPackedForest": packed(pool[:7]),
		"CouplePairs":     pool[:1],
		"FindStrings":     {words, words},
		"ZipMaps":         {value.New(dtype.Float32, 3, 2), words},
		"SortedEntries":   {{Kind: value.Map, Items: []*value.Value{value.Of([]int64{2, 1}, 2), words}}},
		"MatchTokens":     {words, words, pool[6], pool[6], value.New(dtype.String)},
		"SplitTokens":     {words, words, pool[6], pool[6], value.New(dtype.String)},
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
	const trees, depth = 500, 6
	for _, rows := range []int{1, 40, 56, 1024} {
		args := completeForest(rand.New(rand.NewPCG(1, 1)), rows, 30, trees, depth)
		for name, args := range map[string][]*value.Value{"SumForest": args, "SumPackedForest": packed(args)} {
			b.Run(fmt.Sprint(name, "/", rows), func(b *testing.B) {
				for b.Loop() {
					functions[name](new(Env), args)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows*trees), "ns/tree")
			})
		}
	}
}
