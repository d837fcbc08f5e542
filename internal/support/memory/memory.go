// Package memory allocates the large, long-lived blocks of a model: arenas and packed weights.
//
// It imports only the standard library and fault, since emitted packages carry a copy of its source.
package memory

import (
	"unsafe"

	"github.com/smelt/smelt/internal/support/fault"
)

// Line is the size of a cache line.
const Line = 64

// Aligned returns size bytes of zeros that start on a cache line. Like Insist, it may panic.
func Aligned(size int) []byte {
	Insist(int64(size))
	block := make([]byte, size+Line)
	skip := -int(uintptr(unsafe.Pointer(&block[0]))) & (Line - 1)
	preferHugePages(block)
	return block[skip : skip+size : skip+size]
}

// WorthReleasing is the size below which Release does nothing.
const WorthReleasing = 128 << 10

// Release gives the pages of a block back to the system now, where it can, rather than some time
// after the next collection. Nothing may need its contents.
func Release(block []byte) {
	if len(block) >= WorthReleasing {
		dropPages(block)
	}
}

// Insist is Obtainable for code that has no error to return. It panics with the error, which
// fault.Contain then gives to the caller of Open or Run.
func Insist(size int64) {
	if err := Obtainable(size); err != nil {
		panic(err)
	}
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
