package passes

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	folding "github.com/smelt/smelt/internal/ir/fold"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// These rewrites have pools and depthwise convolutions read the codes of a quantised tensor, so that
// the layer before them stores bytes and not floats.

// ordered takes v apart if it has one zero point and one positive scale. Larger codes then stand for
// larger numbers, and none for -0.
func (b *viewer) ordered(folder *folding.Folder, v *graph.Value) (quantised, bool) {
	q, ok := b.quantised(v)
	if !ok || q.scale == nil || !q.unbroadcast(b, false) || !isOrdinary(folder, q.scale) || q.zero != nil && !holdsCode(folder, q.zero, q.codes.Elem) {
		return q, false
	}
	scale, _ := folder.Constant(q.scale)
	return q, value.Elems[float32](scale)[0] > 0
}

// dequantise returns what other codes stand for, by q's zero point and scale.
func (q quantised) dequantise(b *viewer, codes *graph.Value) *graph.Value {
	x := b.Cast(codes, dtype.Int32)
	if q.zero != nil {
		x = b.Apply("sub", x, q.zero)
	}
	return b.Apply("mul", b.Cast(x, dtype.Float32), q.scale)
}

// padCodes pads a dequantised tensor with zeros by padding its codes with their zero point.
func padCodes(b *viewer, folder *folding.Folder, pad graph.Pad, in []*graph.Value) []*graph.Value {
	q, ok := b.ordered(folder, in[0])
	if fill, isConstant := folder.Constant(in[1]); !ok || !isConstant || fill.Elem.Load(fill.Data, 0) != 0 {
		return nil
	}
	var code int32
	if q.zero != nil {
		zero, isConstant := folder.Constant(q.zero)
		if !isConstant {
			return nil
		}
		code = value.Elems[int32](zero)[0]
	}
	return one(q.dequantise(b, b.Op(pad, q.codes, b.Scalar(q.codes.Elem, q.codes.Elem.FromInt(int64(code))))))
}

// poolCodes takes the largest of each window of a dequantised tensor by taking its largest code.
func poolCodes(b *viewer, folder *folding.Folder, reduce graph.Reduce, x *graph.Value) []*graph.Value {
	var windows []graph.Window // in the order in which they apply
	for ; graph.Is[graph.Window](x); x = x.Def.In[0] {
		if windows = slices.Insert(windows, 0, x.Def.Op.(graph.Window)); !slices.Contains(reduce.Axes, x.Rank()-1) {
			return nil
		}
	}
	if reduce.By != graph.Maximum || len(windows) == 0 || len(reduce.Axes) != len(windows) {
		return nil
	}
	pad, isPadded := graph.DefinedBy[graph.Pad](x)
	if isPadded {
		// The lowest code can stand for -Inf as long as no window holds padding alone.
		fill, ok := folder.Constant(x.Def.In[1])
		if x = x.Def.In[0]; !ok || x.Elem != dtype.Float32 || !math.IsInf(fill.Elem.Float(fill.Elem.Load(fill.Data, 0)), -1) || !reachInside(windows, pad) {
			return nil
		}
	}
	q, ok := b.ordered(folder, x)
	if !ok {
		return nil
	}
	if x = q.codes; isPadded {
		x = b.Op(pad, x, b.Scalar(x.Elem, x.Elem.Lowest()))
	}
	for _, w := range windows {
		x = b.Op(w, x)
	}
	return one(q.dequantise(b, b.Op(reduce, x)))
}

// reachInside reports whether every window has an element that is not padding.
func reachInside(windows []graph.Window, pad graph.Pad) bool {
	for axis, before := range pad.Before {
		size, after := dim.One, pad.After[axis]
		if i := slices.IndexFunc(windows, func(w graph.Window) bool { return w.Axis == axis }); i >= 0 && windows[i].Dilation == 1 {
			size = windows[i].Size
		}
		if most := size.Plus(-1); !before.AtMost(most) || !after.AtMost(most) || !before.Add(after).AtMost(most) {
			return false
		}
	}
	return true
}
