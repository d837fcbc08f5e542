package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"DepthToSpace": {1: importer.Moving(depthToSpace)},
		"SpaceToDepth": {1: importer.Moving(spaceToDepth)},
	})
}

// blocksOf returns the side of a block, and the order of [rows, columns, channels] within the depth.
func blocksOf(n *Node, x *Value) (side dim.Expr, depth []int) {
	n.Expect("blocksize")
	if side = dim.Const(n.Int("blocksize", 0)); x.Rank() != 4 || !dim.One.AtMost(side) {
		graph.Failf("it needs rank 4 and a positive blocksize, but got %v and %v", x.Type, side)
	}
	if n.Choice("mode", "DCR", "CRD") == "CRD" {
		return side, []int{2, 0, 1}
	}
	return side, []int{0, 1, 2}
}

// regroup joins the axes of x that each of groups lists. The result, of rank 4, has its channels
// last in memory if like has.
func regroup(n *Node, x, like *Value, groups ...[]int) *Value {
	order := graph.Axes(4)
	if like.Order()[3] == 1 {
		order = []int{0, 2, 3, 1}
	}
	groups = graph.Permute(groups, order)
	var shape []dim.Expr
	for _, axes := range groups {
		shape = append(shape, dim.Product(graph.Permute(x.Shape, axes)...))
	}
	return n.Transpose(n.Reshape(n.Transpose(x, slices.Concat(groups...)...), shape...), graph.Inverse(order)...)
}

func depthToSpace(n *Node) {
	x := n.In(0)
	side, depth := blocksOf(n, x)
	n.Require(x.Shape[1].Mod(side.Mul(side)), "{} channels do not divide into blocks of {} by {}", x.Shape[1], side, side)
	parts := graph.Permute([]dim.Expr{side, side, x.Shape[1].Div(side.Mul(side))}, depth)
	at := graph.Permute([]int{1, 2, 3}, graph.Inverse(depth))
	split := n.Reshape(x, slices.Concat(x.Shape[:1], parts, x.Shape[2:])...)
	n.Return(regroup(n, split, x, []int{0}, at[2:], []int{4, at[0]}, []int{5, at[1]}))
}

func spaceToDepth(n *Node) {
	x := n.In(0)
	side, depth := blocksOf(n, x)
	height, width := x.Shape[2], x.Shape[3]
	n.Require(height.Mod(side).Add(width.Mod(side)), "{} by {} does not divide into blocks of {} by {}", height, width, side, side)
	split := n.Reshape(x, x.Shape[0], x.Shape[1], height.Div(side), side, width.Div(side), side)
	n.Return(regroup(n, split, x, []int{0}, graph.Permute([]int{3, 5, 1}, depth), []int{2}, []int{4}))
}
