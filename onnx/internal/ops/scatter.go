package ops

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"Scatter":         {9: importer.Moving(scatterElements)},
		"ScatterElements": {11: importer.Moving(scatterElements)},
		"ScatterND":       {11: importer.Moving(scatterND)},
		"TensorScatter":   {24: importer.Moving(tensorScatter)},
	})
}

func scatterElements(n *Node) {
	x, indices := n.In(0), n.In(1)
	if indices.Rank() != x.Rank() {
		graph.Failf("the indices are %v, but must have the rank of %v", indices.Type, x.Type)
	}
	n.Return(scatter(n, x, graph.With(graph.Axes(x.Rank()), n.Axis(x, 0), graph.Indexed), indices))
}

func scatterND(n *Node) {
	x, indices := n.In(0), n.In(1)
	if last := importer.Axis(-1, indices.Rank()); n.Static(indices.Shape[last]) == 0 {
		// An empty tuple stands for all of x, as does a 0 on a new first axis.
		x, indices = n.Unsqueeze(x, 0), n.Full(dtype.Int64, 0, graph.With(indices.Shape, last, dim.One)...)
	}
	from, coordinates := tuples(n, x, indices, 0)
	n.Return(n.Reshape(scatter(n, x, from, coordinates...), n.In(0).Shape...))
}

// scatter writes the node's third input into x, with the reduction that the node names.
func scatter(n *Node, x *Value, from []int, indices ...*Value) *Value {
	updates := n.Conform(n.In(2), "the tensor of updates", indices[0].Shape...)
	if updates.Elem != x.Elem {
		graph.Failf("it cannot write elements of type %v into %v", updates.Elem, x.Type)
	}
	write := func(by graph.Combiner, into, updates *Value) *Value {
		return n.Op(graph.Scatter{From: from, By: by}, append([]*Value{into, updates}, indices...)...)
	}
	reduction := n.Choice("reduction", "none", "add", "mul", "max", "min", "mean")
	switch by := graph.Combiner(reduction); {
	case reduction == "none":
		return write("", x, updates)
	case reduction != "mean" && x.Elem == dtype.Bool:
		return n.Less(0, write(by, n.Cast(x, dtype.Int32), n.Cast(updates, dtype.Int32)))
	case reduction != "mean":
		return n.Cast(write(by, n.Widen(x), n.Widen(updates)), x.Elem)
	}
	wide := x.Elem.Compute()
	if x.Elem.IsFloat() {
		wide = dtype.Float64
	}
	old, updates := n.Cast(x, wide), n.Cast(updates, wide)
	count := write(graph.Sum, n.Full(wide, 1, x.Shape...), n.Full(wide, 1, updates.Shape...))
	if x.Elem.IsFloat() {
		return n.Cast(n.Div(write(graph.Sum, old, updates), count), x.Elem)
	}
	// A sum of integers could wrap, so quotients and remainders are summed apart.
	counts := n.Op(graph.Gather{From: from}, append([]*Value{count}, indices...)...)
	remainders := write(graph.Sum, n.Apply("mod", old, count), n.Apply("mod", updates, counts))
	quotients := write(graph.Sum, floorQuotient(n, old, count), floorQuotient(n, updates, counts))
	return n.Cast(n.Add(quotients, n.Div(remainders, count)), x.Elem)
}

// floorQuotient divides an integer by a positive one, and rounds down.
func floorQuotient(n *Node, a, b *Value) *Value {
	return n.Sub(n.Div(a, b), n.Cast(n.Less(n.Apply("rem", a, b), 0), a.Elem))
}

func tensorScatter(n *Node) {
	cache, update := n.In(0), n.In(1)
	axis := n.Axis(cache, -2)
	if axis == 0 {
		graph.Failf("it cannot write along the batch axis")
	}
	update = n.Conform(update, "the update", graph.With(cache.Shape, axis, update.Shape[importer.Axis(axis, update.Rank())])...)
	n.Require(graph.Exceeds(update.Shape[axis], cache.Shape[axis]), "it writes {} positions to a cache of {}", update.Shape[axis], cache.Shape[axis])
	at := n.Index(update.Shape, axis)
	if starts := n.Opt(2); starts != nil {
		at = n.Add(at, n.Along(n.Conform(starts, "write_indices", cache.Shape[0]), 0, cache.Rank()))
	}
	if n.Choice("mode", "linear", "circular") == "circular" {
		at = n.Apply("mod", at, dim.Max(cache.Shape[axis], dim.One))
	}
	n.Return(n.Op(graph.Scatter{From: graph.With(graph.Axes(cache.Rank()), axis, graph.Indexed)}, cache, update, n.Broadcast(at, update.Shape...)))
}
