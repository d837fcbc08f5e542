package differential

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/smelt/smelt/internal/support/dtype"
)

// halves returns new float16s of up to 512, whose products pass the range of that type. The tensor
// claims to be float32, and so do those made from it, since that is what their margins follow.
func (g *generator) halves(constant bool, dims ...size) tensor {
	x := tensor{elem: dtype.Float16, shape: dims, margin: margin{bound: 512, grain: 64}}
	x = g.given(x, constant, func(r *rand.Rand, _, _ int) uint64 { return x.elem.FromInt(64 * (r.Int64N(17) - 8)) })
	return x.typed(dtype.Float32)
}

func (g *generator) half(x float64) tensor { return g.scalar(dtype.Float16, x).typed(dtype.Float32) }

// largeHalves is a float16 graph whose inputs and result are in range, though the values between are not.
func largeHalves(g *generator, x tensor) tensor {
	dims := g.filled(x, 2).shape
	scope := g.scope
	x = g.halves(false, dims...)
	var y tensor
	switch g.between(0, 2) {
	case 0:
		y = g.scaledDown(g.largeValues(x))
	case 1:
		y = g.halfNorm(x)
	default: // attention's weights, with the scale after the product
		y = g.scaledDown(g.product(x, g.halves(g.oneIn(2), dims[len(dims)-1], g.columns(x))))
		y = g.softmax(y, y.rank()-1)
	}
	if g.scope = scope; g.oneIn(2) {
		return g.node(y, "Cast<to = 1>", y)
	}
	// Runtimes differ in which ops round, so in a defined case it can only be an output.
	y.elem, y.special = dtype.Float16, g.defined
	return g.node(y, "Neg", y)
}

func (g *generator) largeValues(x tensor) tensor {
	y := g.binary("Mul", x, g.halves(g.oneIn(2), x.shape...))
	if g.oneIn(2) {
		y = g.product(x, g.halves(g.oneIn(2), x.shape[x.rank()-1], g.columns(x)))
	}
	g.repeat(3, func() {
		last := y.rank() - 1
		switch choice := g.between(0, 4); {
		case choice == 0:
			y = g.node(y, pick(g, "Neg", "Abs"), y)
		case choice == 1:
			z := g.halves(g.oneIn(2), y.shape...)
			y = g.binary(pick(g, "Add", "Sub"), y, g.binary("Mul", z, z))
		case choice == 2:
			sum := y.shaped(with(y.shape, last, one)...).within(y.summed(y.elem, y.shape[last].most()))
			y = g.node(sum, "ReduceSum", y, g.list(last))
		case g.defined: // ONNX Runtime rounds between ops that only move elements, and around subgraphs
		case choice == 3:
			y = transpose(g, y)
		default:
			arm := func(op string) string {
				text, _ := g.subgraph("", func() []tensor { return []tensor{g.node(y, op, y).typed(dtype.Float16)} })
				return text
			}
			taken := g.each(dtype.Bool, size{}.each(func(int, int) int { return g.flag() }))
			y = g.node(y, fmt.Sprintf("If<then_branch = %s, else_branch = %s>", arm("Neg"), arm("Abs")), taken)
		}
	})
	return y
}

// scaledDown divides x by powers of two until it is at most 32.
func (g *generator) scaledDown(x tensor) tensor {
	for x.bound > 32 {
		divisor := min(math.Exp2(math.Ceil(math.Log2(x.bound/32))), 1<<15)
		y := x
		y.bound, y.grain, y.slack = x.bound/divisor, x.grain/divisor, x.slack/divisor
		x = g.node(y, "Div", x, g.half(divisor))
	}
	return x
}

// halfNorm is RMSNorm as exporters spell it.
func (g *generator) halfNorm(x tensor) tensor {
	last := x.rank() - 1
	count, row := float64(x.shape[last].most()), x.shaped(with(x.shape, last, one)...)
	mean := g.node(row, "ReduceMean", g.node(x, "Pow", x, g.half(2)), g.list(last))
	root := g.node(row, "Sqrt", g.node(row, "Add", mean, g.half(1)))
	return g.node(x.within(margin{bound: math.Sqrt(count)}.loose(x.elem, count/2+8)), "Div", x, root)
}
