package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	folding "github.com/smelt/smelt/internal/ir/fold"
	"github.com/smelt/smelt/internal/ir/graph"
)

// scaleProducts moves a constant factor from a matmul's operand to its result, where the operand
// is then only a view. That spares attention a scaled copy of all its keys at every token.
func scaleProducts(_ *Optimizer, g *graph.Graph) *graph.Graph {
	var folder folding.Folder
	uses, roots := g.Uses(), constantRoots{}
	return graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
		if _, ok := n.Op.(graph.MatMul); !ok {
			return nil
		}
		in, factors := r.All(n.In), []*graph.Value{}
		for i, v := range n.In {
			op, ok := graph.DefinedBy[graph.Pointwise](v)
			if !ok || op.Op != graph.Row("mul") || uses[v] > 1 {
				continue
			}
			j := slices.IndexFunc(v.Def.In, func(v *graph.Value) bool { return roots.of(v) != nil && roots.of(v).Len() == dim.One })
			if j >= 0 && graph.Is[graph.View](v.Def.In[1-j]) && isOrdinary(&folder, roots.of(v.Def.In[j])) {
				in[i], factors = r.New(v.Def.In[1-j]), append(factors, r.Reshape(r.New(roots.of(v.Def.In[j]))))
			}
		}
		product := r.Copy(n, in)[0]
		for _, factor := range factors {
			product = r.Apply("mul", product, factor)
		}
		return one(product)
	})
}
