package reference

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
)

// block is how many rows meet the columns at a time, so that they stay in a second-level cache.
const block = 16

// multiply sets out[i*stride+j] to the product of row i of a and row j of b, which are depth long.
func (w wide[T]) multiply(out []T, stride int, a, b []T, depth int) {
	rows, columns := len(a)/depth, len(b)/depth
	for top := 0; top < rows; top += block {
		check(w.ctx.Err())
		for j := 0; j < columns; j += 4 {
			// Four sums at once hide the latency of each. Past the last column, they repeat it.
			column := func(k int) []T { return b[min(j+k, columns-1)*depth:][:depth] }
			b0, b1, b2, b3 := column(0), column(1), column(2), column(3)
			for i := top; i < min(top+block, rows); i++ {
				sums := dots(a[i*depth:][:depth], b0, b1, b2, b3)
				copy(out[i*stride+j:i*stride+columns], sums[:])
			}
		}
	}
}

func dots[T number](a, b0, b1, b2, b3 []T) [4]T {
	var s0, s1, s2, s3 T
	b0, b1, b2, b3 = b0[:len(a)], b1[:len(a)], b2[:len(a)], b3[:len(a)]
	for k, x := range a {
		s0, s1, s2, s3 = s0+x*b0[k], s1+x*b1[k], s2+x*b2[k], s3+x*b3[k]
	}
	return [4]T{s0, s1, s2, s3}
}

func (w wide[T]) matMul(a, b array, shape []int) array {
	out, rank := w.alloc(dtype.Of[T](), shape), len(b.shape)
	depth, columns := b.shape[rank-2], b.shape[rank-1]
	if out.len() == 0 || depth == 0 {
		return out
	}
	batches := b.axes(0, rank-2).len()
	rows := out.len() / columns / batches
	left, right := memory[T](w.widen(a)), memory[T](w.widen(b.last(rank-2)))
	for i := range batches {
		w.multiply(memory[T](out)[i*rows*columns:], columns, left[i*rows*depth:][:rows*depth], right[i*columns*depth:][:columns*depth], depth)
	}
	return out
}

// conv multiplies the patch under each position by the filters, a group at a time.
func (w wide[T]) conv(op graph.Conv, x, weights array, shape []int) array {
	out, n := w.alloc(dtype.Of[T](), shape), len(shape)-2
	if out.len() == 0 || weights.len() == 0 {
		return out
	}
	before, padded := make([]int64, n+2), slices.Clone(x.shape)
	for i := range n {
		before[1+i] = w.eval(op.Before[i])
		padded[1+i] += int(before[1+i] + w.eval(op.After[i]))
	}
	x = w.pad(w.widen(x), w.alloc(dtype.Of[T](), nil), before, padded)
	for i := range n {
		x = x.windows(graph.Window{Axis: 1 + i, Stride: op.Strides[i], Dilation: op.Dilations[i]}, shape[1+i], weights.shape[i])
	}
	positions, taps := x.axes(0, n+1), x.axes(n+2, 2*n+2)

	channels, filters := weights.shape[n], shape[n+1]
	depth, perGroup := taps.len()*channels, filters/op.Groups
	elements, columns := memory[T](x), memory[T](w.widen(weights.last(graph.Axes(n+1)...)))
	var patches []T
	for group := range op.Groups {
		for i, position := range positions.offsets() {
			for _, tap := range taps.offsets() {
				patches = append(patches, elements[position+tap+group*channels:][:channels]...)
			}
			if rows := len(patches) / depth; rows == block || i == out.len()/filters-1 {
				into := memory[T](out)[(i+1-rows)*filters+group*perGroup:]
				w.multiply(into, filters, patches, columns[group*perGroup*depth:][:perGroup*depth], depth)
				patches = patches[:0]
			}
		}
	}
	return out
}
