package passes

import "github.com/smelt/smelt/internal/ir/graph"

// expand writes in plainer primitives the nodes for which the machine has no kernel.
func expand(o *Optimizer, g *graph.Graph) *graph.Graph {
	return graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
		switch n.Op.(type) {
		case graph.BlockMatMul:
		case graph.Splice:
			if o.machine().LoopsOnData {
				return nil
			}
		default:
			return nil
		}
		definition, _ := graph.Define(n)
		return r.Inline(definition, r.All(n.In))
	})
}
