package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"Gather":         {1: importer.Moving(gather)},
		"GatherElements": {11: importer.Moving(func(n *Node) { n.Return(n.TakeAlong(n.In(0), n.Axis(n.In(0), 0), n.In(1))) })},
		"GatherND":       {11: importer.Moving(gatherND)},
	})
}

func gather(n *Node) {
	x, indices := n.In(0), n.In(1)
	axis := n.Axis(x, 0)
	if _, isOne := scalar(n, indices); !isOne {
		n.Return(n.Take(x, axis, indices))
		return
	}
	// One known index picks a view.
	index, extent := n.OneSize(indices), x.Shape[axis]
	at := index.Add(negative(index).Mul(extent))
	n.Require(negative(at).Add(graph.Exceeds(at, extent.Plus(-1))), "index {} is out of range for a dim of {}", index, extent)
	n.Return(n.Reshape(n.Slice(x, axis, at, dim.One), slices.Concat(x.Shape[:axis], indices.Shape, x.Shape[axis+1:])...))
}

func gatherND(n *Node) {
	x := n.In(0)
	from, indices := tuples(n, x, n.In(1), n.Int("batch_dims", 0))
	n.Return(n.Op(graph.Gather{From: from}, append([]*Value{x}, indices...)...))
}

// tuples turns indices into x, whose last axis holds coordinates, into the From and the index
// operands of a graph.Gather or graph.Scatter.
func tuples(n *Node, x, indices *Value, batch int) (from []int, coordinates []*Value) {
	last := importer.Axis(-1, indices.Rank())
	depth := n.Static(indices.Shape[last])
	if batch < 0 || batch > last || depth < 1 || batch+depth > x.Rank() {
		graph.Failf("the indices %v, with %d batch dims, do not fit %v", indices.Type, batch, x.Type)
	}
	shape := slices.Concat(indices.Shape[:last], x.Shape[batch+depth:])
	for i := range depth {
		coordinate := n.Squeeze(n.Slice(indices, last, dim.Const(i), dim.One), last)
		coordinates = append(coordinates, n.Broadcast(n.Along(coordinate, 0, len(shape)), shape...))
	}
	return slices.Concat(graph.Axes(batch), slices.Repeat([]int{graph.Indexed}, depth), importer.Span(last, len(shape))), coordinates
}
