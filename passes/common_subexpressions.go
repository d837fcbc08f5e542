package passes

import (
	"encoding/binary"

	"github.com/smelt/smelt/internal/ir/graph"
)

// commonSubexpressions computes once what several nodes compute alike.
func commonSubexpressions(_ *Optimizer, g *graph.Graph) *graph.Graph {
	ids, seen := make(map[*graph.Value]int, len(g.Nodes)), make(map[string][]*graph.Value, len(g.Nodes))
	var key []byte
	return graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
		if len(n.Out) == 0 || graph.Declares(n.Op) && (graph.Subgraphs(n.Op) != nil || n.HasEffect()) {
			return nil
		}
		key = key[:0]
		for _, old := range n.In {
			v := r.New(old)
			if ids[v] == 0 {
				ids[v] = len(ids) + 1
			}
			key = binary.AppendUvarint(key, uint64(ids[v]))
		}
		key = append(append(key, 0), graph.Identity(n.Op)...)
		out := seen[string(key)]
		if out == nil {
			out = r.Keep(n)
			seen[string(key)] = out
		}
		return out
	})
}
