package differential

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
)

// The steps here are loops in which a size, a rank or an axis depends on data, and changes from one trip
// to the next. The generator cannot name such a size, so it follows only what comes out of the loop.

// ragged takes a different number of slices of x in each trip. It sums them, and also joins them all.
func ragged(g *generator, x tensor) tensor {
	x = g.summable(g.as(g.filled(x, 1), dtype.Float32, dtype.Int32, dtype.Int64))
	axis, most := g.axis(x), min(room(x.shape), 4)
	trips := size{}.each(func(int, int) int { return g.between(1, most) })
	take, total := pick(g, bag, masked)(g, x, axis, trips)
	count, going, joined := tensor{name: g.name("i"), elem: dtype.Int64}, tensor{name: g.name("go"), elem: dtype.Bool}, x
	joined.name = g.name("joined")
	text, _ := g.subgraph(fmt.Sprintf("%s, %s, %s", count.declaration(), going.declaration(), joined.anyShape()), func() []tensor {
		piece := pick(g, unchanged, squeezedIfLone, paddedAndCut)(g, take(count), axis)
		return []tensor{going, g.node(x, fmt.Sprintf("Concat<axis = %d>", axis), joined, piece), g.node(x, "ReduceSum", piece, g.list(axis))}
	})
	sums := x.shaped(append(shape{trips}, with(x.shape, axis, one)...)...).within(x.summed(x.elem, x.shape[axis].most()))
	results := []tensor{x.shaped(with(x.shape, axis, x.shape[axis].plus(total))...), sums}
	return pick(g, g.several(results, "Loop<body = "+text+">", g.each(dtype.Int64, trips), g.each(dtype.Bool, one), x)...)
}

// integers adds a node of int64 whose shape the generator does not follow.
func (g *generator) integers(op string, in ...tensor) tensor {
	return g.node(tensor{elem: dtype.Int64}, op, in...)
}

// bag takes the slices between two offsets, as torch exports an EmbeddingBag. total counts them all.
func bag(g *generator, x tensor, axis int, trips size) (take func(count tensor) tensor, total size) {
	var last size
	offsets := g.given(tensor{elem: dtype.Int64, shape: shape{trips.plus(one)}}, false, func(r *rand.Rand, run, i int) uint64 {
		next := r.IntN(x.shape[axis][run] + 1)
		if i > 0 {
			total[run] += max(next-last[run], 0)
		}
		last[run] = next
		return uint64(next)
	})
	return func(count tensor) tensor {
		first := g.integers("Reshape", count, g.list(-1))
		second := g.integers("Add", first, g.list(1))
		bounds := []tensor{x, g.integers("Slice", offsets, first, second), g.integers("Slice", offsets, second, g.integers("Add", second, g.list(1)))}
		if axis > 0 || g.oneIn(2) {
			bounds = append(bounds, g.list(axis))
		}
		return g.node(x, "Slice", bounds...)
	}, total
}

// masked takes the slices that a row of a mask picks. If there is one, its index is a scalar on the way.
func masked(g *generator, x tensor, axis int, trips size) (take func(count tensor) tensor, total size) {
	masks := g.given(tensor{elem: dtype.Bool, shape: shape{trips, x.shape[axis]}}, false, func(r *rand.Rand, run, _ int) uint64 {
		if r.IntN(x.shape[axis][run]+1) > 1 {
			return 0
		}
		total[run]++
		return 1
	})
	return func(count tensor) tensor {
		mask := g.node(masks, "Gather", masks, count)
		if g.oneIn(2) {
			return g.node(x, fmt.Sprintf("Compress<axis = %d>", axis), x, mask)
		}
		found := g.integers("Abs", g.integers("Squeeze", g.integers("NonZero", mask)))
		return g.node(x, fmt.Sprintf("Gather<axis = %d>", axis), x, g.integers("Reshape", found, g.list(-1)))
	}, total
}

// The functions below give x back, by a detour.

func unchanged(_ *generator, x tensor, _ int) tensor { return x }

// squeezedIfLone drops the axis where its size is 1, as TorchScript exports squeeze(axis).
func squeezedIfLone(g *generator, x tensor, axis int) tensor {
	dims := g.integers("Shape", x)
	lone := g.node(tensor{elem: dtype.Bool}, "Equal", g.integers("Gather", dims, g.list(axis)), g.list(1))
	then, _ := g.subgraph("", func() []tensor { return []tensor{g.node(x, "Squeeze", x, g.list(axis))} })
	otherwise, _ := g.subgraph("", func() []tensor { return []tensor{x} })
	y := g.node(x, fmt.Sprintf("If<then_branch = %s, else_branch = %s>", then, otherwise), lone)
	return g.node(x, "Reshape<allowzero = 1>", g.node(x, "Max", y, y), dims)
}

// paddedAndCut pads x by its own size along axis, and slices that off again.
func paddedAndCut(g *generator, x tensor, axis int) tensor {
	extent := g.integers(fmt.Sprintf("Shape<start = %d, end = %d>", axis, axis+1), x)
	pads := slices.Repeat([]tensor{g.list(0)}, 2*x.rank())
	pads[axis] = extent
	padded := g.node(x, "Pad", x, g.integers("Concat<axis = 0>", pads...))
	return g.node(x, "Slice", padded, extent, g.integers("Add", extent, extent), g.list(axis))
}

// sumsByTrip takes the running sums of x along another axis in each trip.
func sumsByTrip(g *generator, x tensor) tensor {
	x = g.summable(g.as(g.filled(x, 1), dtype.Float32, dtype.Int32, dtype.Int64))
	trips := size{}.each(func(int, int) int { return g.between(1, min(x.rank(), room(x.shape))) })
	count, going := tensor{name: g.name("i"), elem: dtype.Int64}, tensor{name: g.name("go"), elem: dtype.Bool}
	text, _ := g.subgraph(count.declaration()+", "+going.declaration(), func() []tensor { return []tensor{going, g.node(x, "CumSum", x, count)} })
	longest := slices.MaxFunc(x.shape, func(a, b size) int { return a.most() - b.most() })
	y := x.shaped(append(shape{trips}, x.shape...)...).within(x.summed(x.elem, longest.most()))
	return g.node(y, "Loop<body = "+text+">", g.each(dtype.Int64, trips), g.each(dtype.Bool, one))
}
