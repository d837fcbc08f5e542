package gemm

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
)

func wholeNumbers(n int) []float32 {
	r, x := rand.New(rand.NewPCG(uint64(n), 0)), make([]float32, n)
	for i := range x {
		x[i] = float32(r.IntN(19) - 9)
	}
	return x
}

func TestAgainstGonum(t *testing.T) {
	for rows := 1; rows < 10; rows++ {
		for _, depth := range []int{1, 2, 3, 4, 5, 31, 700} {
			for beta := range 2 {
				const n = 3 * Panel
				a, b, got := wholeNumbers(rows*depth), wholeNumbers(depth*n), wholeNumbers(rows*n)
				want := slices.Clone(got)
				Contract(&got[0], &a[0], &b[0], Shape{rows, n / Panel, depth, n, depth, Panel, n, beta == 1})
				gonum.Implementation{}.Sgemm(blas.NoTrans, blas.NoTrans, rows, n, depth, 1, a, depth, b, n, float32(beta), want, n)
				if !slices.Equal(got, want) {
					t.Errorf("%d rows, depth %d, beta %d: got %v, want %v", rows, depth, beta, got, want)
				}
			}
		}
	}
}

// BenchmarkMatmul runs on one thread. The right operand of Contract is packed, as a weight is.
func BenchmarkMatmul(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, size := range [][3]int{{1, 384, 1536}, {128, 384, 1536}, {512, 512, 512}} {
		m, k, n := size[0], size[1], size[2]
		x, y, z := wholeNumbers(m*k), wholeNumbers(k*n), make([]float32, m*n)
		measure := func(name string, multiply func()) {
			b.Run(fmt.Sprintf("%dx%dx%d/%s", m, k, n, name), func(b *testing.B) {
				for b.Loop() {
					multiply()
				}
				b.ReportMetric(2*float64(m*k*n)*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
			})
		}
		measure("smelt", func() { Contract(&z[0], &x[0], &y[0], Shape{m, n / Panel, k, n, k, k * Panel, Panel, false}) })
		measure("gonum", func() { gonum.Implementation{}.Sgemm(blas.NoTrans, blas.NoTrans, m, n, k, 1, x, k, y, n, 0, z, n) })
	}
}
