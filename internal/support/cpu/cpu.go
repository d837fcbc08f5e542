// Package cpu reports which vector instructions this machine can run. Nothing else in smelt asks
// the processor.
//
// It imports only the standard library, since emitted packages carry a copy of its source.
package cpu

var avx2, avx512 = detect()

// HasAVX2 reports whether the processor has AVX2, FMA and F16C, and the operating system saves
// their registers.
func HasAVX2() bool { return avx2 }

// HasAVX512 reports whether, beyond HasAVX2, the same holds for AVX-512 F, BW, DQ and VL.
func HasAVX512() bool { return avx512 }

var avxVNNI, avx512VNNI, avx512BF16 = detectVNNI()

// HasAVXVNNI reports whether the processor has AVX2, and a dot product of bytes in its encoding.
func HasAVXVNNI() bool { return avxVNNI }

// HasAVX512VNNI reports the same for AVX-512.
func HasAVX512VNNI() bool { return avx512VNNI }

// HasAVX512BF16 reports whether, beyond HasAVX512VNNI, the processor has a dot product of bfloat16.
func HasAVX512BF16() bool { return avx512BF16 }

var dotProduct, bfdot = detectDotProduct()

// HasDotProduct reports whether the processor is known to have NEON's dot product of bytes.
func HasDotProduct() bool { return dotProduct }

var amd = detectAMD()

// IsAMD reports whether AMD made the processor.
func IsAMD() bool { return amd }

// HasBFDOT reports the same for its dot product of bfloat16. Only Linux makes that known.
func HasBFDOT() bool { return bfdot }
