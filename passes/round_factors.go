package passes

import (
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
)

// roundFactors rounds what is multiplied by weights of float16 or bfloat16 to their type, if the user
// has allowed that. It is the one pass that changes results by more than the order of a sum. The kernel
// before then stores half the bytes, and the tensor cores take the product in one piece.
func roundFactors(o *Optimizer, g *graph.Graph) *graph.Graph {
	if !o.machine().RoundFactors {
		return g
	}
	type rounding struct {
		*graph.Value
		to dtype.Type
	}
	done := map[rounding]*graph.Value{}
	return graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
		if _, ok := n.Op.(graph.MatMul); !ok || graph.Narrow(n.In[1]) == nil || graph.Narrow(n.In[0]) != nil {
			return nil
		}
		to := graph.Narrow(n.In[1]).Elem
		// The cast goes beneath views, where it can join the kernel that makes the value.
		var round func(v *graph.Value) *graph.Value
		round = func(v *graph.Value) *graph.Value {
			if graph.Is[graph.View](v) {
				return r.Copy(v.Def, one(round(v.Def.In[0])))[0]
			} else if done[rounding{v, to}] == nil {
				done[rounding{v, to}] = r.Cast(v, to)
			}
			return done[rounding{v, to}]
		}
		// Each product has a cast back of its own, since fusion would store a shared one.
		return r.Node(n.Op, r.Cast(round(r.New(n.In[0])), dtype.Float32), r.New(n.In[1]))
	})
}
