package differential

import (
	"fmt"
	"math/rand/v2"

	"github.com/smelt/smelt/internal/support/dtype"
)

// codes are bytes, with their zero point and a scale that is a power of two.
type codes struct{ tensor, scale, zero tensor }

// centred is the margin of codes less their zero point.
var centred = margin{bound: 255, grain: 1}

// bytes returns any of a type's codes, or only the 64 in the middle.
func (g *generator) bytes(elem dtype.Type, constant, narrow bool, dims ...size) tensor {
	return g.given(tensor{elem: elem, shape: dims, margin: centred}, constant, func(r *rand.Rand, _, _ int) uint64 {
		if narrow {
			return elem.FromInt(elem.Int(elem.Lowest()) + 96 + r.Int64N(64))
		}
		return elem.FromInt(r.Int64N(256))
	})
}

func (g *generator) byteType() dtype.Type {
	if g.defined { // some runtimes saturate the products of mixed signs
		return dtype.Uint8
	}
	return pick(g, dtype.Uint8, dtype.Int8)
}

func (g *generator) quantised(x tensor) codes {
	elem := g.byteType()
	q := codes{scale: g.among(dtype.Float32, nil, 0.125, 0.25), zero: g.bytes(elem, !g.oneIn(4), false)}
	if x.elem != dtype.Float32 || x.slack > 0 || g.oneIn(2) {
		q.tensor = g.bytes(elem, false, false, x.shape...)
	} else {
		q.tensor = g.node(x.typed(elem).within(centred), "QuantizeLinear", x, q.scale, q.zero)
	}
	return q
}

// weights have one zero point and scale, or one for each of their columns.
func (g *generator) weights(dims shape, columns size, each bool) codes {
	elem, narrow, along := g.byteType(), g.oneIn(2), shape{}
	if each && !columns.varies() && g.oneIn(2) {
		along = shape{columns}
	}
	q := codes{g.bytes(elem, true, narrow, dims...), g.among(dtype.Float32, along, 0.125, 0.25), g.bytes(elem, true, narrow, along...)}
	if g.oneIn(4) {
		q.zero = g.among(elem, along, 0)
	}
	return q
}

func (g *generator) dequantised(q codes, axis int) tensor {
	y := q.tensor.typed(dtype.Float32).within(margin{bound: 64, grain: 0.125, signless: true})
	return g.node(y, fmt.Sprintf("DequantizeLinear<axis = %d>", axis), q.tensor, q.scale, q.zero)
}

func quantisedMatMul(g *generator, x tensor) tensor {
	if x = g.ranked(x, 2); g.defined { // a sum of no terms is left unwritten by some runtimes
		x = g.filled(x, 2)
	}
	last := x.rank() - 1
	depth, columns := x.shape[last], g.columns(x)
	a, w := g.quantised(x), g.weights(shape{depth, columns}, columns, true)
	y := tensor{elem: dtype.Int32, shape: with(x.shape, last, columns), margin: centred.times(centred).summed(dtype.Int32, depth.most())}
	switch {
	case g.oneIn(2):
		return g.node(y, "MatMulInteger", a.tensor, w.tensor, a.zero, w.zero)
	case y.fits(dtype.Float32) && g.oneIn(4):
		zero := g.bytes(a.zero.elem, true, true)
		return g.node(y.typed(zero.elem), "QLinearMatMul", a.tensor, a.scale, a.zero, w.tensor, w.scale, w.zero, g.scalar(dtype.Float32, 32), zero)
	case g.oneIn(4):
		return g.product(g.summable(g.as(x, dtype.Float32)), g.dequantised(w, 1))
	}
	return g.product(g.dequantised(a, 0), g.dequantised(w, 1))
}

func quantisedConv(g *generator, x tensor) tensor {
	x = g.image(x)
	attributes, dims, result := g.filters(x)
	if a := g.quantised(x); g.oneIn(2) {
		w := g.weights(dims, dims[0], !g.defined)
		y := tensor{elem: dtype.Int32, shape: result, margin: centred.times(centred).summed(dtype.Int32, dims[1:].count()[0])}
		return g.node(y, "ConvInteger"+attributes, a.tensor, w.tensor, a.zero, w.zero)
	} else {
		return g.convolved(attributes, g.dequantised(a, 0), g.dequantised(g.weights(dims, dims[0], true), 0), result)
	}
}

func quantisedPool(g *generator, x tensor) tensor {
	return pool(g, g.dequantised(g.quantised(g.image(x)), 0))
}
