package differential

import (
	"fmt"
	"math/rand/v2"

	"github.com/smelt/smelt/internal/support/dtype"
)

// blockProduct multiplies by weights that are quantised in blocks, at times with a tied embedding
// table before them, or with a second product beside them.
func blockProduct(g *generator, x tensor) tensor {
	if g.defined { // other runtimes round the activations in other ways
		return matMul(g, x)
	}
	bits, block := pick(g, 4, 8, 4, 2), pick(g, 32, 16, 64, 128)
	x = g.summable(g.as(g.ranked(x, 1), dtype.Float32, dtype.Float16))
	if depth := x.shape[x.rank()-1]; depth.varies() || depth[0] == 0 || x.special || x.slack > 0 || g.oneIn(2) {
		x = g.plain(x.elem, false, g.size(2), g.size(33), fixed(pick(g, block, 3*block, block+7)))
	}
	last := x.rank() - 1
	depth, columns := x.shape[last][0], fixed(max(g.extent(min(room(x.shape[:last]), 130)), 1))
	blocks := (depth + block - 1) / block
	weights := func() []tensor {
		return []tensor{g.bytes(dtype.Uint8, !g.oneIn(16), false, columns, fixed(blocks), fixed(block*bits/8)), g.among(x.elem, shape{columns, fixed(blocks)}, 0.125, 0.25)}
	}
	weight := margin{bound: float64(int(1)<<bits) / 4, grain: 0x1p-6, signless: true}
	w := weights()
	if depth%block == 0 && g.oneIn(4) {
		ids, bytes := g.indices(columns, g.size(17)), fixed(depth*bits/8)
		table := g.node(w[0].shaped(columns, bytes), "Reshape", w[0], g.vector(columns, bytes))
		op := fmt.Sprintf("com.microsoft.GatherBlockQuantized<bits = %d, block_size = %d>", bits, block)
		x, last = g.node(x.shaped(ids.shape[0], fixed(depth)).within(weight), op, table, ids, w[1]), 1
	} else if g.oneIn(2) {
		w = append(w, g.bytes(dtype.Uint8, true, false, columns, fixed((blocks*bits+7)/8)))
	} else if g.oneIn(2) {
		w = append(w, g.among(x.elem, w[1].shape, 0, 1, 2.5, 3))
	}
	level := pick(g, 4, 0)
	if level == 4 {
		weight.grain = 0
	}
	y := x.shaped(with(x.shape, last, columns)...).within(x.times(weight).summed(x.elem, depth))
	op := fmt.Sprintf("com.microsoft.MatMulNBits<K = %d, N = %d, bits = %d, block_size = %d, accuracy_level = %d>", depth, columns[0], bits, block, level)
	product := func(w []tensor) tensor { return g.node(y, op, append([]tensor{x}, w...)...) }
	if g.oneIn(4) {
		return g.binary("Add", product(w), product(weights()))
	}
	return product(w)
}

// attended is the margin of a weighted mean of so many plain values, whose scores are at most 64.
func attended(keys int) margin {
	return margin{bound: 4, signless: true}.loose(dtype.Float32, float64(keys)+256)
}

// lengths returns how many queries and keys an attention has: those of a step of decoding, or of a
// prompt, with at times more keys than one block or chunk holds.
func (g *generator) lengths() (queries, keys size) {
	queries = pick(g, size{1, 3, 7}, size{50, 1, 2}, one, fixed(19))
	return queries, queries.plus(pick(g, size{0, 140, 9}, size{270, 0, 300}, fixed(16), fixed(272)))
}

// groupedAttention extends a KV cache in which each sequence has a length of its own, and attends to it.
func groupedAttention(g *generator, x tensor) tensor {
	if g.defined { // other runtimes have more rules for its lengths
		return attention(g, x)
	}
	batch, kvHeads, width := pick(g, one, size{2, 1, 2}), pick(g, 1, 2), pick(g, 16, 5, 8)
	heads := kvHeads * pick(g, 3, 1, 2, 9)
	queries, total := g.lengths()
	old := total.each(func(run, n int) int { return n - queries[run] }).plus(fixed(pick(g, 0, 0, 60)))
	of := func(heads int) tensor { return g.plain(dtype.Float32, false, batch, queries, fixed(heads*width)) }
	past := func() tensor { return g.plain(dtype.Float32, false, batch, fixed(kvHeads), old, fixed(width)) }
	last := g.given(tensor{elem: dtype.Int32, shape: shape{batch}}, false, func(r *rand.Rand, run, i int) uint64 {
		return uint64(total[run] - 1 - i*r.IntN(total[run]))
	})
	in := []tensor{of(heads), of(kvHeads), of(kvHeads), past(), past(), last, g.sizes(shape{total})}
	in[6] = g.node(tensor{elem: dtype.Int32}, "Cast<to = 6>", in[6])
	g.scope = g.scope[:len(g.scope)-1]
	present := in[3].shaped(with(in[3].shape, 2, total.each(func(run, n int) int { return max(n, old[run]) }))...)
	op := fmt.Sprintf("com.microsoft.GroupQueryAttention<num_heads = %d, kv_num_heads = %d, scale = 0.25, local_window_size = %d, smooth_softmax = %d>",
		heads, kvHeads, pick(g, -1, 5, 150), g.flag())
	return g.several([]tensor{in[0].within(attended(total.most())), present, present}, op, in...)[pick(g, 0, 0, 0, 1)]
}

// maskedAttention hides keys as exporters do. Each query sees a run of them, which may be empty.
func maskedAttention(g *generator, _ tensor) tensor {
	queries, keys := g.lengths()
	heads, width := fixed(2), fixed(pick(g, 8, 16, 3))
	of := func(dims ...size) tensor { return g.plain(dtype.Float32, false, append(shape{heads}, dims...)...) }
	scores := g.binary("Mul", g.product(of(queries, width), g.transposed(of(keys, width), []int{0, 2, 1})), g.scalar(dtype.Float32, 0.25))
	for range 1 + g.flag() {
		var first, end int
		visible := g.given(tensor{elem: dtype.Bool, shape: shape{pick(g, queries, one), keys}}, false, func(r *rand.Rand, run, i int) uint64 {
			if i %= keys[run]; i == 0 {
				first, end = r.IntN(1+keys[run]/4), keys[run]-r.IntN(1+keys[run]*r.IntN(3)/2)
			}
			return dtype.Bool.FromInt(int64(max(min(i-first+1, end-i), 0)))
		})
		hidden := g.scalar(dtype.Float32, -0x1p120)
		if g.oneIn(2) {
			scores = g.node(scores, "Where", visible, scores, hidden)
		} else {
			scores = g.node(scores, "Add", scores, g.node(visible.typed(dtype.Float32), "Where", visible, g.scalar(dtype.Float32, 0), hidden))
		}
	}
	weights := g.node(scores, "Softmax", scores)
	y := g.node(scores.shaped(heads, queries, width).within(attended(keys.most())), "MatMul", weights, of(keys, width))
	g.scope = []tensor{y} // the margins of the others are not true
	return y
}

// projections multiplies x by two or three matrices of one shape, and combines the results.
func projections(g *generator, x tensor) tensor {
	x = g.summable(g.float(g.ranked(x, 2)))
	depth, columns := x.shape[x.rank()-1], g.columns(x)
	project := func() tensor {
		y := g.product(x, g.factor(x, depth, columns))
		if g.oneIn(2) {
			y = g.binary("Add", y, g.plain(x.elem, true, columns))
		}
		return y
	}
	y := g.binary("Sub", project(), project())
	if g.oneIn(2) {
		z := project()
		y = g.node(y.shaped(with(y.shape, 0, y.shape[0].plus(y.shape[0]))...).within(y.or(z.margin)), "Concat<axis = 0>", y, z)
	}
	return y
}
