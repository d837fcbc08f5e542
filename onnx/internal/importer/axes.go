package importer

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// Axis returns an axis of a tensor of the given rank. A negative one counts from the end.
func Axis(axis, rank int) int {
	if axis < -rank || axis >= rank {
		graph.Failf("axis %d is out of range for rank %d", axis, rank)
	}
	return (axis + rank) % rank
}

// Axes applies Axis to each of axes, none of which may stand twice.
func Axes(axes []int, rank int) []int {
	out := make([]int, len(axes))
	for i, axis := range axes {
		if out[i] = Axis(axis, rank); slices.Contains(out[:i], out[i]) {
			graph.Failf("axis %d stands twice in %v", out[i], axes)
		}
	}
	return out
}

// Span returns the axes from one up to another.
func Span(from, to int) []int { return graph.Axes(to)[from:] }

// Axis returns the attribute "axis", or its default, as an axis of x.
func (n *Node) Axis(x *graph.Value, otherwise int) int {
	return Axis(n.Int("axis", otherwise), x.Rank())
}

// Unsqueeze adds axes of size 1, at the given places in the result.
func (n *Node) Unsqueeze(x *graph.Value, axes ...int) *graph.Value {
	shape := slices.Clone(x.Shape)
	for _, axis := range slices.Sorted(slices.Values(Axes(axes, x.Rank()+len(axes)))) {
		shape = slices.Insert(shape, axis, dim.One)
	}
	return n.Reshape(x, shape...)
}

// Squeeze drops axes, which must have size 1.
func (n *Node) Squeeze(x *graph.Value, axes ...int) *graph.Value {
	var shape []dim.Expr
	axes = Axes(axes, x.Rank())
	for axis, d := range x.Shape {
		if !slices.Contains(axes, axis) {
			shape = append(shape, d)
			continue
		}
		n.Require(d.Plus(-1), "it cannot drop axis {}, which has size {}", dim.Const(axis), d)
		x = n.Slice(x, axis, dim.Expr{}, dim.One)
	}
	return n.Reshape(x, shape...)
}

// Along puts axes of size 1 around those of x, so that its first lies on axis in the given rank.
func (n *Node) Along(x *graph.Value, axis, rank int) *graph.Value {
	if axis < 0 || axis+x.Rank() > rank {
		graph.Failf("%v does not fit from axis %d in rank %d", x.Type, axis, rank)
	}
	return n.Reshape(x, slices.Concat(graph.Lift(x.Shape, axis+x.Rank()), graph.Lift(nil, rank-axis-x.Rank()))...)
}

// MoveAxis takes an axis of x to another place, and keeps the order of the rest.
func (n *Node) MoveAxis(x *graph.Value, from, to int) *graph.Value {
	from, to = Axis(from, x.Rank()), Axis(to, x.Rank())
	return n.Transpose(x, slices.Insert(slices.Delete(graph.Axes(x.Rank()), from, from+1), to, from)...)
}

// Flip reverses x along axis.
func (n *Node) Flip(x *graph.Value, axis int) *graph.Value {
	return n.Op(graph.Slice{Axis: axis, Start: x.Shape[axis].Plus(-1), Step: dim.Const(-1), Size: x.Shape[axis]}, x)
}

// Concat joins pieces along axis.
func (n *Node) Concat(axis int, pieces ...*graph.Value) *graph.Value {
	if len(pieces) == 1 {
		return pieces[0]
	}
	// The offset of a piece is a sum over all before it. Joining in groups keeps those sums short.
	const group = 16
	sizes := map[dim.Expr]bool{}
	for _, v := range pieces {
		if axis < v.Rank() && v.Shape[axis].Terms() != nil {
			sizes[v.Shape[axis]] = true
		}
	}
	if len(sizes) > group {
		var joined []*graph.Value
		for few := range slices.Chunk(pieces, group) {
			joined = append(joined, n.Shorten(n.Concat(axis, few...)))
		}
		return n.Concat(axis, joined...)
	}
	return n.Op(graph.Concat{Axis: axis}, pieces...)
}

// Split cuts x along axis into pieces of the given sizes, which must add up.
func (n *Node) Split(x *graph.Value, axis int, sizes ...dim.Expr) []*graph.Value {
	starts := make([]dim.Expr, len(sizes)+1)
	for i, size := range sizes {
		starts[i+1] = n.Size(starts[i].Add(n.Size(size)))
	}
	total := starts[len(sizes)]
	n.Require(total.Sub(x.Shape[axis]), "the pieces add up to {}, but the axis has size {}", total, x.Shape[axis])
	pieces := make([]*graph.Value, len(sizes))
	for i, size := range sizes {
		pieces[i] = n.Slice(x, axis, starts[i], n.Size(size))
	}
	return pieces
}

// PadAxis puts so many copies of fill before and after x along axis. A negative count crops.
func (n *Node) PadAxis(x *graph.Value, axis int, fill Term, before, after dim.Expr) *graph.Value {
	none := make([]dim.Expr, x.Rank())
	return n.Pad(x, n.Of(x.Elem, fill), graph.With(none, axis, before), graph.With(none, axis, after))
}

// Extend gives an axis of x the size that is wanted, by adding zeros at its end or cutting that off.
func (n *Node) Extend(x *graph.Value, axis int, size dim.Expr) *graph.Value {
	return n.PadAxis(x, axis, 0, dim.Expr{}, size.Sub(x.Shape[axis]))
}

// Resized is Extend for a size that may well be the smaller, in which case the result is a view.
func (n *Node) Resized(x *graph.Value, axis int, size dim.Expr) *graph.Value {
	return n.Slice(n.PadAxis(x, axis, 0, dim.Expr{}, dim.Max(size.Sub(x.Shape[axis]), dim.Expr{})), axis, dim.Expr{}, size)
}
