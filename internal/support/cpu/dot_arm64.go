package cpu

import (
	"encoding/binary"
	"os"
	"runtime"
	"slices"
)

// Every Mac has the dot product, and Linux says so in the vector that it gives a new process.
func detectDotProduct() (bytes, bf16 bool) {
	const hwcap, asimddp = 16, 1 << 20     // AT_HWCAP and HWCAP_ASIMDDP
	const hwcap2, hwcap2BF16 = 26, 1 << 14 // AT_HWCAP2 and HWCAP2_BF16
	vector, _ := os.ReadFile("/proc/self/auxv")
	bytes = runtime.GOOS == "darwin"
	for entry := range slices.Chunk(vector[:len(vector)&^15], 16) {
		switch bits := binary.LittleEndian.Uint64(entry[8:]); binary.LittleEndian.Uint64(entry) {
		case hwcap:
			bytes = bits&asimddp != 0
		case hwcap2:
			bf16 = bits&hwcap2BF16 != 0
		}
	}
	return bytes, bytes && bf16
}
