package graph

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
)

// ExactSource is Source for any operand: it divides the count of merged axes among them.
func (op Reshape) ExactSource(in Type, index []dim.Expr) []dim.Expr {
	source := op.Source(in, index)
	for _, b := range op.blocks(in) {
		for i := len(b.from) - 1; i > 0; i-- {
			flat, size := source[b.from[i]], in.Shape[b.from[i]]
			source[b.from[i-1]], source[b.from[i]] = flat.Div(size), flat.Mod(size)
		}
	}
	return source
}

// Before returns the shape that an operand of a Broadcast must take, for that and then the reshape
// to be a reshape and then a broadcast. There is none if it merges a repeated axis with another.
func (op Reshape) Before(operand, broadcast Type) ([]dim.Expr, bool) {
	shape := slices.Clone(op.Shape)
	for _, b := range op.blocks(broadcast) {
		sizes := Permute(operand.Shape, b.from)
		if dim.Product(sizes...) == dim.One {
			for _, axis := range b.to {
				shape[axis] = dim.One
			}
		} else if len(b.from) == 1 && len(b.to) == 1 {
			shape[b.to[0]] = sizes[0]
		} else if !slices.Equal(sizes, Permute(broadcast.Shape, b.from)) {
			return nil, false
		}
	}
	return shape, true
}
