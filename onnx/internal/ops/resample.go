package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
)

// resample resizes x. All that depends on a place is computed on vectors as long as one axis.
func resample(n *Node, x *Value, stretches []stretch, transformation string, nearest func(stretch, *Value) *Value) *Value {
	mode, elem := n.Choice("mode", "nearest", "linear", "bilinear", "cubic"), x.Elem
	f := linearFilter
	if mode == "cubic" {
		f = cubicFilter(n.Float("cubic_coeff_a", -0.75))
	}
	// The innermost axis costs most for each element, so it goes when the tensor is smallest: first
	// if that grows, and after the next if it shrinks.
	depth := graph.Inverse(x.Order())
	slices.SortFunc(stretches, func(a, b stretch) int { return depth[b.axis] - depth[a.axis] })
	if len(stretches) > 1 && stretches[1].mayWellShrink(n) {
		stretches[0], stretches[1] = stretches[1], stretches[0]
	}

	places := make([]*Value, x.Rank())
	var inside []*Value
	sameShape := keepsShape(n, stretches)
	for _, s := range stretches {
		alone := s.isLeftAlone(n)
		if known, ok := n.Known(alone); ok && known.Data[0] != 0 && s.to == s.from {
			continue
		}
		alone = n.Or(alone, sameShape)
		n.Require(dim.Positive(s.to).Mul(graph.Exceeds(dim.One, s.from)), "it cannot resize axis {} from 0 to {}", dim.Const(s.axis), s.to)
		index := n.Along(n.Cast(n.Iota(s.to), s.scale.Elem), s.axis, x.Rank())
		at := n.Where(alone, index, coordinates[transformation](n, s, index))
		if mode == "nearest" {
			places[s.axis] = clamped(n, nearest(s, at), s.from)
		} else {
			x = s.interpolate(n, n.Cast(x, at.Elem), at, alone, f)
		}
		if s.start != nil {
			inside = append(inside, within(n, at, s.from))
		}
	}
	if mode == "nearest" && elem == dtype.String {
		return n.TakeStrings(pick(n, n.Reshape(n.Iota(x.Len()), x.Shape...), places), x)
	}
	x = pick(n, x, places)
	for _, mask := range inside {
		x = n.Where(mask, x, n.Float("extrapolation_value", 0))
	}
	if elem.IsInt() && x.Elem != elem {
		x = n.Clip(n.Apply("round", x), elem.Float(elem.Lowest()), elem.Float(elem.Highest()))
	}
	return n.Cast(x, elem)
}

// isLeftAlone tells whether the axis is neither scaled nor cropped. No transformation then moves its
// places, though only a run may tell: sizes often name a batch that the input leaves open.
func (s stretch) isLeftAlone(n *Node) *Value {
	alone := n.Equal(s.scale, 1)
	if s.start == nil {
		return alone
	}
	return n.And(alone, n.And(n.Equal(s.start, 0), n.Equal(s.end, 1)))
}

// mayWellShrink guesses where the scale is not known. Antialiasing is for shrinking, and so is
// mostly the fitting of any image to a model's size.
func (s stretch) mayWellShrink(n *Node) bool {
	if scale, known := scalar(n, s.scale); known {
		return scale < 1
	}
	return n.Flag("antialias", false) || s.to.Terms() == nil
}

// keepsShape tells whether scales are too near to 1 to change any size. PyTorch and ONNX Runtime
// then give the input as it is.
func keepsShape(n *Node, stretches []stretch) *Value {
	same := n.Of(dtype.Bool, true)
	for _, s := range stretches {
		if scale, known := scalar(n, s.scale); s.start != nil || known && (scale < 1 || scale >= 2) {
			return n.Of(dtype.Bool, false)
		}
		same = n.And(same, n.Equal(s.to, s.from))
	}
	return same
}

// interpolate resizes one axis of x.
func (s stretch) interpolate(n *Node, x, at, alone *Value, f filter) *Value {
	antialias, exclude := n.Flag("antialias", false), n.Flag("exclude_outside", false)
	reach, squeeze := dim.Const(f.radius), n.Of(at.Elem, 1)
	if antialias { // the filter widens as the axis shrinks
		squeeze = n.Where(n.Less(0, s.to), n.Min(s.scale, 1), 1)
		reach = wholeSize(n, n.Apply("ceil", n.Div(f.radius, squeeze)))
	}
	near := neighbours(n, at, reach)
	weights := f.weigh(n, n.Mul(n.Abs(n.Sub(near, at)), squeeze))
	if exclude {
		weights = n.Where(within(n, near, s.from), weights, 0)
	}
	if antialias || exclude {
		weights = n.Over(weights, n.Sum(weights, 0))
	}
	// Left alone, all taps share the element itself. A weight of 0 would let a neighbour's NaN in.
	near, weights = n.Where(alone, at, near), n.Where(alone, 0.5/float64(f.radius), weights)
	return blend(n, graph.Sum, x, taps{axis: s.axis, indices: clamped(n, near, s.from), weights: weights})
}
