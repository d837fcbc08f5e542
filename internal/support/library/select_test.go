package library

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func TestUniqueAgreesWithSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range [][3]int{{0, 1, 1}, {3, 0, 1}, {50, 1, 5}, {20000, 1, 9000}, {3000, 3, 9}} {
		rows, width := c[0], c[1]
		numbers, texts := make([]int16, rows*width), value.New(dtype.String, rows, width)
		for i := range numbers {
			numbers[i] = int16(random.IntN(c[2]) - c[2]/2)
			texts.Strings[i] = fmt.Sprint(50000 + int(numbers[i]))
		}
		compare := func(a, b int) int { return slices.Compare(numbers[a*width:][:width], numbers[b*width:][:width]) }
		firsts := slices.CompactFunc(stableOrder(rows, compare), func(a, b int64) bool { return compare(int(a), int(b)) == 0 })
		for sorted, want := range map[bool][]int64{true: firsts, false: slices.Sorted(slices.Values(firsts))} {
			for _, x := range []*value.Value{value.Of(numbers, rows, width), texts} {
				got, counts := callOnAnyThreads(t, Unique, x, value.Of([]bool{sorted})), make([]int64, len(want))
				for row, group := range value.Elems[int64](got[1]) {
					if counts[group]++; compare(row, int(want[group])) != 0 {
						t.Fatalf("%v: row %d is in group %d", c, row, group)
					}
				}
				if !slices.Equal(value.Elems[int64](got[0]), want) || !slices.Equal(value.Elems[int64](got[2]), counts) {
					t.Fatalf("%v of %v, sorted %v: the groups are wrong", c, x.Elem, sorted)
				}
			}
		}
	}
}

func TestNonZeroListsEveryCoordinate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, shape := range [][3]int{{1, 1, 5}, {300, 50, 7}, {3, 1, 30000}} {
		for _, share := range []float64{0, 0.01, 0.5, 1} {
			mask := make([]bool, shape[0]*shape[1]*shape[2])
			var want [3][]int64
			for i := range mask {
				if mask[i] = random.Float64() < share; mask[i] {
					for axis, at := range []int{i / shape[2] / shape[1], i / shape[2] % shape[1], i % shape[2]} {
						want[axis] = append(want[axis], int64(at))
					}
				}
			}
			if got := callOnAnyThreads(t, NonZero, value.Of(mask, shape[:]...)); !slices.Equal(value.Elems[int64](got[0]), slices.Concat(want[:]...)) {
				t.Errorf("it is wrong for %v with a share of %v", shape, share)
			}
		}
	}
}

// randomBoxes returns the operands of SuppressBoxes, for centred boxes on both sides of the origin.
func randomBoxes(random *rand.Rand, classes, count int, most int64, overlap float32, least ...float32) []*value.Value {
	corners, scores := make([]float32, 4*count), make([]float32, classes*count)
	for i := range corners {
		corners[i] = 100*random.Float32() - float32(50*(1-i%4/2))
	}
	for i := range scores {
		if scores[i] = float32(random.IntN(200)) / 200; random.IntN(50) == 0 {
			scores[i] = float32(math.NaN())
		}
	}
	return []*value.Value{
		value.Of(corners, 1, count, 4), value.Of(scores, 1, classes, count), value.Of([]int64{most}), value.Of([]float32{overlap}),
		value.Of(least, len(least)), value.Of([]bool{true}),
	}
}

func TestSuppressionAgreesWithItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		classes, count, most, overlap := 1+random.IntN(5), 1+random.IntN(3000), 1<<random.IntN(11), float32(random.IntN(5))/8
		least := []float32{random.Float32()}[:random.IntN(2)]
		args := randomBoxes(random, classes, count, int64(most), overlap, least...)
		var want []int64
		for class := range classes {
			scores := value.Elems[float32](args[1])[class*count:]
			var kept []box
			for _, i := range stableOrder(count, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) }) {
				b := boxOf([4]float32(value.Elems[float32](args[0])[4*i:]), true)
				if len(kept) < most && (len(least) == 0 || scores[i] > least[0]) && !slices.ContainsFunc(kept, func(k box) bool { return k.overlap(&b) > overlap }) {
					kept, want = append(kept, b), append(want, 0, int64(class), i)
				}
			}
		}
		if got := value.Elems[int64](callOnAnyThreads(t, SuppressBoxes, args...)[0]); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
