package differential

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"pgregory.net/rapid"
)

var (
	axes     = graph.Axes
	permuted = graph.Permute[size]
	with     = graph.With[size]
)

func (g *generator) axis(x tensor) int { return x.rank() - 1 - g.between(0, x.rank()-1) }

func transpose(g *generator, x tensor) tensor {
	x = g.ranked(x, 2)
	return g.transposed(x, rapid.Permutation(axes(x.rank())).Draw(g.t, ""))
}

func (g *generator) transposed(x tensor, perm []int) tensor {
	return g.node(x.shaped(permuted(x.shape, perm)...), "Transpose<perm = "+ints(perm...)+">", x)
}

// reshape adds an axis, merges two, divides one, or deals the elements out anew.
func reshape(g *generator, x tensor) tensor {
	x = g.ranked(x, 1)
	axis, dims := g.axis(x), slices.Clone(x.shape)
	switch factor := fixed(pick(g, 2, 3, 4, 16)); g.between(0, 3) {
	case 0:
		if axis > 0 {
			return g.reshaped(x, slices.Replace(dims, axis-1, axis+1, dims[axis-1].times(dims[axis]))...)
		}
	case 1:
		if rest := dims[axis].each(func(_, n int) int { return n / factor[0] }); rest.times(factor) == dims[axis] {
			return g.reshaped(x, slices.Replace(dims, axis, axis+1, pick(g, shape{rest, factor}, shape{factor, rest})...)...)
		}
	case 2:
		return g.reshaped(x, permuted(dims, rapid.Permutation(axes(x.rank())).Draw(g.t, ""))...)
	}
	axis += g.flag()
	return g.node(x.shaped(slices.Insert(dims, axis, one)...), "Unsqueeze", x, g.list(axis))
}

func (g *generator) reshaped(x tensor, dims ...size) tensor {
	asked := dims
	if axis := slices.IndexFunc(dims, size.varies); axis >= 0 && shape(with(dims, axis, one)).count().least() > 0 && g.oneIn(2) {
		asked = with(dims, axis, fixed(-1))
	}
	return g.node(x.shaped(dims...), "Reshape<allowzero = 1>", x, g.sizes(asked))
}

func slice(g *generator, x tensor) tensor {
	x = g.ranked(x, 1)
	axis, step := g.axis(x), pick(g, 1, 2, -1, 3, -2)
	start, end := fixed(pick(g, 1, 0, 2, -5, -17)), fixed(pick(g, 1<<30, -1, 4, 16, -3))
	if step < 0 {
		start, end = fixed(pick(g, -1, 1<<20, 8)), fixed(pick(g, -1<<30, 0, 1))
	} else if g.oneIn(8) {
		start = g.size(4)
	}
	length := x.shape[axis].each(func(run, n int) int {
		place := func(i, low, high int) int {
			if i < 0 {
				i += n
			}
			return min(max(i, low), high)
		}
		if step > 0 {
			return max(place(end[run], 0, n)-place(start[run], 0, n)+step-1, 0) / step
		}
		return max(place(start[run], 0, n-1)-place(end[run], -1, n-1)-step-1, 0) / -step
	})
	return g.node(x.shaped(with(x.shape, axis, length)...), "Slice", x, g.vector(start), g.vector(end), g.list(axis), g.list(step))
}

func expand(g *generator, x tensor) tensor {
	if x.rank() > 0 && g.oneIn(4) {
		axis, times := g.axis(x), fixed(min(g.between(2, 3), room(x.shape)))
		repeats := with(slices.Repeat(shape{one}, x.rank()), axis, times)
		return g.node(x.shaped(with(x.shape, axis, x.shape[axis].times(times))...), "Tile", x, g.vector(repeats...))
	}
	if !slices.Contains(x.shape, one) {
		axis := g.between(0, x.rank())
		x = g.node(x.shaped(slices.Insert(slices.Clone(x.shape), axis, one)...), "Unsqueeze", x, g.list(axis))
	}
	dims := with(x.shape, slices.Index(x.shape, one), g.size(room(x.shape)))
	return g.node(x.shaped(dims...), "Expand", x, g.sizes(dims))
}

func pad(g *generator, x tensor) tensor {
	mode := pick(g, "constant", "constant", "edge", "reflect", "wrap")
	if x = g.ranked(x, 1); mode != "constant" {
		x = g.filled(x, 1)
	}
	dims, amounts := slices.Clone(x.shape), make([]int, 2*x.rank())
	g.repeat(3, func() {
		axis := g.axis(x)
		amount := pick(g, 1, 2, -1, 9)
		if mode != "constant" {
			amount = min(max(amount, 0), x.shape[axis].least()-1)
		} else if x.shape[axis].least() < 3 {
			amount = max(amount, 0)
		}
		amounts[axis+g.flag()*x.rank()] = amount
	})
	for axis := range dims {
		dims[axis] = dims[axis].plus(fixed(amounts[axis] + amounts[axis+x.rank()]))
	}
	fill := g.plain(x.elem, g.oneIn(2))
	return g.node(x.shaped(dims...).within(x.or(fill.margin)), fmt.Sprintf("Pad<mode = %q>", mode), x, g.list(amounts...), fill)
}

func concat(g *generator, x tensor) tensor {
	x = g.ranked(x, 1)
	axis, pieces, y := g.axis(x), []tensor{x}, x
	g.repeat(3, func() {
		length := x.shape[axis]
		if g.oneIn(2) {
			length = g.size(min(room(with(x.shape, axis, one)), 33))
		}
		piece := g.twin(x.elem, with(x.shape, axis, length)...)
		if x.elem.IsNumber() && g.oneIn(2) { // one that a kernel writes
			piece = g.binary("Add", piece, piece)
		}
		pieces = slices.Insert(pieces, g.between(0, len(pieces)), piece)
		y.shape, y.margin = with(y.shape, axis, y.shape[axis].plus(length)), y.or(piece.margin)
	})
	return g.node(y, fmt.Sprintf("Concat<axis = %d>", axis), pieces...)
}

func split(g *generator, x tensor) tensor {
	x = g.ranked(x, 1)
	axis := g.axis(x)
	first := x.shape[axis].each(func(_, n int) int { return n / 2 })
	if g.oneIn(2) {
		first = fixed(g.between(0, x.shape[axis].least()))
	}
	rest := x.shape[axis].plus(first.times(fixed(-1)))
	parts := []tensor{x.shaped(with(x.shape, axis, first)...), x.shaped(with(x.shape, axis, rest)...)}
	parts = g.several(parts, fmt.Sprintf("Split<axis = %d>", axis), x, g.vector(first, rest))
	if first == rest && x.elem.IsNumber() {
		return g.binary("Mul", parts[0], parts[1])
	}
	return pick(g, parts...)
}
