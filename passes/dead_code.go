package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// removeDeadCode drops the nodes on which no output depends, by a value or by a symbol.
func removeDeadCode(g *graph.Graph) *graph.Graph {
	binders := map[dim.Expr]*graph.Node{}
	for _, symbol := range graph.BareSymbols(g.Inputs) {
		binders[symbol] = nil
	}
	anyBinder := false
	for _, n := range g.Nodes {
		for _, symbol := range n.Binds() {
			if _, bound := binders[symbol]; !bound {
				binders[symbol], anyBinder = n, true
			}
		}
	}

	live, mentioned := make(map[*graph.Node]bool, len(g.Nodes)), map[dim.Expr]bool{}
	use := func(values []*graph.Value) {
		for _, v := range values {
			live[v.Def] = true
		}
	}
	use(g.Outputs)
	for _, n := range slices.Backward(g.Nodes) {
		if live[n] || n.HasEffect() {
			live[n] = true
			use(n.In)
			if anyBinder {
				n.Mentions(func(e dim.Expr) {
					if e.Terms() == nil || mentioned[e] {
						return
					}
					mentioned[e] = true
					for _, symbol := range e.Symbols() {
						live[binders[symbol]] = true
					}
				})
			}
		}
	}
	alive := *g
	alive.Nodes = slices.DeleteFunc(slices.Clone(g.Nodes), func(n *graph.Node) bool { return !live[n] })
	return &alive
}
