package importer

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
)

// Reduce combines the elements along axes, which remain with size 1. Narrow types are widened for
// it. No axes give x.
func (n *Node) Reduce(by graph.Combiner, x *graph.Value, axes ...int) *graph.Value {
	if len(axes) == 0 {
		return x
	}
	if x.Elem == dtype.Bool {
		return n.Less(0, n.Reduce(by, n.Cast(x, dtype.Int32), axes...))
	}
	return n.Cast(n.Op(graph.Reduce{By: by, Axes: slices.Sorted(slices.Values(axes))}, n.Widen(x)), x.Elem)
}

// Sum is Reduce by addition.
func (n *Node) Sum(x *graph.Value, axes ...int) *graph.Value { return n.Reduce(graph.Sum, x, axes...) }

// Mean is Sum over the count of elements. That of none is 0, as in ONNX Runtime and torch's EmbeddingBag.
func (n *Node) Mean(x *graph.Value, axes ...int) *graph.Value {
	count := dim.Max(dim.Product(graph.Permute(x.Shape, axes)...), dim.One)
	return n.Cast(n.Div(n.Sum(n.Widen(x), axes...), count), x.Elem)
}

// Softmax normalises the exponentials of x over axes.
func (n *Node) Softmax(x *graph.Value, axes ...int) *graph.Value {
	wide := n.Widen(x)
	e := n.Exp(n.Sub(wide, n.Reduce(graph.Maximum, wide, axes...)))
	return n.Cast(n.Mul(e, n.Div(1, n.Sum(e, axes...))), x.Elem) // a division for each row, not each element
}

// InverseRMS is the reciprocal of the root of epsilon plus the mean square of x over axes.
func (n *Node) InverseRMS(x *graph.Value, epsilon float64, axes ...int) *graph.Value {
	return n.Div(1, n.Sqrt(n.Add(n.Mean(n.Square(x), axes...), epsilon)))
}

// Standardize returns x less its mean over axes, times the reciprocal of the root of its variance
// plus epsilon; and that mean and reciprocal. The variance takes a second pass, since the mean of
// squares would cancel far from zero.
func (n *Node) Standardize(x *graph.Value, epsilon float64, axes ...int) (y, mean, reciprocal *graph.Value) {
	mean = n.Mean(x, axes...)
	centred := n.Sub(x, mean)
	reciprocal = n.InverseRMS(centred, epsilon, axes...)
	return n.Mul(centred, reciprocal), mean, reciprocal
}

// summable is the type in which products of elem are summed.
func summable(elem dtype.Type) dtype.Type {
	switch {
	case elem.IsInt() && elem.Bits() == 64:
		return dtype.Int64
	case elem.IsInt():
		return dtype.Int32
	}
	return elem.Compute()
}

// MatMul multiplies as NumPy does: batches broadcast, and a vector is a row or a column.
func (n *Node) MatMul(a, b *graph.Value) *graph.Value {
	switch {
	case a.Elem != b.Elem || a.Rank() == 0 || b.Rank() == 0 || !a.Elem.IsNumber():
		graph.Failf("it cannot multiply %v by %v", a.Type, b.Type)
	case a.Rank() == 1:
		product := n.MatMul(n.Unsqueeze(a, 0), b)
		return n.Squeeze(product, max(product.Rank()-2, 0))
	case b.Rank() == 1:
		return n.Squeeze(n.MatMul(a, n.Unsqueeze(b, 1)), a.Rank()-1)
	}
	elem, batchA, batchB := a.Elem, a.Shape[:a.Rank()-2], b.Shape[:b.Rank()-2]
	batch, matrix := graph.Joint(batchA, batchB), b.Shape[len(batchB):]
	a = n.Broadcast(n.Cast(a, summable(elem)), slices.Concat(batch, a.Shape[len(batchA):])...)
	if b = n.Cast(b, a.Elem); dim.Product(batchB...) == dim.One {
		b = n.Reshape(b, matrix...)
	} else {
		b = n.Broadcast(b, slices.Concat(batch, matrix)...)
	}
	return n.Cast(n.Op(graph.MatMul{}, a, b), elem)
}
