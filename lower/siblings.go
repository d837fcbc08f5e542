package lower

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// areSiblings reports whether the products of a kernel share their left operand and their shape.
// A task then computes the same tile of each, and one epilogue has them all.
func areSiblings(products []*graph.Node) bool {
	for _, n := range products[1:] {
		if n.In[0] != products[0].In[0] || graph.Identity(n.Op) != graph.Identity(products[0].Op) || !n.Out[0].Equal(products[0].Out[0].Type) {
			return false
		}
	}
	return graph.Is[graph.MatMul](products[0].Out[0]) || graph.Is[graph.PackedMatMul](products[0].Out[0])
}

// A sibling is a further product of a tile, and where its sums lie.
type sibling struct {
	result *graph.Value
	sums   kernel.Address
}

// tileSiblings schedules products like p in tiles of up to height rows, each of which multiply sums.
func (e *evaluator) tileSiblings(p *gemm, products []*graph.Node, height dim.Expr, multiply func(*graph.Node, tile) kernel.Address) (tasks, work dim.Expr) {
	if len(products) > 1 {
		e.machine.TileColumns /= 2 // so that all the sums stay in cache
	}
	t, tasks := e.divide(p, height, e.machine.Tasks)
	sums := multiply(products[0], t)
	for _, n := range products[1:] {
		t.siblings = append(t.siblings, sibling{n.Out[0], multiply(n, t)})
	}
	e.finishTile(p, t, sums)
	return tasks, e.tileWork(p, t).Times(len(products))
}
