package differential

import (
	"fmt"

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
