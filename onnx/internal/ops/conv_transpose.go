package ops

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"ConvTranspose": {1: importer.Widened(convTranspose)}}) }

// convTranspose inserts no zeros, between inputs or between taps, since a zero would turn an infinity
// into NaN. Along an axis with stride s, the outputs of one phase (their place modulo s) use only
// every s-th tap. So each phase is a convolution with stride 1, and the results are interleaved.
func convTranspose(n *Node) {
	x, w, groups := n.In(0), n.In(1), n.Int("group", 1)
	if w.Rank() != 2+len(spatialAxes(x)) || groups < 1 {
		graph.Failf("it cannot convolve %v with %v in %d groups", x.Type, w.Type, groups)
	}
	w = checkedKernel(n, w)
	n.Require(w.Shape[0].Mod(dim.Const(groups)), "{} channels do not divide into {} groups", w.Shape[0], dim.Const(groups))
	s := slidingOver(n, x.Shape[2:], w.Shape[2:])
	starts, sizes := transposedExtents(n, s, x.Shape[2:])

	t := transposed{Node: n, x: x, groups: groups, filters: []dim.Expr{dim.Const(groups), w.Shape[1]}}
	t.w = n.Reshape(w, slices.Concat([]dim.Expr{t.filters[0], w.Shape[0].Div(t.filters[0])}, w.Shape[1:])...)
	if bias := n.Opt(2); bias != nil {
		t.bias = n.Reshape(n.Conform(bias, "the bias", dim.Product(t.filters...)), t.filters...)
	}
	shape := []dim.Expr{x.Shape[0]}
	for i, stride := range dim.Consts(s.Strides...) {
		first, end := starts[i].Div(stride), starts[i].Add(sizes[i]).CeilDiv(stride)
		t.first, t.positions = append(t.first, first), append(t.positions, end.Sub(first))
		t.phases, shape = append(t.phases, phasesAlong(n, s, i)), append(shape, t.positions[i].Mul(stride))
	}
	y := n.Reshape(t.interleave(nil), append(shape, dim.Product(t.filters...))...)
	for i, stride := range dim.Consts(s.Strides...) {
		y = n.Slice(y, 1+i, starts[i].Mod(stride), sizes[i])
	}
	n.Return(n.MoveAxis(y, -1, 1))
}

// transposedExtents returns the part of each axis that remains of all that the taps reach.
func transposedExtents(n *Node, s sliding, space []dim.Expr) (starts, sizes []dim.Expr) {
	mode, extra, wanted := n.Text("auto_pad", ""), n.IntsOf("output_padding", len(space), 0), n.Ints("output_shape")
	if len(wanted) == 2+len(space) {
		wanted = wanted[2:]
	} else if len(wanted) > 0 {
		wanted = n.IntsOf("output_shape", len(space), 0)
	}
	for i, extent := range space {
		full := s.covering(i, extent).Plus(extra[i])
		start, size := s.Before[i], full.Sub(s.Before[i]).Sub(s.After[i])
		if len(wanted) > 0 || isSamePadded(n) {
			if size = dim.Min(extent.Times(s.Strides[i]), full); len(wanted) > 0 {
				size = dim.Const(wanted[i])
			}
			cut := dim.Max(full.Sub(size), dim.Expr{})
			if start = cut.CeilDiv(dim.Const(2)); mode == "SAME_UPPER" {
				start = cut.Div(dim.Const(2))
			}
		}
		n.Require(negative(size), "its output would have size {} on axis {}", size, dim.Const(2+i))
		starts, sizes = append(starts, start), append(sizes, size)
	}
	return starts, sizes
}

// phases are neighbouring phases of one axis that read the same inputs, and so can be the filters of
// one convolution. With j counting taps, phase first+q adds x[m-shift-j*dilation] * w[tap+q+j*period]
// to the output at m*stride + first+q.
type phases struct {
	first, count    int
	taps            dim.Expr // none, where the outputs are only the bias
	tap, period     int
	shift, dilation int
}

// phasesAlong divides the phases of spatial axis i. Unless it is dilated, there are at most two parts.
func phasesAlong(n *Node, s sliding, i int) (all []phases) {
	stride, dilation := s.Strides[i], s.Dilations[i]
	if stride == 1 {
		return []phases{{count: 1, taps: s.Taps[i], period: 1, dilation: dilation}}
	}
	common := int(new(big.Int).GCD(nil, nil, big.NewInt(int64(stride)), big.NewInt(int64(dilation))).Int64())
	taps, period := n.Static(s.Taps[i]), stride/common
	if min(taps, period) > mostPhases {
		graph.FailPastLimit("its taps fall into %d phases on axis %d, past the limit of %d", min(taps, period), 2+i, mostPhases)
	}
	var reached []phases
	for tap := range min(taps, period) {
		reached = append(reached, phases{
			first: tap * dilation % stride, count: 1, taps: dim.Const(taps - tap).CeilDiv(dim.Const(period)),
			tap: tap, period: period, shift: tap * dilation / stride, dilation: dilation / common,
		})
	}
	slices.SortFunc(reached, func(a, b phases) int { return a.first - b.first })
	next := 0
	for _, p := range reached {
		if last := len(all) - 1; p.first > next {
			all = append(all, phases{first: next, count: p.first - next}, p)
		} else if last >= 0 && p.taps == all[last].taps && p.shift == all[last].shift && p.tap == all[last].tap+all[last].count {
			all[last].count++
		} else {
			all = append(all, p)
		}
		next = p.first + 1
	}
	if next < stride {
		all = append(all, phases{first: next, count: stride - next})
	}
	return all
}

// mostPhases bounds the work that a kernel's declared size can ask for.
const mostPhases = 1 << 16

// transposed is a ConvTranspose that is being built.
type transposed struct {
	*Node
	x, w, bias       *Value // w is [group, channel, filter, taps...], and bias is [group, filter] or nil
	groups           int
	filters          []dim.Expr // the groups, and the filters of each
	phases           [][]phases
	first, positions []dim.Expr // the range of the outputs that are kept, in strides
}

// interleave returns [batch, (position, phase)..., group, filter] for the chosen phases of the first
// axes, and all those of the rest.
func (t transposed) interleave(chosen []phases) *Value {
	axis := len(chosen)
	if axis == len(t.phases) {
		return t.convolve(chosen)
	}
	var pieces []*Value
	for _, p := range t.phases[axis] {
		piece := t.interleave(append(chosen[:axis:axis], p))
		if len(t.phases[axis]) > 1 && !graph.Is[graph.Concat](piece) { // written once, straight to its place
			piece = t.Op(graph.Store{Order: graph.Axes(piece.Rank())}, piece)
		}
		pieces = append(pieces, piece)
	}
	return t.Concat(2+2*axis, pieces...)
}

func (t transposed) convolve(chosen []phases) *Value {
	rank, shape, order := len(chosen), []dim.Expr{t.x.Shape[0]}, []int{0}
	var counts []dim.Expr
	for i, p := range chosen {
		counts, shape, order = append(counts, dim.Const(p.count)), append(shape, t.positions[i], dim.Const(p.count)), append(order, 1+i, rank+2+i)
	}
	if slices.ContainsFunc(chosen, func(p phases) bool { return p.taps == dim.Expr{} }) {
		return t.Broadcast(cmp.Or(t.bias, t.Of(t.x.Elem, 0)), append(shape, t.filters...)...)
	}

	w, inner := t.w, sliding{Strides: slices.Repeat([]int{1}, rank)}
	for i, p := range chosen {
		w = t.Slice(w, 3+i, dim.Const(p.tap), p.taps.Plus(-1).Times(p.period).Plus(p.count))
		w = t.Flip(t.Op(graph.Window{Axis: 3 + i, Size: p.taps, Stride: 1, Dilation: p.period}, w), 3+rank+i)
		inner.Taps, inner.Dilations = append(inner.Taps, p.taps), append(inner.Dilations, p.dilation)
		inner.Before = append(inner.Before, inner.Span(i).Plus(p.shift-1).Sub(t.first[i]))
		inner.After = append(inner.After, t.first[i].Add(t.positions[i]).Plus(-p.shift).Sub(t.x.Shape[2+i]))
	}
	// [group, channel, filter, phases..., taps...] becomes [taps..., channel, (group, phases..., filter)].
	columns := slices.Concat(t.filters[:1], counts, t.filters[1:])
	w = t.Transpose(w, slices.Concat(importer.Span(3+rank, 3+2*rank), []int{1, 0}, importer.Span(3, 3+rank), []int{2})...)
	w = t.Reshape(w, append(slices.Clone(inner.Taps), t.w.Shape[1], dim.Product(columns...))...)
	bias := t.bias
	if bias != nil {
		bias = t.Reshape(t.Broadcast(t.Unsqueeze(bias, importer.Span(1, 1+rank)...), columns...), dim.Product(columns...))
	}
	y := convolveLast(t.Node, t.MoveAxis(t.x, 1, -1), w, bias, inner, t.groups)
	return t.Transpose(t.Reshape(y, slices.Concat(y.Shape[:rank+1], columns)...), append(order, rank+1, 2*rank+2)...)
}
