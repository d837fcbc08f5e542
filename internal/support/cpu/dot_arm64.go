package cpu

import (
	"encoding/binary"
	"os"
	"runtime"
	"slices"
)

// Every Mac has the dot product, and Linux says so in the vector that it gives a new process.
func detectDotProduct() bool {
	const hwcap, asimddp = 16, 1 << 20 // AT_HWCAP and HWCAP_ASIMDDP
	vector, _ := os.ReadFile("/proc/self/auxv")
	for entry := range slices.Chunk(vector[:len(vector)&^15], 16) {
		if binary.LittleEndian.Uint64(entry) == hwcap {
			return binary.LittleEndian.Uint64(entry[8:])&asimddp != 0
		}
	}
	return runtime.GOOS == "darwin"
}
