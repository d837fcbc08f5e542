// Package cpu reports which vector instructions this machine can run.
//
// It imports only the standard library, since emitted packages carry a copy of its source.
package cpu

var avx2, avx512 = detect()

// HasAVX2 reports whether the processor has AVX2, FMA and F16C, and the operating system saves
// their registers.
func HasAVX2() bool { return avx2 }

// HasAVX512 reports whether, beyond HasAVX2, the same holds for AVX-512 F, BW, DQ and VL.
func HasAVX512() bool { return avx512 }
