package differential

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/support/dtype"
)

// subgraph returns the text of the graph whose nodes body adds, and its outputs.
func (g *generator) subgraph(inputs string, body func() []tensor) (string, []tensor) {
	nodes, scope := g.nodes, slices.Clone(g.scope)
	g.nodes = nil
	outputs := body()
	for i, y := range outputs { // some runtimes want each to be made within
		outputs[i] = g.node(y, "Identity", y)
	}
	text := fmt.Sprintf("body(%s) => (%s) {\n\t\t%s\n\t}", inputs, list(outputs, tensor.anyShape), strings.Join(g.nodes, "\n\t\t"))
	g.nodes, g.scope = nodes, scope
	return text, outputs
}

// each returns a scalar with the given value in each run.
func (g *generator) each(elem dtype.Type, values size) tensor {
	return g.given(tensor{elem: elem}, !values.varies() && g.oneIn(2), func(_ *rand.Rand, run, _ int) uint64 { return uint64(values[run]) })
}

// branch has arms whose results have one rank, but any sizes.
func branch(g *generator, x tensor) tensor {
	x = g.ranked(x, 1)
	arm := func() (string, tensor) {
		text, outputs := g.subgraph("", func() []tensor {
			y := g.as(g.onward(x, 3), x.elem)
			if y.rank() != x.rank() {
				y = g.reshaped(y, append(slices.Repeat(shape{one}, x.rank()-1), y.shape.count())...)
			}
			return []tensor{y}
		})
		return text, outputs[0]
	}
	then, a := arm()
	otherwise, b := arm()
	taken := size{}.each(func(int, int) int { return g.flag() })
	y := x.shaped().within(a.or(b.margin))
	for axis := range x.shape {
		y.shape = append(y.shape, taken.each(func(run, taken int) int { return []tensor{b, a}[taken].shape[axis][run] }))
	}
	return g.node(y, fmt.Sprintf("If<then_branch = %s, else_branch = %s>", then, otherwise), g.each(dtype.Bool, taken))
}

// loop carries one value that keeps its shape and one that grows, and stacks a third.
func loop(g *generator, x tensor) tensor {
	// Each trip ends with small whole numbers, so the carried value's margin holds for all of them.
	settle := func(x tensor) tensor {
		x = g.bounded(g.exact(x), 4)
		return g.node(x.within(margin{bound: 4, grain: 1, special: !g.defined, signless: true}), "Floor", x)
	}
	x = settle(g.float(g.ranked(x, 1)))
	trips, stacks := size{}.each(func(int, int) int { return pick(g, 2, 1, 3, 0) }), true
	if trips.least() == 0 { // the stack's other dims would be unknown
		stacks = false
	}
	count, going := tensor{name: g.name("i"), elem: dtype.Int64, margin: margin{bound: 3, grain: 1}}, tensor{name: g.name("go"), elem: dtype.Bool}
	carried, grown := x, x
	carried.name, grown.name = g.name("carried"), g.name("grown")
	text, outputs := g.subgraph(strings.Join([]string{count.declaration(), going.declaration(), carried.anyShape(), grown.anyShape()}, ", "), func() []tensor {
		g.scope = append(g.scope, carried)
		item := g.onward(carried, 3)
		next := g.as(item, x.elem)
		if !slices.Equal(next.shape, x.shape) {
			next = g.binary("Sub", x, carried)
		}
		next = settle(g.binary("Add", next, g.cast(count, x.elem)))
		outputs := []tensor{going, next, g.node(grown, "Concat<axis = 0>", grown, next)}
		if stacks {
			outputs = append(outputs, item)
		}
		return outputs
	})
	results := []tensor{x, x.shaped(with(x.shape, 0, x.shape[0].times(trips.plus(one)))...)}
	if stacks {
		results = append(results, outputs[3].shaped(append(shape{trips}, outputs[3].shape...)...))
	}
	return pick(g, g.several(results, "Loop<body = "+text+">", g.each(dtype.Int64, trips), g.each(dtype.Bool, one), x, x)...)
}
