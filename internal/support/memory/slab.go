package memory

// largestSlab bounds the address space that is set aside and never touched.
const largestSlab = 64 << 20

// Slabs cuts blocks from large ones, so that those of a few megabytes get huge pages too. A block
// keeps all of its slab alive. The zero value is ready for use.
type Slabs struct {
	free  []byte
	taken int
}

// Aligned returns size bytes of zeros that start on a cache line.
func (s *Slabs) Aligned(size int) []byte {
	padded := (size + Line - 1) &^ (Line - 1)
	if padded > len(s.free) {
		s.free = Aligned(max(padded, min(2*s.taken, largestSlab)))
	}
	block := s.free[:size:size]
	s.free, s.taken = s.free[padded:], s.taken+padded
	return block
}
