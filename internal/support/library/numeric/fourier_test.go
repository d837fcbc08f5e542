package numeric

import (
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"testing"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/value"
)

func noise(rows, n, parts int) *value.Value {
	x, random := value.New(dtype.Float64, rows, n, parts), rand.New(rand.NewPCG(1, 2))
	for i := range x.Len() {
		value.Elems[float64](x)[i] = random.NormFloat64()
	}
	return x
}

func TestFourierAgreesWithItsDefinition(t *testing.T) {
	for _, n := range []int{1, 2, 3, 4, 8, 16, 20, 64, 128, 97, 307, 2 * 311} {
		for parts := 1; parts <= 2; parts++ {
			x := noise(2, n, parts)
			out, err := Fourier(new(library.Env), []*value.Value{x})
			if err != nil {
				t.Fatal(err)
			}
			bins := out[0].Shape[1]
			for i, got := range value.Elems[complex128](out[0]) {
				var want complex128
				for j, part := range value.Elems[float64](x)[i/bins*n*parts:][:n*parts] {
					turn := -2 * math.Pi * float64(j/parts*(i%bins)) / float64(n)
					want += cmplx.Rect(part, turn+math.Pi/2*float64(j%parts))
				}
				if !(cmplx.Abs(got-want) < 1e-9) {
					t.Fatalf("length %d in %d parts: bin %d is %v, want %v", n, parts, i, got, want)
				}
			}
		}
	}
}

func BenchmarkFourier(b *testing.B) {
	for _, n := range []int{20, 512, 293, 307} {
		x := noise(100000/n, n, 1)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				Fourier(new(library.Env), []*value.Value{x})
			}
		})
	}
}
