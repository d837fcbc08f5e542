package gemm

import (
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
)

// Blocks holds the sizes of a ContractBlocks, and the types of its scales and zero points.
type Blocks struct {
	Rows, Panels, CRow  int
	Bits, Block, Blocks int
	Scale, Zero         dtype.Type
}

// ContractBlocks multiplies the rows of a by weights that are quantised in blocks, as the kernel IR's
// BlockContract describes. aScales and zeros may be nil. It expands a few rows of a panel at a time.
func ContractBlocks[A int8 | float32](c *float32, a *A, aScales *float32, words *uint32, scales, zeros *byte, s Blocks) {
	const run = 16 // divides every block
	depth, perWord := s.Blocks*s.Block, 32/s.Bits
	left, codes := unsafe.Slice(a, s.Rows*depth), unsafe.Slice((*[Panel]uint32)(unsafe.Pointer(words)), s.Panels*depth/perWord)
	var weights [run][Panel]float32
	var scale, zero, row [Panel]float32
	for j := range zero {
		zero[j] = float32(int(1) << (s.Bits - 1))
	}
	for p := range s.Panels {
		for k := 0; k < depth; k += run {
			if block := p*s.Blocks + k/s.Block; k%s.Block == 0 {
				if widen(&scale, scales, s.Scale, block); zeros != nil {
					widen(&zero, zeros, s.Zero, block)
				}
			}
			for i := range weights {
				shift, mask := 8*(i%Quad)+s.Bits*(i%perWord/Quad), uint32(1)<<s.Bits-1
				for j, word := range &codes[(p*depth+k+i)/perWord] {
					weights[i][j] = (float32(word>>(shift&31)&mask) - zero[j]) * scale[j]
				}
			}
			for r := range s.Rows {
				unit := float32(1)
				if aScales != nil {
					unit = *at(aScales, r*s.Blocks+k/s.Block)
				}
				for i, x := range left[r*depth+k:][:run] {
					row[i] = float32(x) * unit
				}
				Contract(at(c, r*s.CRow+p*Panel), &row[0], &weights[0][0], Shape{Rows: 1, Panels: 1, Depth: run, BDepth: Panel, Resume: k > 0})
			}
		}
	}
}

// widen reads the ith Panel of numbers of type t.
func widen(to *[Panel]float32, from *byte, t dtype.Type, i int) {
	data := unsafe.Slice(from, (i+1)*Panel*t.Size())
	for j := range to {
		to[j] = float32(t.Float(t.Load(data, i*Panel+j)))
	}
}
