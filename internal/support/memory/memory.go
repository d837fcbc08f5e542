// Package memory allocates the large, long-lived blocks of a model: arenas and packed weights.
//
// It imports only the standard library, since emitted packages carry a copy of its source.
package memory

import (
	"unsafe"

	"github.com/smelt/smelt/internal/support/fault"
)

// Line is the size of a cache line.
const Line = 64

// Aligned returns size bytes of zeros that start on a cache line.
func Aligned(size int) []byte {
	block := make([]byte, size+Line)
	skip := -int(uintptr(unsafe.Pointer(&block[0]))) & (Line - 1)
	preferHugePages(block)
	return block[skip : skip+size : skip+size]
}

// Obtainable fails if the system would refuse a block of that size. Go's allocator would end the
// process instead.
func Obtainable(size int64) error {
	const worthAsking = 64 << 20 // what Go takes from the system at a time
	if size < worthAsking {
		return nil
	}
	if padded := size + 2*worthAsking; padded != int64(int(padded)) || !canMap(int(padded)) {
		return fault.Errorf(fault.ErrLimit, "it needs %d more bytes of memory, which this machine cannot give", size)
	}
	return nil
}
