//go:build !amd64 || purego

package gemm

const hasRow = false

var addRow func(c, a, b *float32, depth, bDepth int)
