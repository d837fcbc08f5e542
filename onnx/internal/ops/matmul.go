package ops

import (
	"math"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"MatMul":        {1: func(n *Node) { n.Return(n.MatMul(n.In(0), n.In(1))) }},
		"Gemm":          {1: importer.Widened(gemm)},
		"GroupedMatMul": {29: importer.Widened(groupedMatMul)},
	})
}

func gemm(n *Node) {
	a, b := n.In(0), n.In(1)
	if b.Rank() != 2 {
		graph.Failf("its second input is %v, but must be a matrix", b.Type)
	}
	if n.Flag("transA", false) && a.Rank() > 1 {
		a = n.MoveAxis(a, -2, -1)
	}
	if n.Flag("transB", false) {
		b = n.Transpose(b, 1, 0)
	}
	y, alpha, beta := n.MatMul(a, b), n.Float("alpha", 1), n.Float("beta", 1)
	if alpha != math.Trunc(alpha) || beta != math.Trunc(beta) {
		y = asFloat(n, y)
	}
	y = n.Scaled(y, alpha)
	if c := n.Opt(2); c != nil && beta != 0 {
		y = n.Add(y, n.Broadcast(n.Scaled(n.Cast(c, y.Elem), beta), y.Shape...))
	}
	n.Return(n.Cast(y, a.Elem))
}

// groupedMatMul is a sum of products rather than a MatMul, so that the kernel reads the chosen
// weights where they lie and no token gets a copy of them.
func groupedMatMul(n *Node) {
	x, w, groups := n.In(0), n.In(1), n.In(2)
	if x.Rank() != 2 || w.Rank() != 3 || groups.Rank() != 2 {
		graph.Failf("it cannot multiply %v by the groups %v of %v", x.Dense(), groups.Dense(), w.Dense())
	}
	depth := 1
	if n.Flag("transB", false) {
		depth = 2
	}
	w = n.Conform(w, "the weights", graph.With(w.Shape, depth, x.Shape[1])...)
	groups = n.Conform(groups, "group_indices", x.Shape[0], groups.Shape[1])
	y := n.Squeeze(n.Sum(n.Mul(n.Take(w, 0, groups), n.Unsqueeze(x, 1, 4-depth)), 1+depth), 1+depth)
	if bias := n.Opt(3); bias != nil {
		y = n.Add(y, n.Take(n.Conform(bias, "the bias", w.Shape[0], y.Shape[2]), 0, groups))
	}
	n.Return(y)
}
