package numeric

import (
	"math"

	"github.com/smelt/smelt/internal/support/value"
)

// Most signals have a power of two for a length. These transforms of such lengths are several
// times as quick as gonum's, as BenchmarkFourier shows.

// rootsOfUnity returns exp(-2πik/n) for each k below count.
func rootsOfUnity(n, count int) []complex128 {
	roots := make([]complex128, count)
	for k := range roots {
		if quarter := n / 4; quarter > 0 && k >= quarter {
			roots[k] = timesMinusI(roots[k-quarter])
		} else {
			sin, cos := math.Sincos(-2 * math.Pi * float64(k) / float64(n))
			roots[k] = complex(cos, sin)
		}
	}
	return roots
}

func timesMinusI(z complex128) complex128 { return complex(imag(z), -real(z)) }

// planStockham is Stockham's FFT in radix 4. Each pass reads one array and writes another, in such
// an order that no bits need reversing at the end.
func planStockham(n int) transform[complex128] {
	roots, work := rootsOfUnity(n, 3*n/4), [2][]complex128{make([]complex128, n), make([]complex128, n)}
	return func(spectrum, signal []complex128) []complex128 {
		from, step := signal, 1
		for pass := 0; 4*step <= n; pass, step = pass+1, 4*step {
			to := work[pass%2]
			if 4*step == n {
				to = spectrum
			}
			butterflies(to, from, roots, step)
			from = to
		}
		if n == 1 {
			spectrum[0] = signal[0]
		} else if step < n { // a pass of radix 2 is left
			for i, a := range from[:step] {
				spectrum[i], spectrum[step+i] = a+from[step+i], a-from[step+i]
			}
		}
		return spectrum
	}
}

// butterflies splits each of step interleaved transforms into four of a quarter of its length.
func butterflies(to, from, roots []complex128, step int) {
	quarter := len(from) / 4
	as, bs, cs, ds := from[:quarter], from[quarter:][:quarter], from[2*quarter:][:quarter], from[3*quarter:][:quarter]
	for i, a := range as {
		k := i &^ (step - 1)
		b, c, d, at := bs[i], cs[i], ds[i], i+3*k
		evens, odds, across, turned := a+c, b+d, a-c, timesMinusI(b-d)
		to[at], to[at+step] = evens+odds, roots[k]*(across+turned)
		to[at+2*step], to[at+3*step] = roots[2*k]*(evens-odds), roots[3*k]*(across-turned)
	}
}

// planHalved transforms a real signal as a complex one of half the length, whose parts are its even
// and odd samples, and then separates the spectra of those.
func planHalved(n int) transform[float64] {
	half := n / 2
	f, roots := planStockham(half), rootsOfUnity(n, half/2+1)
	return func(spectrum []complex128, signal []float64) []complex128 {
		z := f(spectrum[:half], value.Elems[complex128](&value.Value{Data: value.Bytes(signal)}))
		for k := 1; 2*k <= half; k++ {
			p, q := z[k], z[half-k]
			even := complex((real(p)+real(q))/2, (imag(p)-imag(q))/2)
			odd := roots[k] * complex((imag(p)+imag(q))/2, (real(q)-real(p))/2)
			z[k], z[half-k] = even+odd, complex(real(even)-real(odd), imag(odd)-imag(even))
		}
		spectrum[0], spectrum[half] = complex(real(z[0])+imag(z[0]), 0), complex(real(z[0])-imag(z[0]), 0)
		return spectrum
	}
}
