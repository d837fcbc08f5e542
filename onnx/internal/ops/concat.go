package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

// concat ignores the other dims of a piece that has size 0 along the axis, as ONNX Runtime does. A loop
// that never ran gives such a piece, and cannot know them.
func concat(n *Node, axis int, pieces []*Value) *Value {
	isEmpty := func(v *Value) bool { return v.Len() == dim.Expr{} }
	model := pieces[max(slices.IndexFunc(pieces, func(v *Value) bool { return !isEmpty(v) }), 0)]
	axis = importer.Axis(axis, model.Rank())
	pieces = slices.DeleteFunc(pieces, func(v *Value) bool {
		return v != model && v.Elem == model.Elem && isEmpty(v) && (v.Rank() != model.Rank() || v.Shape[axis] == dim.Expr{})
	})
	if slices.ContainsFunc(pieces, func(v *Value) bool { return v.Rank() != model.Rank() }) {
		return n.Concat(axis, pieces...) // which says what is wrong
	}
	for other := range model.Shape {
		if other != axis {
			agree(n, pieces, axis, other)
		}
	}
	return n.Concat(axis, pieces...)
}

// agree gives the pieces that may be empty along axis the size that the rest have on the other.
func agree(n *Node, pieces []*Value, axis, other int) {
	size := commonSize(n, pieces, axis, other)
	for i, v := range pieces {
		if d := v.Shape[other]; d != size && !dim.One.AtMost(v.Shape[axis]) && !alike(d, size) {
			differs := dim.Positive(v.Shape[axis]).Mul(dim.NonZero(d.Sub(size)))
			n.Require(differs, "sizes {} and {} differ on axis {}, which is not the one joined", size, d, dim.Const(other))
			pieces[i] = n.Reshape(v, graph.With(v.Shape, other, size)...)
		}
	}
}

// alike reports whether two dims are spellings of one size that the algebra cannot prove equal, such as
// the batch of a KV cache and that of its new keys. Those must agree even where a piece is empty, so
// that the cache can grow in place.
func alike(a, b dim.Expr) bool {
	return a == b || importer.ShareSymbol(a, b) && !(a.IsSymbol() && b.IsSymbol())
}

// commonSize is the size on the other axis of the first piece that is not empty along axis.
func commonSize(n *Node, pieces []*Value, axis, other int) dim.Expr {
	first := pieces[0].Shape[other]
	if !slices.ContainsFunc(pieces, func(v *Value) bool { return !alike(v.Shape[other], first) }) {
		return first
	}
	if i := slices.IndexFunc(pieces, func(v *Value) bool { return dim.One.AtMost(v.Shape[axis]) }); i >= 0 {
		return pieces[i].Shape[other]
	}
	// A constant keeps the result's dim one, unless the pieces have several.
	constants := map[dim.Expr]bool{}
	for _, v := range pieces {
		if d := v.Shape[other]; d.Terms() == nil {
			constants[d], first = true, d
		}
	}
	if len(constants) == 1 {
		return first
	}
	size := pieces[0].Shape[other] // where all are empty
	for _, v := range slices.Backward(pieces) {
		size = n.Named(size.Add(dim.Positive(v.Shape[axis]).Mul(v.Shape[other].Sub(size))))
	}
	return size
}
