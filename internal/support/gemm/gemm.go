// Package gemm multiplies blocks of matrices with no generated code: in plain Go, and for
// float32 on amd64 in a few lines of assembly that the purego tag leaves out.
//
// Emitted packages carry a copy of its source.
package gemm

import "unsafe"

// Number is an element type of matrices.
type Number interface {
	float32 | float64 | int32 | int64
}

// Panel is the number of columns that lie side by side in the right operand.
const Panel = 16

// Shape holds the sizes and strides of a Contract, in elements.
type Shape struct {
	Rows, Panels, Depth        int
	CRow, ARow, BPanel, BDepth int
	Resume                     bool // add to the old values of c
}

// Contract computes, for r < Rows and j < Panels*Panel,
//
//	c[r*CRow + j] = sum over k < Depth of a[r*ARow + k] * b[j/Panel*BPanel + k*BDepth + j%Panel]
//
// in the order of k. Where Depth is 0, a and b may be nil.
func Contract[T Number](c, a, b *T, s Shape) {
	if !s.Resume {
		for r := range s.Rows {
			clear(unsafe.Slice(at(c, r*s.CRow), s.Panels*Panel))
		}
	}
	for p := range s.Panels {
		for k := 0; k < s.Depth; k += depthBlock {
			addPanel(at(c, p*Panel), at(a, k), at(b, p*s.BPanel+k*s.BDepth), min(depthBlock, s.Depth-k), &s)
		}
	}
}

func addPanel[T Number](c, a, b *T, depth int, s *Shape) {
	if c32, ok := any(c).(*float32); ok && hasRow {
		for r := range s.Rows {
			addRow(at(c32, r*s.CRow), at(any(a).(*float32), r*s.ARow), any(b).(*float32), depth, s.BDepth)
		}
		return
	}
	row := func(r int) []T { return unsafe.Slice(at(a, r*s.ARow), depth) }
	r := 0
	for ; r+3 <= s.Rows; r += 3 {
		for j := 0; j < Panel; j += 2 {
			threeByTwo(at(c, r*s.CRow+j), s.CRow, row(r), row(r+1), row(r+2), at(b, j), s.BDepth)
		}
	}
	for ; r < s.Rows; r++ {
		for j := 0; j < Panel; j += 4 {
			oneByFour(four(c, r*s.CRow+j), row(r), at(b, j), s.BDepth)
		}
	}
}

// depthBlock keeps a panel of float32 in half of a 32 KiB cache while the rows pass over it.
const depthBlock = 256

// threeByTwo is the largest tile that Go keeps in amd64's 15 float registers: it forms all the
// products of a step before it adds any.
func threeByTwo[T Number](c *T, cRow int, a0, a1, a2 []T, b *T, bDepth int) {
	z0, z1, z2 := two(c, 0), two(c, cRow), two(c, 2*cRow)
	c00, c01, c10, c11, c20, c21 := z0[0], z0[1], z1[0], z1[1], z2[0], z2[1]
	a1, a2 = a1[:len(a0)], a2[:len(a0)]
	for k, i := 0, 0; k < len(a0); k, i = k+1, i+bDepth {
		y := two(b, i)
		c00, c01 = c00+a0[k]*y[0], c01+a0[k]*y[1]
		c10, c11 = c10+a1[k]*y[0], c11+a1[k]*y[1]
		c20, c21 = c20+a2[k]*y[0], c21+a2[k]*y[1]
	}
	z0[0], z0[1], z1[0], z1[1], z2[0], z2[1] = c00, c01, c10, c11, c20, c21
}

func oneByFour[T Number](c *[4]T, a []T, b *T, bDepth int) {
	c0, c1, c2, c3 := c[0], c[1], c[2], c[3]
	for k, i := 0, 0; k < len(a); k, i = k+1, i+bDepth {
		x, y := a[k], four(b, i)
		c0, c1, c2, c3 = c0+x*y[0], c1+x*y[1], c2+x*y[2], c3+x*y[3]
	}
	c[0], c[1], c[2], c[3] = c0, c1, c2, c3
}

func at[T Number](p *T, i int) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(p), i*int(unsafe.Sizeof(*p))))
}

func two[T Number](p *T, i int) *[2]T {
	return (*[2]T)(unsafe.Add(unsafe.Pointer(p), i*int(unsafe.Sizeof(*p))))
}

func four[T Number](p *T, i int) *[4]T {
	return (*[4]T)(unsafe.Add(unsafe.Pointer(p), i*int(unsafe.Sizeof(*p))))
}
