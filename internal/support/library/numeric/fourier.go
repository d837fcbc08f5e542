package numeric

import (
	"fmt"
	"math"
	"math/bits"
	"math/cmplx"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/value"
	"gonum.org/v1/gonum/dsp/fourier"
)

// Fourier takes signals of shape [rows, n, 2], and gives the forward transform of each in that
// shape. Real signals have the shape [rows, n, 1], and give only their first n/2+1 bins.
func Fourier(env *library.Env, args []*value.Value) ([]*value.Value, error) {
	if err := library.Expect(args, library.Tensor(dtype.Float64, 3)); err != nil {
		return nil, err
	}
	x := args[0]
	n, parts, bins := x.Shape[1], x.Shape[2], x.Shape[1]
	if n == 0 || parts != 1 && parts != 2 {
		return nil, fmt.Errorf("it cannot transform signals of %d numbers, each in %d parts", n, parts)
	}
	if parts == 1 {
		bins = n/2 + 1
	}
	out, err := env.Result(dtype.Float64, x.Shape[0], bins, 2)
	if err != nil || x.Shape[0] == 0 {
		return []*value.Value{out}, err
	}
	if parts == 1 {
		err = transformRows(env, value.Elems[complex128](out), bins, value.Elems[float64](x), n, planReal)
	} else {
		err = transformRows(env, value.Elems[complex128](out), bins, value.Elems[complex128](x), n, planComplex)
	}
	return []*value.Value{out}, err
}

// A transform writes the spectrum of a signal, and returns it. It serves one thread.
type transform[T any] func(spectrum []complex128, signal []T) []complex128

func transformRows[T any](env *library.Env, spectra []complex128, bins int, signals []T, n int, plan func(n int) transform[T]) error {
	rows, planBytes := len(signals)/n, 4*16 // for each sample
	if !isSmooth(n) {
		planBytes *= 5
	}
	if err := env.Reserve(min(env.Threads(), rows)*n, planBytes); err != nil {
		return err
	}
	plans := make([]transform[T], env.Threads())
	return env.Parallel(rows, library.Grain(n*bits.Len(uint(n))), func(thread, first, last int) {
		if plans[thread] == nil {
			plans[thread] = plan(n)
		}
		for row := first; row < last; row++ {
			plans[thread](spectra[row*bins:][:bins], signals[row*n:][:n])
		}
	})
}

// slowFactor is the least prime factor of a length for which chirp is quicker than gonum, whose
// time grows with that factor. BenchmarkFourier shows both sides of it.
const slowFactor = 300

func isSmooth(n int) bool {
	for factor := 2; factor < slowFactor; factor++ {
		for n%factor == 0 {
			n /= factor
		}
	}
	return n == 1
}

func planComplex(n int) transform[complex128] {
	if n&(n-1) == 0 {
		return planStockham(n)
	} else if isSmooth(n) {
		return fourier.NewCmplxFFT(n).Coefficients
	}
	return chirp(n)
}

func planReal(n int) transform[float64] {
	if n > 1 && n&(n-1) == 0 {
		return planHalved(n)
	} else if isSmooth(n) {
		return fourier.NewFFT(n).Coefficients
	}
	f, full := chirp(n), make([]complex128, n)
	return func(spectrum []complex128, signal []float64) []complex128 {
		for i, x := range signal {
			full[i] = complex(x, 0)
		}
		copy(spectrum, f(full, full))
		return spectrum
	}
}

// chirp is Bluestein's algorithm. As 2jk = j² + k² - (k-j)², a transform of any length is a
// convolution, which transforms of a power of two can do.
func chirp(n int) transform[complex128] {
	size := 1 << bits.Len(uint(2*n-2))
	fft, turns, filter, work := fourier.NewCmplxFFT(size), make([]complex128, n), make([]complex128, size), make([]complex128, size)
	for k := range turns {
		turns[k] = cmplx.Rect(1, -math.Pi*float64(int64(k)*int64(k)%int64(2*n))/float64(n))
		filter[k] = cmplx.Conj(turns[k]) / complex(float64(size), 0)
		filter[(size-k)%size] = filter[k]
	}
	fft.Coefficients(filter, filter)
	return func(spectrum, signal []complex128) []complex128 {
		clear(work[n:])
		for k, x := range signal {
			work[k] = x * turns[k]
		}
		for k := range fft.Coefficients(work, work) {
			work[k] *= filter[k]
		}
		for k, y := range fft.Sequence(work, work)[:n] {
			spectrum[k] = y * turns[k]
		}
		return spectrum
	}
}
