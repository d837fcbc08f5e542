package passes

import "github.com/smelt/smelt/internal/ir/graph"

// expand writes in plainer primitives the nodes for which the machine has no kernel.
func expand(_ *Optimizer, g *graph.Graph) *graph.Graph {
	return graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
		if _, ok := n.Op.(graph.BlockMatMul); !ok {
			return nil
		}
		definition, _ := graph.Define(n)
		return r.Inline(definition, r.All(n.In))
	})
}
