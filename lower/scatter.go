package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// scatter writes the updates into an output that already holds the data. Updates that differ on an
// axis which the data follows never meet, so tasks and lanes take those axes, and the rest keep
// their order.
func (e *evaluator) scatter(n *graph.Node) (tasks, work dim.Expr) {
	op, updates := n.Op.(graph.Scatter), n.In[1]
	apart, ordered := updateAxes(n)
	vector := slices.Contains(op.From, updates.Rank()-1)
	tasks, work = e.tile(uncut(apart), updates.Rank(), dim.Product(extents(ordered)...), vector, func(s *scope, index []dim.Expr) {
		e.loops(s, ordered, index, false, func(s *scope, index []dim.Expr) { e.applyUpdate(s, n, index) })
	})
	return tasks, work.Times(graph.Costly)
}

// updateAxes parts the axes of a scatter's updates into those that the data follows and the rest.
func updateAxes(n *graph.Node) (apart, ordered []loopDim) {
	for axis, extent := range n.In[1].Shape {
		if slices.Contains(n.Op.(graph.Scatter).From, axis) {
			apart = append(apart, loopDim{axis, extent})
		} else {
			ordered = append(ordered, loopDim{axis, extent})
		}
	}
	return apart, ordered
}

// applyUpdate writes the update at index into the output.
func (e *evaluator) applyUpdate(s *scope, n *graph.Node, index []dim.Expr) {
	op, update := n.Op.(graph.Scatter), e.at(n.In[1], index)
	if op.By != "" {
		target, lookups := e.lookups(n, op.From, n.In[0], n.In[2:], index)
		old := e.load(s, update.Type, kernel.Load{From: kernel.Access{Address: e.output(0, target), Lookups: lookups}})
		update = e.apply(op.By.Leaf(), update.Type, old, update)
	}
	target, lookups := e.lookups(n, op.From, n.In[0], n.In[2:], index)
	e.store(s, e.output(0, target), update, lookups...)
}
