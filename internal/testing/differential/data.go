package differential

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"pgregory.net/rapid"
)

// A filler gives the bits of element i in a run.
type filler func(r *rand.Rand, run, i int) uint64

// given adds x as a constant, or else as an input. Its elements cost one draw, to keep shrinking quick.
func (g *generator) given(x tensor, constant bool, fill filler) tensor {
	r := rand.New(rand.NewPCG(uint64(rapid.Uint16().Draw(g.t, "")), uint64(g.names)))
	var data [Runs]*value.Value
	for run := range data {
		data[run] = value.New(x.elem, x.shape.at(run)...)
		for i := range data[run].Len() {
			x.elem.Store(data[run].Data, i, fill(r, run, i))
		}
		if constant && !x.shape.varies() {
			x.name = g.name("c")
			g.constants, g.data[x.name] = append(g.constants, x), data
			return x
		}
	}
	x.name = g.name("x")
	g.inputs, g.data[x.name] = append(g.inputs, x), data
	return x
}

// plain returns a new tensor of small, finite elements.
func (g *generator) plain(elem dtype.Type, constant bool, dims ...size) tensor {
	x := tensor{elem: elem, shape: dims, margin: margin{bound: 4, grain: 0.5}.stored(elem)}
	return g.given(x, constant, func(r *rand.Rand, _, _ int) uint64 { return small(r, elem) })
}

func small(r *rand.Rand, elem dtype.Type) uint64 {
	switch {
	case elem == dtype.Bool:
		return r.Uint64N(2)
	case elem.IsFloat():
		return elem.FromFloat(float64(r.IntN(17)-8) / 2)
	case elem.IsUnsigned():
		return r.Uint64N(9)
	}
	return elem.FromInt(r.Int64N(9) - 4)
}

// fresh returns a new input or constant, at times with the extremes of its type or with all its digits.
func (g *generator) fresh(elem dtype.Type, dims ...size) tensor {
	x, constant := tensor{elem: elem, shape: dims, margin: margin{bound: 4, grain: 0.5}}, g.oneIn(4)
	switch {
	case elem.IsFloat() && g.oneIn(8):
		x.grain = 0
		x = g.given(x, constant, func(r *rand.Rand, _, _ int) uint64 { return elem.FromFloat(8*r.Float64() - 4) })
	case g.defined || elem == dtype.Bool || !g.oneIn(4):
		x = g.plain(elem, constant, dims...)
	default:
		extremes := []uint64{elem.Lowest(), elem.Highest(), elem.FromInt(-1)}
		if x.special = true; elem.IsFloat() {
			extremes = []uint64{elem.FromFloat(math.NaN()), elem.FromFloat(math.Inf(1)), elem.FromFloat(math.Inf(-1)), elem.FromFloat(math.Copysign(0, -1))}
		} else {
			x.margin = margin{bound: math.Inf(1)}.stored(elem)
		}
		rarity := max(x.shape.count().most()/4, 4)
		x = g.given(x, constant, func(r *rand.Rand, _, _ int) uint64 {
			if r.IntN(rarity) == 0 {
				return extremes[r.IntN(len(extremes))]
			}
			return small(r, elem)
		})
	}
	g.scope = append(g.scope, x)
	return x
}

// among returns a constant whose elements are some of choices, which are multiples of an eighth.
func (g *generator) among(elem dtype.Type, dims shape, choices ...float64) tensor {
	x := tensor{elem: elem, shape: dims, margin: margin{bound: max(slices.Max(choices), -slices.Min(choices), 1), grain: 0.125}}
	return g.given(x, true, func(r *rand.Rand, _, _ int) uint64 {
		return elem.Cast(dtype.Float64, math.Float64bits(choices[r.IntN(len(choices))]))
	})
}

func (g *generator) scalar(elem dtype.Type, x float64) tensor { return g.among(elem, nil, x) }

// vector returns int64s, as a constant unless they vary.
func (g *generator) vector(entries ...size) tensor {
	x := tensor{elem: dtype.Int64, shape: shape{fixed(len(entries))}}
	return g.given(x, !shape(entries).varies(), func(_ *rand.Rand, run, i int) uint64 { return uint64(entries[i][run]) })
}

func (g *generator) list(entries ...int) tensor {
	sizes := make([]size, len(entries))
	for i, n := range entries {
		sizes[i] = fixed(n)
	}
	return g.vector(sizes...)
}

// sizes is vector, but mostly reads those that vary from the shapes of other tensors, as exporters do.
func (g *generator) sizes(dims shape) tensor {
	if !dims.varies() || g.oneIn(4) {
		return g.vector(dims...)
	}
	scope := g.scope
	defer func() { g.scope = scope }()
	var parts []tensor
	for _, d := range dims {
		if i := slices.IndexFunc(scope, func(x tensor) bool { return slices.Contains(x.shape, d) }); i >= 0 && d.varies() {
			axis := slices.Index(scope[i].shape, d)
			parts = append(parts, g.node(tensor{elem: dtype.Int64}, fmt.Sprintf("Shape<start = %d, end = %d>", axis, axis+1), scope[i]))
		} else {
			parts = append(parts, g.vector(d))
		}
	}
	return g.node(tensor{elem: dtype.Int64}, "Concat<axis = 0>", parts...)
}

// indices returns valid ones for an axis that is never empty, some of them negative.
func (g *generator) indices(extent size, dims ...size) tensor {
	elem, constant := pick(g, dtype.Int64, dtype.Int32), g.oneIn(2)
	if constant {
		extent = fixed(extent.least())
	}
	return g.given(tensor{elem: elem, shape: dims}, constant, func(r *rand.Rand, run, _ int) uint64 {
		return elem.FromInt(int64(r.IntN(2*extent[run]) - extent[run]))
	})
}

// twin returns a tensor of that type and shape: an old one, a new one, or a new one that lies transposed.
func (g *generator) twin(elem dtype.Type, dims ...size) tensor {
	old := slices.DeleteFunc(slices.Clone(g.scope), func(x tensor) bool { return x.elem != elem || !slices.Equal(x.shape, dims) || !g.usable(x) })
	if len(old) > 0 && g.oneIn(2) {
		return pick(g, old...)
	}
	if len(dims) > 1 && g.oneIn(4) {
		last := len(dims) - 1
		perm := append(axes(last-1), last, last-1)
		return g.transposed(g.fresh(elem, permuted(dims, perm)...), perm)
	}
	return g.fresh(elem, dims...)
}

// partner returns a tensor that broadcasts with s, and their joint shape.
func (g *generator) partner(elem dtype.Type, s shape) (tensor, shape) {
	for _, x := range slices.Backward(g.scope) {
		if joint, ok := s.joint(x.shape); ok && x.elem == elem && g.usable(x) && joint.count().most() <= mostElements && g.oneIn(4) {
			return x, joint
		}
	}
	dims, spare := slices.Clone(s), room(s)
	if g.oneIn(2) {
		dims = dims[g.between(0, len(dims)):]
	}
	for axis, d := range dims {
		switch {
		case d == one && g.oneIn(4):
			dims[axis], spare = g.size(spare), 1
		case g.oneIn(4):
			dims[axis] = one
		case g.oneIn(16): // only a run can tell whether it repeats
			dims[axis][g.between(0, Runs-1)] = 1
		}
	}
	joint, _ := s.joint(dims)
	return g.twin(elem, dims...), joint
}
