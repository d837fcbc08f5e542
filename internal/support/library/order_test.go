package library

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/support/value"
)

func TestTopKIsThePrefixOfAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		row := make([]int32, 1+random.IntN(600))
		order := make([]int64, len(row))
		for i := range row {
			row[i], order[i] = random.Int32N(9)-4, int64(i)
		}
		k, sign := random.IntN(len(row)+1), 1-2*random.Int32N(2)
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
