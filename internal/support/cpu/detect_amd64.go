package cpu

// The bits are those of Intel's Software Developer's Manual, under CPUID and XCR0.
const (
	// Leaf 1, ECX.
	bitFMA     = 1 << 12
	bitOSXSAVE = 1 << 27
	bitAVX     = 1 << 28
	bitF16C    = 1 << 29

	// Leaf 7, EBX.
	bitAVX2     = 1 << 5
	bitAVX512F  = 1 << 16
	bitAVX512DQ = 1 << 17
	bitAVX512BW = 1 << 30
	bitAVX512VL = 1 << 31

	bitAVX512VNNI = 1 << 11 // leaf 7, ECX
	bitAVXVNNI    = 1 << 4  // leaf 7, subleaf 1, EAX
	bitAVX512BF16 = 1 << 5  // the same

	// XCR0: the registers that the operating system saves. macOS sets the bits of AVX-512 only
	// after a thread has used it, so an Intel Mac counts as having AVX2 alone.
	savesYMM = 0b0000_0110
	savesZMM = 0b1110_0000
)

func cpuid(leaf, subleaf uint32) (eax, ebx, ecx uint32)
func xcr0() uint32

func detect() (avx2, avx512 bool) {
	has := func(bits, want uint32) bool { return bits&want == want }
	leaves, _, _ := cpuid(0, 0)
	_, _, basic := cpuid(1, 0)
	if leaves < 7 || !has(basic, bitOSXSAVE|bitAVX|bitFMA|bitF16C) {
		return false, false
	}
	_, extended, _ := cpuid(7, 0)
	saved := xcr0()
	avx2 = has(saved, savesYMM) && has(extended, bitAVX2)
	avx512 = avx2 && has(saved, savesZMM) && has(extended, bitAVX512F|bitAVX512DQ|bitAVX512BW|bitAVX512VL)
	return avx2, avx512
}

func detectVNNI() (avx, wide, bf16 bool) {
	subleaves, _, extended := cpuid(7, 0)
	more, _, _ := cpuid(7, 1)
	wide = avx512 && extended&bitAVX512VNNI != 0
	return avx2 && subleaves >= 1 && more&bitAVXVNNI != 0, wide, wide && subleaves >= 1 && more&bitAVX512BF16 != 0
}

func detectAMD() bool {
	const auth = 'A' | 'u'<<8 | 't'<<16 | 'h'<<24 // of "AuthenticAMD"
	_, vendor, _ := cpuid(0, 0)
	return vendor == auth
}
