package importer

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
)

// Iota returns the int64 vector 0, 1, ..., size-1.
func (n *Node) Iota(size dim.Expr) *graph.Value { return n.Op(graph.Iota{Size: size}) }

// Index returns each element's index along axis, in a shape that broadcasts to shape.
func (n *Node) Index(shape []dim.Expr, axis int) *graph.Value {
	return n.Along(n.Iota(shape[axis]), axis, len(shape))
}

// Take is ONNX's Gather: the axes of indices take the place of one axis of x.
func (n *Node) Take(x *graph.Value, axis int, indices *graph.Value) *graph.Value {
	shape := slices.Concat(x.Shape[:axis], indices.Shape, x.Shape[axis+1:])
	from := slices.Concat(graph.Axes(axis), []int{graph.Indexed}, Span(axis+indices.Rank(), len(shape)))
	return n.gather(from, x, n.Broadcast(n.Along(indices, axis, len(shape)), shape...))
}

// TakeAlong is ONNX's GatherElements: the result has the shape of indices, whose rank is that of x.
func (n *Node) TakeAlong(x *graph.Value, axis int, indices *graph.Value) *graph.Value {
	if indices.Rank() != x.Rank() {
		graph.Failf("the indices are %v, but must have the rank of %v", indices.Type, x.Type)
	}
	return n.gather(graph.With(graph.Axes(x.Rank()), axis, graph.Indexed), x, indices)
}

// FromStart counts the negative ones among indices from the start of an axis of the given extent.
func (n *Node) FromStart(indices *graph.Value, extent dim.Expr) *graph.Value {
	return n.Where(n.Less(indices, 0), n.Add(indices, extent), indices)
}

// Search looks for each of x in its row of sorted, whose other axes broadcast to x.
func (n *Node) Search(target graph.Target, sorted, x *graph.Value) *graph.Value {
	rows := n.Broadcast(n.Widen(sorted), append(slices.Clone(x.Shape), sorted.Shape[sorted.Rank()-1])...)
	return n.Op(graph.Search{For: target}, rows, n.Widen(x))
}

// Find returns the place of each of x, which may be strings, in the ascending vector keys, or -1.
func (n *Node) Find(x, keys *graph.Value) *graph.Value {
	if x.Elem != keys.Elem {
		graph.Failf("it has keys of type %v, but got %v", keys.Elem, x.Type)
	}
	if x.Elem == dtype.String {
		return n.Call("FindStrings", graph.Tensor(dtype.Int64, x.Shape...), x, keys)
	}
	return n.Search(graph.Match, keys, x)
}
