package weights

import (
	"encoding/binary"

	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

const (
	// Nibbles is Panels of 32-bit words that hold eight codes each. In the constant, the ith code is the
	// ith nibble. Here the first four are the low nibbles of the four bytes, and the others the high ones.
	Nibbles = "nibbles"
	// WideNibbles is Panels of a constant of bytes, seen as twice as many that hold a nibble each.
	WideNibbles = "wide nibbles"
)

// FillNibbles writes the form Nibbles of a constant's bytes.
func (l Layout) FillNibbles(to, from []byte) {
	l.FillPanels(to, from)
	reorder(to, func(x uint64) uint64 { return swapMiddleNibbles(swapMiddleBytes(x)) })
}

// FillWideNibbles writes the form WideNibbles of a constant's bytes.
func (l Layout) FillWideNibbles(to, from []byte) {
	wide := memory.Aligned(2 * len(from))
	for i, pair := range from {
		wide[2*i], wide[2*i+1] = pair&15, pair>>4
	}
	l.FillPanels(to, wide)
}

// plainWords returns the form Panels of what the form Nibbles holds.
func plainWords(nibbles []byte) []byte {
	words := append([]byte(nil), nibbles...)
	reorder(words, func(x uint64) uint64 { return swapMiddleBytes(swapMiddleNibbles(x)) })
	return words
}

// reorder changes whole panel rows of words, two words at a time.
func reorder(words []byte, change func(uint64) uint64) {
	pairs := value.Cast[[8]byte](words)
	InParallel(len(pairs), len(words), func(first, last int) {
		for i := first; i < last; i++ {
			binary.LittleEndian.PutUint64(pairs[i][:], change(binary.LittleEndian.Uint64(pairs[i][:])))
		}
	})
}

// These two steps interleave the nibbles of a word's halves, as a riffle does cards.
func swapMiddleBytes(x uint64) uint64   { return swapBits(x, 0x0000ff00_0000ff00, 8) }
func swapMiddleNibbles(x uint64) uint64 { return swapBits(x, 0x00f000f0_00f000f0, 4) }

// swapBits exchanges the bits of a mask with those that lie so far above them.
func swapBits(x, mask uint64, distance int) uint64 {
	differ := (x ^ x>>distance) & mask
	return x ^ differ ^ differ<<distance
}
