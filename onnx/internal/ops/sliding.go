package ops

import (
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

// sliding is how a window moves over the spatial axes of a tensor.
type sliding struct {
	Taps               []dim.Expr
	Strides, Dilations []int
	Before, After      []dim.Expr // the padding
}

// slidingOver reads the attributes that convolutions and pools share.
func slidingOver(n *Node, space, taps []dim.Expr) sliding {
	rank := len(space)
	if len(taps) != rank {
		graph.Failf("its window has %d axes, but its input has %d spatial ones", len(taps), rank)
	}
	pads := dim.Consts(n.IntsOf("pads", 2*rank, 0)...)
	s := sliding{taps, n.IntsOf("strides", rank, 1), n.IntsOf("dilations", rank, 1), pads[:rank:rank], pads[rank:]}
	if slices.ContainsFunc(slices.Concat(s.Strides, s.Dilations), func(step int) bool { return step < 1 }) {
		graph.Failf("its strides %v and dilations %v must be positive", s.Strides, s.Dilations)
	}
	mode := n.Choice("auto_pad", "NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER")
	if mode == "NOTSET" || mode == "" {
		return s
	}
	for i, size := range space {
		var total dim.Expr
		if stride := dim.Const(s.Strides[i]); mode != "VALID" {
			if total = s.covering(i, size.CeilDiv(stride)).Sub(size); !stride.AtMost(s.Span(i)) {
				total = dim.Max(total, dim.Expr{})
			}
		}
		half := total.Div(dim.Const(2))
		if s.Before[i], s.After[i] = half, total.Sub(half); mode == "SAME_LOWER" {
			s.Before[i], s.After[i] = s.After[i], s.Before[i]
		}
	}
	return s
}

func isSamePadded(n *Node) bool { return strings.HasPrefix(n.Text("auto_pad", ""), "SAME") }

// Span is how far the window reaches along spatial axis i.
func (s sliding) Span(i int) dim.Expr { return s.Taps[i].Plus(-1).Times(s.Dilations[i]).Plus(1) }

// covering is how far the window reaches along spatial axis i from so many positions.
func (s sliding) covering(i int, positions dim.Expr) dim.Expr {
	return positions.Plus(-1).Times(s.Strides[i]).Add(s.Span(i))
}

// longWindow is where a window may well exceed its image: exporters write a huge one for "all".
// A shorter one keeps its number of taps as a constant, which lets them be unrolled.
const longWindow = 16

// clipped drops the first and last taps of a long window where they meet only padding, wherever it is.
func (s sliding) clipped(space []dim.Expr) sliding {
	out := sliding{slices.Clone(s.Taps), s.Strides, s.Dilations, slices.Clone(s.Before), slices.Clone(s.After)}
	for i, size := range space {
		if s.Taps[i].AtMost(dim.Const(longWindow)) || s.Before[i].Add(s.After[i]).AtMost(dim.Const(longWindow)) {
			continue
		}
		stride, dilation, final := dim.Const(s.Strides[i]), dim.Const(s.Dilations[i]), s.Taps[i].Plus(-1)
		travel := s.Before[i].Add(size).Add(s.After[i]).Sub(s.Span(i)).Div(stride).Mul(stride)
		clamp := func(tap, least dim.Expr) dim.Expr { return dim.Max(dim.Min(tap, final), least) }
		first := clamp(s.Before[i].Sub(travel).CeilDiv(dilation), dim.Expr{})
		last := clamp(s.Before[i].Add(size).Plus(-1).Div(dilation), first)
		out.Taps[i] = last.Sub(first).Plus(1)
		out.Before[i], out.After[i] = s.Before[i].Sub(first.Mul(dilation)), s.After[i].Sub(final.Sub(last).Mul(dilation))
	}
	return out
}

// axis is the sliding along spatial axis i alone.
func (s sliding) axis(i int) sliding {
	return sliding{s.Taps[i : i+1], s.Strides[i : i+1], s.Dilations[i : i+1], s.Before[i : i+1], s.After[i : i+1]}
}

// Windows pads x with fill along its spatial axes, which start at first, and slides over them. The
// result has the taps as further axes, which it also lists.
func (s sliding) Windows(n *Node, x, fill *Value, first int) (windows *Value, taps []int) {
	before, after := make([]dim.Expr, x.Rank()), make([]dim.Expr, x.Rank())
	copy(before[first:], s.Before)
	copy(after[first:], s.After)
	windows = n.Pad(x, fill, before, after)
	for i, size := range s.Taps {
		windows = n.Op(graph.Window{Axis: first + i, Size: size, Stride: s.Strides[i], Dilation: s.Dilations[i]}, windows)
	}
	return windows, importer.Span(x.Rank(), windows.Rank())
}

// spatialAxes lists the axes of x that follow its batch and channels.
func spatialAxes(x *Value) []int {
	if x.Rank() < 2 {
		graph.Failf("it needs a batch and channels, but got %v", x.Type)
	}
	return importer.Span(2, x.Rank())
}
