package gemm

import (
	"math"
	"unsafe"
)

// ContractPairs is Contract for the bits of bfloat16, with sums in float32. Depth is even, and b's
// element is the one at j/Panel*BPanel + k/2*BDepth + j%Panel*2 + k%2.
func ContractPairs(c *float32, a, b *uint16, s Shape) {
	widen := func(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) }
	for p := range s.Panels {
		for r := range s.Rows {
			sums := (*[Panel]float32)(unsafe.Pointer(at(c, r*s.CRow+p*Panel)))
			if !s.Resume {
				clear(sums[:])
			}
			for k := range s.Depth / 2 {
				x := (*[2]uint16)(unsafe.Add(unsafe.Pointer(a), 2*(r*s.ARow+2*k)))
				y := (*[Panel][2]uint16)(unsafe.Add(unsafe.Pointer(b), 2*(p*s.BPanel+k*s.BDepth)))
				for j := range sums {
					sums[j] += widen(x[0])*widen(y[j][0]) + widen(x[1])*widen(y[j][1])
				}
			}
		}
	}
}
