package ops

import (
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"ConvTranspose": {1: importer.Widened(convTranspose)}}) }

// convTranspose inserts no zeros between the inputs. Along an axis with stride s, the outputs of
// one phase (their place modulo s) use only every s-th tap. So it is a convolution with stride 1 and
// s times the filters, each with 1/s of the taps, whose results are then interleaved.
func convTranspose(n *Node) {
	x, w, groups := n.In(0), n.In(1), n.Int("group", 1)
	rank := len(spatialAxes(x))
	if w.Rank() != x.Rank() || groups < 1 {
		graph.Failf("it cannot convolve %v with %v in %d groups", x.Type, w.Type, groups)
	}
	w = checkedKernel(n, w)
	n.Require(w.Shape[0].Mod(dim.Const(groups)), "{} channels do not divide into {} groups", w.Shape[0], dim.Const(groups))
	s := slidingOver(n, x.Shape[2:], w.Shape[2:])
	starts, sizes := transposedExtents(n, s, x.Shape[2:])
	phases, filters := dim.Consts(s.Strides...), []dim.Expr{dim.Const(groups), w.Shape[1]}

	w, inner := phasedKernel(n, w, s, groups)
	for i, stride := range phases {
		first, end := starts[i].Div(stride), starts[i].Add(sizes[i]).CeilDiv(stride)
		inner.Before[i], inner.After[i] = inner.Span(i).Plus(-1).Sub(first), end.Sub(x.Shape[2+i])
	}
	columns := slices.Concat(filters[:1], phases, filters[1:])
	bias := n.Opt(2)
	if bias != nil {
		bias = n.Reshape(n.Conform(bias, "the bias", dim.Product(filters...)), slices.Concat(filters[:1], graph.Lift(filters[1:], rank+1))...)
		bias = n.Reshape(n.Broadcast(bias, columns...), dim.Product(columns...))
	}
	y := n.MoveAxis(convolve(n, x, w, bias, inner, groups), 1, -1)

	// [batch, positions..., group, phases..., filter] becomes [batch, (position, phase)..., (group, filter)].
	order, shape := []int{0}, []dim.Expr{y.Shape[0]}
	for i, stride := range phases {
		order, shape = append(order, 1+i, rank+2+i), append(shape, y.Shape[1+i].Mul(stride))
	}
	y = n.Transpose(n.Reshape(y, slices.Concat(y.Shape[:rank+1], columns)...), append(order, rank+1, 2*rank+2)...)
	y = n.Reshape(y, append(shape, dim.Product(filters...))...)
	for i, stride := range phases {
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
		if len(wanted) > 0 || strings.HasPrefix(mode, "SAME") {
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

// phasedKernel turns the weights of a ConvTranspose into those of a Conv whose filters are
// (group, phases..., filter). It also returns how that slides, but for its padding.
func phasedKernel(n *Node, w *Value, s sliding, groups int) (*Value, sliding) {
	rank := len(s.Taps)
	inner := sliding{
		Strides: slices.Repeat([]int{1}, rank), Dilations: slices.Clone(s.Dilations),
		Before: make([]dim.Expr, rank), After: make([]dim.Expr, rank),
	}
	// grow pads an axis with zeros, or crops it, and then gives the axes from there to end a shape.
	grow := func(axis int, size dim.Expr, from, end int, shape ...dim.Expr) {
		w = n.Extend(w, axis, size)
		w = n.Reshape(w, slices.Concat(w.Shape[:from], shape, w.Shape[end:])...)
	}
	channels := w.Shape[0].Div(dim.Const(groups))
	w = n.Reshape(w, slices.Concat([]dim.Expr{dim.Const(groups), channels}, w.Shape[1:])...)
	var taps, phases []int
	for i, stride := range dim.Consts(s.Strides...) {
		axis, reach := 3+2*i, s.Taps[i]
		if stride != dim.One && s.Dilations[i] > 1 { // the phases would meet the dilated taps unevenly
			w = n.Unsqueeze(w, axis+1)
			grow(axis+1, dim.Const(s.Dilations[i]), axis, axis+2, s.Taps[i].Times(s.Dilations[i]))
			reach, inner.Dilations[i] = s.Span(i), 1
		}
		inner.Taps = append(inner.Taps, reach.CeilDiv(stride))
		grow(axis, inner.Taps[i].Mul(stride), axis, axis+1, inner.Taps[i], stride)
		w, taps, phases = n.Flip(w, axis), append(taps, axis), append(phases, axis+1)
	}
	// Filters go last, as convolve wants them in the end.
	columns := slices.Concat([]int{0}, phases, []int{2})
	shape := append(slices.Clone(inner.Taps), channels, dim.Product(graph.Permute(w.Shape, columns)...))
	w = n.Reshape(n.Transpose(w, slices.Concat(taps, []int{1}, columns)...), shape...)
	return n.Transpose(w, append([]int{rank + 1, rank}, graph.Axes(rank)...)...), inner
}
