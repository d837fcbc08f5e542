//go:build !purego

package gemm

// hasRow says that addRow exists. It uses SSE, which every amd64 CPU has and Go does not generate.
const hasRow = true

// addRow adds to a panel's width of c the product of depth elements of a with that many rows of b.
//
//go:noescape
func addRow(c, a, b *float32, depth, bDepth int)
