package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// pick gathers from x, along each axis for which places has indices, and follows the other axes.
// The indices broadcast to the result, which may have further axes before those of x. It lies in
// memory as x does, so that a channels-last tensor is read a whole vector at a time.
func pick(n *Node, x *Value, places []*Value) *Value {
	shape, from := slices.Clone(x.Shape), slices.Repeat([]int{graph.Indexed}, x.Rank())
	var indices []*Value
	for axis, index := range places {
		if index != nil {
			shape[axis], indices = dim.One, append(indices, index)
		}
	}
	if indices == nil {
		return x
	}
	for _, index := range indices {
		shape = graph.Joint(shape, index.Shape)
	}
	further := len(shape) - x.Rank()
	order := graph.Axes(further)
	for _, axis := range x.Order() {
		if places[axis] == nil {
			from[axis] = len(order)
		}
		order = append(order, further+axis)
	}
	for i, index := range indices {
		indices[i] = n.Transpose(n.Broadcast(index, shape...), order...)
	}
	return n.Transpose(n.Op(graph.Gather{From: from}, append([]*Value{x}, indices...)...), graph.Inverse(order)...)
}

// storedChannelsLast copies x unless it lies so already. That pays where each element is picked often.
func storedChannelsLast(n *Node, x *Value) *Value {
	order := slices.Concat([]int{0}, spatialAxes(x), []int{1})
	if slices.Equal(x.Order(), order) {
		return x
	}
	return n.Op(graph.Store{Order: order}, x)
}
