package memory

import "unsafe"

const (
	// largestSlab bounds the address space that is set aside and never touched.
	largestSlab = 64 << 20
	hugePage    = 2 << 20
)

// Slabs cuts blocks from large ones, so that those of a few megabytes get huge pages too. A block
// keeps all of its slab alive. The zero value is ready for use.
type Slabs struct {
	free  []byte
	taken int
}

// Aligned returns size bytes of zeros that start on a cache line.
func (s *Slabs) Aligned(size int) []byte {
	padded := (size + Line - 1) &^ (Line - 1)
	if padded > len(s.free) && s.taken+padded < hugePage/4 {
		s.free = Aligned(max(padded, s.taken))
	} else if padded > len(s.free) {
		// A slab is whole huge pages, since its ends would else take a fault for each small one.
		whole := (max(padded, min(2*s.taken, largestSlab)) + hugePage - 1) &^ (hugePage - 1)
		slab := Aligned(whole + hugePage)
		s.free = slab[-int(uintptr(unsafe.Pointer(&slab[0])))&(hugePage-1):][:whole]
	}
	block := s.free[:size:size]
	s.free, s.taken = s.free[padded:], s.taken+padded
	return block
}
