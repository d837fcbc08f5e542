package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// storeViews makes the copies explicit that strides cannot spare: of a reshape's operand whose axes
// do not lie in order, of an image that is not channels-last, and of an output that is not row-major.
// Fusion can then have the producer write in the right order in the first place.
func storeViews(_ *Optimizer, g *graph.Graph) *graph.Graph {
	return rewriteViews(g, func(b *viewer, n *graph.Node, in []*graph.Value) []*graph.Value {
		switch op := n.Op.(type) {
		case graph.Reshape:
			// Kernels index a repeated operand as it is, such as the heads that a group of queries shares.
			// Through merged axes, the guards of a pad would cost a division for each element.
			out, mergesPad := b.Copy(n, in), graph.Is[graph.Pad](in[0]) && op.Merges(in[0].Type)
			if _, ok := b.place(out[0]); ok && !mergesPad || in[0].Layout.Packing == graph.Broadcasted {
				return out
			}
			return b.Copy(n, one(rowMajor(b, in[0])))
		case graph.Concat:
			return concatAsStored(b, op, in, n.Out[0].Order())
		case graph.Conv:
			if in[0].LiesInPlanes() && op.SuitsPlanes(in[1].Type) {
				return nil
			}
			if image, _ := b.place(in[0]); in[0].Shape[in[0].Rank()-1] != dim.One && image.Strides[in[0].Rank()-1] != dim.One {
				return b.Node(op, rowMajor(b, in[0]), in[1])
			}
		}
		return nil
	}, func(b *viewer, v *graph.Value) *graph.Value {
		if strided, ok := b.place(v); ok && strided.IsDense(v.Type) {
			return v
		}
		return rowMajor(b, v)
	})
}

// concatAsStored joins transposed operands beneath their transposes, so that the convolutions which make
// them can write straight into their channels of the result.
func concatAsStored(b *viewer, op graph.Concat, in []*graph.Value, order []int) []*graph.Value {
	liesOtherwise := func(v *graph.Value) bool { return v.Def == nil || !slices.Equal(v.Order(), order) }
	if slices.IsSorted(order) || slices.ContainsFunc(in, liesOtherwise) || !slices.ContainsFunc(in, graph.Is[graph.Transpose]) {
		return nil
	}
	var stored []*graph.Value
	for _, v := range in {
		stored = append(stored, b.transpose(v, order))
	}
	return one(b.transpose(b.Op(graph.Concat{Axis: slices.Index(order, op.Axis)}, stored...), graph.Inverse(order)))
}

// rowMajor stores x so. It does that beneath a transpose, where the store lines up with the producer,
// and beneath a reshape that merges repeated axes, which would cost a division for each element.
func rowMajor(b *viewer, x *graph.Value) *graph.Value {
	if op, ok := view[graph.Reshape](x); ok {
		if _, placed := b.place(x); !placed {
			return b.Op(op, rowMajor(b, x.Def.In[0]))
		}
	}
	if op, ok := view[graph.Transpose](x); ok {
		return b.Op(op, b.Op(graph.Store{Order: op.Perm}, x.Def.In[0]))
	}
	return b.Op(graph.Store{Order: graph.Axes(x.Rank())}, x)
}
