package library

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/support/value"
)

func TestTopKIsThePrefixOfAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		row := make([]int32, 1+random.IntN(4000))
		order := make([]int64, len(row))
		for i := range row {
			row[i], order[i] = random.Int32N(9)-4, int64(i)
		}
		k, sign := random.IntN(len(row)+1)>>random.IntN(8), 1-2*random.Int32N(2)
		slices.SortStableFunc(order, func(a, b int64) int { return cmp.Compare(sign*row[a], sign*row[b]) })
		got, err := TopK(new(Env), []*value.Value{value.Of(row, 1, len(row)), value.Of([]int64{int64(k)}), value.Of([]bool{sign < 0})})
		if err != nil {
			t.Fatal(err)
		}
		if places := value.Elems[int64](got[0]); !slices.Equal(places, order[:k]) {
			t.Fatalf("of %v with sign %d: got %v, want %v", row, sign, places, order[:k])
		}
	}
}

func BenchmarkTopK(b *testing.B) {
	scores := make([]float32, 50000)
	for i := range scores {
		scores[i] = rand.Float32()
	}
	for _, k := range []int64{1, 50, 1000, 50000} {
		b.Run(fmt.Sprint(k), func(b *testing.B) {
			for b.Loop() {
				TopK(new(Env), []*value.Value{value.Of(scores, 1, len(scores)), value.Of([]int64{k}), value.Of([]bool{true})})
			}
		})
	}
}

// Long rows go through spans and the radix sort, and floats have NaN and two zeros.
func TestTopKOfFloats(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, c := range [][3]int{{300, 7, 3}, {9, 40, 20}, {5, 900, 200}, {1, 3*stride + 5, 10}, {2, 2*stride + 1, 700}, {1, stride + 9, stride}} {
		rows, width, k := c[0], c[1], c[2]
		x := make([]float32, rows*width)
		for i := range x {
			if x[i] = float32(random.NormFloat64()); random.IntN(width/4) == 0 {
				x[i] = float32([]float64{math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1)}[random.IntN(6)])
			}
		}
		for _, sign := range []int{1, -1} {
			got := callOnAnyThreads(t, TopK, value.Of(x, rows, width), value.Of([]int64{int64(k)}), value.Of([]bool{sign < 0}))
			for r := range rows {
				// Compare puts NaN first, so it is given the negatives.
				order := stableOrder(width, func(a, b int) int { return sign * cmp.Compare(-x[r*width+b], -x[r*width+a]) })
				if !slices.Equal(value.Elems[int64](got[0])[r*k:][:k], order[:k]) {
					t.Fatalf("%v with sign %d: row %d is wrong", c, sign, r)
				}
			}
		}
	}
}

func stableOrder(n int, compare func(a, b int) int) []int64 {
	order := make([]int64, n)
	for i := range order {
		order[i] = int64(i)
	}
	slices.SortFunc(order, func(a, b int64) int { return cmp.Or(compare(int(a), int(b)), int(a-b)) })
	return order
}
