package passes

import (
	"encoding/binary"

	"github.com/smelt/smelt/internal/ir/graph"
)

// commonSubexpressions computes once what several nodes compute alike.
func commonSubexpressions(_ *Optimizer, g *graph.Graph) *graph.Graph {
	ids, seen := map[*graph.Value]int{}, map[string][]*graph.Value{}
	return graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
		if len(n.Out) == 0 || graph.Declares(n.Op) && (graph.Subgraphs(n.Op) != nil || n.HasEffect()) {
			return nil
		}
		var key []byte
		for _, v := range r.All(n.In) {
			if ids[v] == 0 {
				ids[v] = len(ids) + 1
			}
			key = binary.AppendUvarint(key, uint64(ids[v]))
		}
		key = append(append(key, 0), graph.Identity(n.Op)...)
		if seen[string(key)] == nil {
			seen[string(key)] = r.Keep(n)
		}
		return seen[string(key)]
	})
}
