package differential

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
)

// factor returns what x is multiplied by: most often weights.
func (g *generator) factor(x tensor, dims ...size) tensor {
	if g.oneIn(2) {
		if y := g.twin(x.elem, dims...); y.bound <= 64 && x.times(y.margin).telling() {
			return y
		}
	}
	if x.elem == dtype.Float32 && g.oneIn(8) {
		return g.cast(g.plain(pick(g, dtype.Float16, dtype.Int8), true, dims...), x.elem)
	}
	return g.plain(x.elem, true, dims...)
}

// columns is a width for the product of x, which keeps that and the other factor small.
func (g *generator) columns(x tensor) size {
	last := x.rank() - 1
	return g.size(min(room(x.shape[:last]), 4*room(x.shape[last:])))
}

func (g *generator) product(x, y tensor) tensor {
	rows, last := x.rank()-2, y.rank()-1
	batch, _ := x.shape[:rows].joint(y.shape[:last-1])
	m := x.times(y.margin).summed(x.elem, y.shape[last-1].most())
	return g.node(x.shaped(append(batch, x.shape[rows], y.shape[last])...).within(m), "MatMul", x, y)
}

func matMul(g *generator, x tensor) tensor {
	x = g.summable(g.ranked(x, 2))
	dims := shape{x.shape[x.rank()-1], g.columns(x)}
	if g.oneIn(16) {
		y := g.factor(x, dims[0])
		return g.node(x.shaped(x.shape[:x.rank()-1]...).within(x.times(y.margin).summed(x.elem, dims[0].most())), "MatMul", x, y)
	}
	if batch := slices.Clone(x.shape[:x.rank()-2]); batch.count().most() <= room(dims) && g.oneIn(2) {
		for axis := range batch {
			if g.oneIn(4) {
				batch[axis] = one
			}
		}
		dims = append(batch, dims...)
	}
	y := g.product(x, g.factor(x, dims...))
	if g.oneIn(2) {
		y = g.binary("Add", y, g.plain(x.elem, true, dims[len(dims)-1]))
	}
	if g.oneIn(4) {
		y = g.binary("Mul", y, g.among(x.elem, dims[len(dims)-1:], 2, -1, 3))
	}
	return y
}

func gemm(g *generator, x tensor) tensor {
	if x = g.summable(g.float(x)); x.rank() != 2 {
		x = g.plain(x.elem, false, g.shape(2, mostElements/4)...)
	}
	flipX, flipY := g.flag(), g.flag()
	rows, depth := x.shape[flipX], x.shape[1-flipX]
	columns := g.columns(x.shaped(rows, depth))
	y, bias := g.factor(x, []shape{{depth, columns}, {columns, depth}}[flipY]...), g.plain(x.elem, true, pick(g, shape{columns}, shape{rows, one})...)
	half := margin{bound: 1, grain: 0.5}
	m := x.times(y.margin).times(half).summed(x.elem, depth.most()).plus(bias.plus(bias.margin)).summed(x.elem, 1)
	return g.node(x.shaped(rows, columns).within(m), fmt.Sprintf("Gemm<transA = %d, transB = %d, alpha = 0.5, beta = 2.0>", flipX, flipY), x, y, bias)
}

// scaledProduct has a constant factor on a view that is multiplied.
func scaledProduct(g *generator, x tensor) tensor {
	x = transpose(g, g.summable(g.float(g.ranked(x, 2))))
	return matMul(g, g.binary("Mul", x, g.among(x.elem, nil, 0.5, 0.25, -0.5)))
}

func attention(g *generator, q tensor) tensor {
	if q = g.summable(g.float(g.ranked(q, 2))); q.shape[:q.rank()-1].count().most() > 200 || q.shape[q.rank()-1].most() > 65 {
		q = g.plain(q.elem, false, g.size(3), g.size(33), g.size(17))
	}
	last := q.rank() - 1
	batch, keys := q.shape[:last-1:last-1], g.size(min(65, room(q.shape[:last])))
	k := g.transposed(g.plain(q.elem, false, append(batch, keys, q.shape[last])...), append(axes(last-1), last, last-1))
	scale := g.among(q.elem, nil, 0.125, 0.25)
	if g.oneIn(2) {
		k = g.binary("Mul", k, scale)
	}
	scores := g.binary("Mul", g.product(q, k), scale)
	if g.oneIn(2) {
		mask := g.twin(q.elem, pick(g, shape{keys}, shape{q.shape[last-1], keys})...)
		scores = g.binary("Add", scores, g.summable(mask))
	}
	var weights tensor
	if g.oneIn(4) { // a row kernel that is exact
		scores = g.summable(scores)
		weights = g.binary("Sub", scores, g.reduced(scores, []int{last - g.flag()}, true))
	} else {
		weights = g.softmax(scores, last)
	}
	return g.product(weights, g.plain(q.elem, g.oneIn(8), append(batch, keys, g.size(33))...))
}

// tiedWeights gathers from a table, and multiplies by it.
func tiedWeights(g *generator, x tensor) tensor {
	rows := fixed(1 + g.extent(65))
	table := g.plain(g.float(x).elem, true, rows, fixed(g.extent(33)))
	ids := g.indices(rows, g.size(17))
	x = g.node(table.shaped(ids.shape[0], table.shape[1]), "Gather", table, ids)
	return g.product(x, g.transposed(table, []int{1, 0}))
}

// A window is how a kernel slides over an image.
type window struct {
	attributes   string
	taps, places shape
}

// window fits the spatial axes of x in every run.
func (g *generator) window(x tensor, dilates bool) (w window) {
	var taps, strides, dilations, before, after []int
	for _, d := range x.shape[2:] {
		k, stride, dilation := pick(g, 3, 1, 2, 5, 3, 5, 8), pick(g, 1, 1, 2, 3), 1
		low, high := g.between(0, min(k-1, 2)), g.between(0, min(k-1, 2))
		if dilates && g.oneIn(4) {
			dilation = 2
		}
		if (k-1)*dilation >= d.least()+low+high {
			k, low, high = 1, 0, 0
		}
		taps, strides, dilations, before, after = append(taps, k), append(strides, stride), append(dilations, dilation), append(before, low), append(after, high)
		w.taps = append(w.taps, fixed(k))
		w.places = append(w.places, d.each(func(_, n int) int { return (n+low+high-(k-1)*dilation-1)/stride + 1 }))
	}
	w.attributes = fmt.Sprintf("kernel_shape = %s, strides = %s, dilations = %s, pads = %s", ints(taps...), ints(strides...), ints(dilations...), ints(append(before, after...)...))
	return w
}

// image returns x if a convolution can take it, and else a new tensor.
func (g *generator) image(x tensor) tensor {
	if x.rank() < 3 || x.shape[1].varies() || x.shape[1][0] > 65 {
		x = g.fresh(x.elem, append(shape{g.size(2), fixed(g.extent(33))}, g.shape(pick(g, 2, 1, 2, 3), 150)...)...)
	}
	return g.filled(x, 3)
}

// filters returns the attributes of a convolution of x, and the shapes of its weights and its result.
func (g *generator) filters(x tensor) (attributes string, weights, result shape) {
	w, channels := g.window(x, true), x.shape[1][0]
	groups := pick(g, 1, channels, 1, 2, 4)
	if channels%groups != 0 {
		groups = 1
	}
	filters := fixed(groups * max(g.extent(min(room(with(x.shape, 1, one)), 65, 2*room(append(w.taps, x.shape[1]))*groups)/groups), 1))
	return fmt.Sprintf("<group = %d, %s>", groups, w.attributes), append(shape{filters, fixed(channels / groups)}, w.taps...), append(shape{x.shape[0], filters}, w.places...)
}

func conv(g *generator, x tensor) tensor {
	x = g.summable(g.image(g.float(x)))
	attributes, weights, result := g.filters(x)
	return g.convolved(attributes, x, g.plain(x.elem, !g.oneIn(8), weights...), result)
}

// joinedConvs puts the channels of two convolutions side by side, as an inception block does.
func joinedConvs(g *generator, x tensor) tensor {
	x = g.summable(g.image(g.float(x)))
	attributes, weights, result := g.filters(x)
	a, b := g.convolved(attributes, x, g.plain(x.elem, true, weights...), result), g.convolved(attributes, x, g.plain(x.elem, true, weights...), result)
	y := g.node(a.shaped(with(result, 1, result[1].plus(result[1]))...).within(a.or(b.margin)), "Concat<axis = 1>", a, b)
	if g.oneIn(2) {
		y = g.binary("Mul", y, g.among(y.elem, nil, 2, -1, 3))
	}
	return y
}

// convolved may add a bias and a batch norm.
func (g *generator) convolved(attributes string, x, w tensor, result shape) tensor {
	in, m := []tensor{x, w}, x.times(w.margin).summed(x.elem, w.shape[1:].count()[0]+1)
	if g.oneIn(2) {
		in = append(in, g.plain(x.elem, true, result[1]))
		m = m.plus(in[2].margin).summed(x.elem, 1)
	}
	// These may be taken by Winograd's method, which rounds, and spreads a NaN over a tile.
	if slices.Equal(w.shape[2:], shape{fixed(3), fixed(3)}) && min(w.shape[0][0], w.shape[1][0]) >= 16 {
		if m = m.loose(x.elem, 16); x.special {
			in[0] = g.plain(x.elem, false, x.shape...)
		}
	}
	y := g.node(x.shaped(result...).within(m), "Conv"+attributes, in...)
	if !g.oneIn(2) {
		return y
	}
	channels := result[1:2]
	scale, variance := g.among(x.elem, channels, 1, 2, -1, 0.5), g.among(x.elem, channels, 0, 3, 15)
	bias, mean := g.plain(x.elem, true, channels...), g.plain(x.elem, true, channels...)
	m = y.plus(mean.margin).times(margin{bound: 2, grain: 0.125}).plus(bias.margin).summed(x.elem, 1)
	return g.node(y.within(m), "BatchNormalization<epsilon = 1.0>", y, scale, bias, mean, variance)
}

// wideConv has the shape for which Winograd's method pays.
func wideConv(g *generator, _ tensor) tensor {
	channels, filters := fixed(pick(g, 32, 33, 48)), fixed(pick(g, 32, 35, 48))
	sides := shape{pick(g, fixed(8), fixed(7), size{5, 3, 9}), pick(g, fixed(8), fixed(13), size{3, 6, 11})}
	pads := []int{g.between(0, 2), g.flag(), g.flag(), g.flag()}
	x := g.plain(dtype.Float32, false, pick(g, one, one, size{1, 2, 1}), channels, sides[0], sides[1])
	result := shape{x.shape[0], filters, sides[0].plus(fixed(pads[0] + pads[2] - 2)), sides[1].plus(fixed(pads[1] + pads[3] - 2))}
	// It is left out for weights that take few values.
	w := tensor{elem: x.elem, shape: shape{filters, channels, fixed(3), fixed(3)}, margin: margin{bound: 4, grain: 1.0 / 32}}
	w = g.given(w, true, func(r *rand.Rand, _, _ int) uint64 { return x.elem.FromFloat(float64(r.IntN(257)-128) / 32) })
	return g.convolved("<pads = "+ints(pads...)+">", x, w, result)
}

// largeImage slides a window over an image of several tasks, whose channels come first or last.
func largeImage(g *generator, _ tensor) tensor {
	dims := pick(g,
		shape{fixed(3), size{18, 5, 9}, size{70, 131, 17}}, shape{fixed(8), fixed(10), fixed(67)}, shape{fixed(2), size{600, 40, 257}},
		shape{fixed(24), size{9, 17, 6}, size{30, 8, 15}}, shape{fixed(65), fixed(9), fixed(14)}, shape{fixed(16), size{5, 6, 7}, fixed(50)})
	batch := pick(g, one, size{1, 2, 1})
	var x tensor
	if g.oneIn(2) {
		x = g.plain(dtype.Float32, false, append(shape{batch}, dims...)...)
	} else {
		x = g.plain(dtype.Float32, false, slices.Concat(shape{batch}, dims[1:], dims[:1])...)
		x = g.transposed(x, append([]int{0, len(dims)}, axes(len(dims))[1:]...))
	}
	return pick[step](g, conv, conv, pool, quantisedConv)(g, x)
}

// severalRows multiplies by columns that lie along the depth, as in a search among vectors.
func severalRows(g *generator, _ tensor) tensor {
	depth := pick(g, fixed(64), size{65, 3, 70})
	columns := g.plain(dtype.Float32, false, pick(g, fixed(130), size{300, 128, 9}), depth)
	return g.product(g.plain(dtype.Float32, false, pick(g, fixed(8), size{5, 17, 32}, size{26, 2, 33}), depth), g.transposed(columns, []int{1, 0}))
}

func pool(g *generator, x tensor) tensor {
	x = g.summable(g.image(g.float(x)))
	w := g.window(x, false)
	y := x.shaped(append(x.shape[:2:2], w.places...)...)
	if y.signless = true; g.oneIn(2) {
		return g.node(y, "MaxPool<"+w.attributes+">", x)
	}
	op := fmt.Sprintf("AveragePool<count_include_pad = %d, %s>", g.flag(), w.attributes)
	return g.node(y.within(y.loose(x.elem, float64(w.taps.count()[0])/2+2)), op, x)
}
