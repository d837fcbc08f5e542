package graph

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
)

// Reshape gives its operand's elements, in row-major order, another shape. It is a view only of
// an operand whose merged axes are contiguous: see Strided.
type Reshape struct{ Shape []dim.Expr }

// block is a run of axes that a reshape turns into another run with as many elements.
type block struct{ from, to []int }

// blocks divides a reshape as finely as the algebra can prove. Axes of size 1 are in none.
func (op Reshape) blocks(in Type) []block {
	long := func(shape []dim.Expr) []int {
		return slices.DeleteFunc(Axes(len(shape)), func(axis int) bool { return shape[axis] == dim.One })
	}
	var blocks []block
	from, to := long(in.Shape), long(op.Shape)
	for len(from) > 0 && len(to) > 0 {
		i, j, have, want := 1, 1, in.Shape[from[0]], op.Shape[to[0]]
		// After an empty axis, the sizes of the others need not match.
		for (have != want || have == dim.Expr{}) && (i < len(from) || j < len(to)) {
			if _, splits := have.DivExactly(want); j < len(to) && (splits || i == len(from)) {
				want, j = want.Mul(op.Shape[to[j]]), j+1
			} else {
				have, i = have.Mul(in.Shape[from[i]]), i+1
			}
		}
		blocks = append(blocks, block{from[:i], to[:j]})
		from, to = from[i:], to[j:]
	}
	if len(from)+len(to) > 0 {
		blocks = append(blocks, block{from, to})
	}
	return blocks
}

// Merges reports whether the reshape joins axes. One that does not is a view of any operand.
func (op Reshape) Merges(in Type) bool {
	return slices.ContainsFunc(op.blocks(in), func(b block) bool { return len(b.from) > 1 })
}

// contiguous reports whether strides let each run of merged axes count as one axis.
func (op Reshape) contiguous(in Type, strides []dim.Expr) bool {
	for _, b := range op.blocks(in) {
		for i := 1; i < len(b.from); i++ {
			if outer, inner := b.from[i-1], b.from[i]; strides[outer] != strides[inner].Mul(in.Shape[inner]) {
				return false
			}
		}
	}
	return true
}

// Source counts through merged axes on the innermost of them, past its size.
func (op Reshape) Source(in Type, index []dim.Expr) []dim.Expr {
	source := make([]dim.Expr, in.Rank())
	for _, b := range op.blocks(in) {
		var flat dim.Expr
		for _, axis := range b.to {
			flat = flat.Mul(op.Shape[axis]).Add(index[axis])
		}
		if len(b.from) > 0 {
			source[b.from[len(b.from)-1]] = flat
		}
	}
	return source
}

func (op Reshape) infer(c *checker, in []Type) []Type {
	c.plain(in, 1)
	out := Tensor(in[0].Elem, op.Shape...)
	for _, d := range op.Shape {
		if !slices.Contains(in[0].Shape, d) {
			c.constrainSizes(d)
		}
	}
	if have, want := in[0].Len(), out.Len(); have != want {
		c.constrain(have.Sub(want), "cannot reshape {} elements to a shape of {}", have, want)
	}
	if in[0].Layout.Order == nil {
		out.Layout = in[0].Layout
		return []Type{out}
	}
	if !op.contiguous(in[0], in[0].Strides()) {
		return []Type{out}
	}
	// Each new axis takes the place of the old axes that it came from.
	place := make([]int, out.Rank())
	for _, b := range op.blocks(in[0]) {
		for _, axis := range b.to {
			if len(b.from) > 0 {
				place[axis] = slices.Index(in[0].Order(), b.from[0])
			}
		}
	}
	order := Axes(out.Rank())
	slices.SortStableFunc(order, func(a, b int) int { return place[a] - place[b] })
	return []Type{out.laidOut(order, in[0].Layout.Packing)}
}
