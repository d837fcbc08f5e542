package differential

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"pgregory.net/rapid"
)

// A step applies some ops to x, or to a tensor like it if they cannot take x.
type step func(g *generator, x tensor) tensor

// steps lists the simple ones first, since that is the way in which a case shrinks.
func steps() []step {
	return []step{
		arithmetic, transpose, exactUnary, reshape, reduce, function, slice, matMul, cast, concat, choose, conv, softmax,
		arithmetic, expand, pad, split, gather, logic, normalize, attention, quantisedMatMul, pool, argReduce, cumSum,
		scatter, gatherElements, branch, loop, wideConv, quantisedConv, tiedWeights, reduceLarge, siblings, nonZero, gemm, scaledProduct,
		groupNorm, largeImage, largeImage, severalRows, blockProduct, projections, ragged, sumsByTrip, largeHalves,
		groupedAttention, maskedAttention, quantisedPool, joinedConvs,
	}
}

// mostElements keeps the reference quick, yet gives a kernel several tasks.
const mostElements = 12_000

type generator struct {
	*Case
	t       *rapid.T
	defined bool
	scope   []tensor // the values that later steps may use
	depth   int      // of subgraphs
	names   int
}

// Cases generates cases. If defined is set, they use nothing that ONNX leaves open or that runtimes
// commonly lack: casts out of range, division by zero, NaN as an operand, and rare types.
func Cases(defined bool) *rapid.Generator[*Case] {
	return rapid.Custom(func(t *rapid.T) *Case {
		g := &generator{Case: &Case{data: map[string][Runs]*value.Value{}}, t: t, defined: defined}
		var results []tensor
		g.repeat(12, func() {
			x := g.subject()
			// What nothing else uses is an output, and so is some of the rest.
			if !g.oneIn(6) {
				results = slices.DeleteFunc(results, func(y tensor) bool { return y.name == x.name })
			}
			y := pick(g, steps()...)(g, x)
			if !slices.ContainsFunc(results, func(z tensor) bool { return z.name == y.name }) {
				results = append(results, y)
			}
		})
		g.outputs = results
		return g.Case
	})
}

// repeat does something up to most times, each of which shrinking can take out.
func (g *generator) repeat(most int, do func()) {
	outer := g.t
	rapid.SliceOfN(rapid.Custom(func(t *rapid.T) bool { g.t = t; do(); return true }), 1, most).Draw(outer, "")
	g.t = outer
}

func (g *generator) between(low, high int) int { return rapid.IntRange(low, high).Draw(g.t, "") }

// oneIn is true about once in n times, and shrinks to false.
func (g *generator) oneIn(n int) bool {
	for ; n > 1; n /= 2 {
		if !rapid.Bool().Draw(g.t, "") {
			return false
		}
	}
	return true
}

func pick[T any](g *generator, choices ...T) T { return choices[g.between(0, len(choices)-1)] }

func (g *generator) flag() int { return g.between(0, 1) }

func (g *generator) usable(x tensor) bool {
	return x.telling() && x.rank() <= 5 && x.shape.count().most() <= mostElements && !(g.defined && x.special)
}

// subject is most often the latest value.
func (g *generator) subject() tensor {
	if last := len(g.scope) - 1; last >= 0 && !g.oneIn(16) {
		if g.oneIn(4) {
			last -= g.between(0, last)
		}
		if g.usable(g.scope[last]) {
			return g.scope[last]
		}
	}
	return g.fresh(g.elem(), g.shape(g.between(0, 4), mostElements/4)...)
}

func (g *generator) elem() dtype.Type {
	if !g.oneIn(2) {
		return dtype.Float32
	} else if g.defined {
		return pick(g, dtype.Float32, dtype.Int32, dtype.Int64)
	}
	return pick(g, dtype.Float32, dtype.Int32, dtype.Int64, dtype.Float16, dtype.Float64, dtype.Uint8, dtype.Int8, dtype.Bool,
		dtype.BFloat16, dtype.Int16, dtype.Uint16, dtype.Uint32, dtype.Uint64)
}

// extent is small, or near the width of a vector, a panel or a tile.
func (g *generator) extent(most int) int {
	n := pick(g, 2, 3, 1, 4, 5, 8, 7, 9, 16, 6, 15, 17, 12, 31, 32, 33, 48, 63, 64, 65, 97, 130, 257, 800)
	if g.oneIn(32) {
		return 0
	} else if n > most {
		return 1 + n%max(most, 1)
	}
	return n
}

func (g *generator) size(most int) size {
	if !g.oneIn(4) {
		return fixed(g.extent(most))
	}
	return size{}.each(func(int, int) int { return g.extent(most) })
}

// shape has at most about that many elements.
func (g *generator) shape(rank, most int) shape {
	s := make(shape, rank)
	for axis := rank - 1; axis >= 0; axis-- {
		s[axis] = g.size(most >> axis)
		most /= max(s[axis].most(), 1)
	}
	return s
}

// room is how many times larger than s a result may be.
func room(s shape) int {
	n := mostElements
	for _, d := range s {
		n /= max(d.most(), 1)
	}
	return max(n, 1)
}

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

// node adds a node with one output, which is like y. An op is its name and then its attributes.
func (g *generator) node(y tensor, op string, in ...tensor) tensor {
	return g.several([]tensor{y}, op, in...)[0]
}

func (g *generator) several(out []tensor, op string, in ...tensor) []tensor {
	for i := range out {
		out[i].name, out[i].margin = g.name("v"), out[i].stored(out[i].elem)
	}
	g.nodes = append(g.nodes, fmt.Sprintf("%s = %s(%s)", list(out, tensor.label), op, list(in, tensor.label)))
	g.scope = append(g.scope, out...)
	return out
}

// ranked returns x if it has at least that rank, and else a new tensor.
func (g *generator) ranked(x tensor, least int) tensor {
	if x.rank() >= least {
		return x
	}
	return g.fresh(x.elem, g.shape(least, mostElements/8)...)
}

// filled is ranked, and also gives no tensor that is ever empty.
func (g *generator) filled(x tensor, least int) tensor {
	if x = g.ranked(x, least); x.shape.count().least() > 0 {
		return x
	}
	dims := slices.Clone(x.shape)
	for axis, d := range dims {
		dims[axis] = d.each(func(_, n int) int { return max(n, 1) })
	}
	if dims.count().most() > mostElements {
		dims = slices.Repeat(shape{fixed(2)}, len(dims))
	}
	return g.fresh(x.elem, dims...)
}

// exact returns x, unless it has a slack.
func (g *generator) exact(x tensor) tensor {
	if x.slack == 0 {
		return x
	}
	return g.fresh(x.elem, x.shape...)
}

// as returns x if it has one of the types, and else casts it to one.
func (g *generator) as(x tensor, types ...dtype.Type) tensor {
	if slices.Contains(types, x.elem) {
		return x
	}
	return g.cast(x, pick(g, types...))
}

func (g *generator) float(x tensor) tensor {
	if x.elem.IsFloat() {
		return x
	}
	return g.cast(x, dtype.Float32)
}

func (g *generator) number(x tensor) tensor {
	if x.elem == dtype.Bool {
		return g.cast(x, dtype.Float32)
	}
	return x
}

// summable returns x in a type that ONNX sums, and so small that no sum of floats overflows.
func (g *generator) summable(x tensor) tensor {
	if !x.elem.IsFloat() {
		x = g.as(x, dtype.Float32, dtype.Int32, dtype.Int64)
	}
	if x.elem.IsFloat() || g.defined {
		return g.bounded(x, 64)
	}
	return x
}

// bounded clips x if it can be larger than most.
func (g *generator) bounded(x tensor, most float64) tensor {
	if x.bound <= most {
		return x
	}
	y := x
	y.bound, y.grain, y.signless = most, min(x.grain, 1), true
	return g.node(y, "Clip", x, g.scalar(x.elem, -most), g.scalar(x.elem, most))
}
