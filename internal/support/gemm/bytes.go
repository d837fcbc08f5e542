package gemm

import "unsafe"

// Quad is the number of depths that lie side by side in a right operand of bytes.
const Quad = 4

// ContractBytes is Contract for bytes, with sums that are exact until they wrap. Depth is a multiple
// of Quad, and b's element is the one at j/Panel*BPanel + k/Quad*BDepth + j%Panel*Quad + k%Quad.
func ContractBytes(c *int32, a *uint8, b *int8, s Shape) {
	for p := range s.Panels {
		for r := range s.Rows {
			sums := (*[Panel]int32)(unsafe.Pointer(at(c, r*s.CRow+p*Panel)))
			if !s.Resume {
				clear(sums[:])
			}
			for k := range s.Depth / Quad {
				x := (*[Quad]uint8)(unsafe.Add(unsafe.Pointer(a), r*s.ARow+k*Quad))
				y := (*[Panel][Quad]int8)(unsafe.Add(unsafe.Pointer(b), p*s.BPanel+k*s.BDepth))
				x0, x1, x2, x3 := int32(x[0]), int32(x[1]), int32(x[2]), int32(x[3])
				for j := range sums {
					sums[j] += x0*int32(y[j][0]) + x1*int32(y[j][1]) + x2*int32(y[j][2]) + x3*int32(y[j][3])
				}
			}
		}
	}
}
