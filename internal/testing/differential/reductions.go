package differential

import (
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
)

func reduce(g *generator, x tensor) tensor {
	x = g.summable(g.ranked(x, 1))
	var along []int
	g.repeat(3, func() { along = append(along, g.axis(x)) })
	slices.Sort(along)
	y := g.reduced(x, slices.Compact(along), !g.oneIn(4))
	if y.rank() == x.rank() && g.usable(y) && g.oneIn(2) {
		return g.binary(pick(g, "Sub", "Mul", "Max"), x, y)
	}
	return y
}

func (g *generator) reduced(x tensor, along []int, keep bool) tensor {
	op, count := pick(g, "Sum", "Max", "Min", "Mean", "SumSquare", "L1", "Prod"), shape(permuted(x.shape, along)).count()
	y := x.shaped()
	for axis, d := range x.shape {
		if !slices.Contains(along, axis) {
			y.shape = append(y.shape, d)
		} else if keep {
			y.shape = append(y.shape, one)
		}
	}
	// Whether a long product overflows depends on its order.
	if op == "Prod" && (x.elem.IsFloat() || g.defined) && (count.most() > 4 || x.grain < 0.125) || g.defined && count.least() == 0 {
		op = "Sum"
	}
	switch op {
	case "Max", "Min":
		if y.signless = true; count.least() == 0 {
			y.margin = y.or(margin{bound: math.Inf(1), special: true})
		}
	case "Prod":
		y.bound, y.grain = math.Pow(max(x.bound, 1), float64(count.most())), math.Pow(min(x.grain, 1), float64(count.most()))
		y.margin = y.summed(x.elem, 1)
	case "SumSquare":
		y.margin = x.times(x.margin).summed(x.elem, count.most())
	case "Mean":
		y.margin = x.loose(x.elem, float64(count.most())/2+2)
		y.special, y.signless = y.special || count.least() == 0, true
	default:
		y.margin = x.summed(x.elem, count.most())
	}
	return g.node(y, fmt.Sprintf("Reduce%s<keepdims = %d>", op, map[bool]int{true: 1}[keep]), x, g.list(along...))
}

// reduceLarge reduces enough elements for the sum to be taken in pieces.
func reduceLarge(g *generator, x tensor) tensor {
	dims := pick(g, shape{fixed(130), fixed(131)}, shape{{5, 1, 9}, fixed(33), fixed(130)}, shape{fixed(17_000)}, shape{{3, 70_001, 0}}, shape{{700, 2, 0}, fixed(5)})
	x = g.fresh(g.summable(x).elem, dims...)
	if x.rank() > 1 && g.oneIn(2) {
		x = transpose(g, x)
	}
	if x = g.summable(x); g.oneIn(4) {
		return g.reduced(x, []int{g.axis(x)}, true)
	}
	return g.reduced(x, axes(x.rank()), g.oneIn(2))
}

func argReduce(g *generator, x tensor) tensor {
	x = g.exact(g.number(g.filled(x, 1)))
	axis := g.axis(x)
	y := tensor{elem: dtype.Int64, shape: with(x.shape, axis, one), margin: margin{bound: float64(x.shape[axis].most())}}
	return g.node(y, fmt.Sprintf("%s<axis = %d, select_last_index = %d>", pick(g, "ArgMax", "ArgMin"), axis, g.flag()), x)
}

func cumSum(g *generator, x tensor) tensor {
	x = g.summable(g.ranked(x, 1))
	axis := g.axis(x)
	op := fmt.Sprintf("CumSum<exclusive = %d, reverse = %d>", g.flag(), g.flag())
	return g.node(x.within(x.summed(x.elem, x.shape[axis].most())), op, x, g.scalar(dtype.Int64, float64(axis)))
}

func softmax(g *generator, x tensor) tensor {
	x = g.bounded(g.float(g.ranked(x, 1)), 64)
	return g.softmax(x, g.axis(x))
}

func (g *generator) softmax(x tensor, axis int) tensor {
	m := margin{bound: 1, slack: math.Expm1(2 * x.slack), special: x.special, signless: true}
	if x.slack > 0 {
		m = m.loose(x.elem, 2*x.bound)
	}
	return g.node(x.within(m.loose(x.elem, 16+float64(x.shape[axis].most())/2)), fmt.Sprintf("Softmax<axis = %d>", axis), x)
}

// normalize has an epsilon of 1, so that a row of equal elements does not magnify their errors.
func normalize(g *generator, x tensor) tensor {
	x = g.bounded(g.float(g.filled(x, 1)), 8)
	axis := max(x.rank()-1-g.flag(), 0)
	count := float64(x.shape[axis:].count().most())
	centred := x.plus(x.margin).loose(x.elem, count/4+8)
	centred.slack, centred.signless = centred.slack*(1+min(centred.bound, math.Sqrt(count))), true
	scale, bias := g.plain(x.elem, true, x.shape[axis:]...), g.plain(x.elem, true, x.shape[axis:]...)
	m := centred.stored(x.elem).times(scale.margin).stored(x.elem).plus(bias.margin)
	return g.node(x.within(m), fmt.Sprintf("LayerNormalization<axis = %d, epsilon = 1.0>", axis), x, scale, bias)
}

// groupNorm reduces over axes that it first merges, though they lie apart.
func groupNorm(g *generator, x tensor) tensor {
	x = transpose(g, g.summable(g.ranked(x, 3)))
	apart, first := x.shape, g.between(1, x.rank()-2)
	x = g.reshaped(x, append(apart[:first:first], apart[first:].count())...)
	y := g.reduced(x, []int{first}, true)
	if g.usable(y) && g.oneIn(2) {
		return g.reshaped(g.binary("Sub", x, y), apart...)
	}
	return y
}
