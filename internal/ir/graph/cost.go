package graph

import "github.com/smelt/smelt/internal/ir/point"

// Costly is the Cost of a function such as exp: about that many vector instructions.
const Costly = 16

// Cost is roughly how many instructions n adds for each element that passes through it.
func (n *Node) Cost() int {
	switch op := n.Op.(type) {
	case Pointwise:
		e, err := op.Expr(Types(n.In))
		if err != nil {
			return Costly
		}
		return exprCost(e, map[*point.Expr]bool{})
	case Gather, Search:
		return Costly
	case Reduce, Scan, Pad:
		return 1
	}
	return 0
}

func exprCost(e *point.Expr, seen map[*point.Expr]bool) int {
	if seen[e] || len(e.Args) == 0 {
		return 0
	}
	seen[e] = true
	cost := 1
	if e.Leaf.IsFunction() {
		cost = Costly
	} else if e.Leaf == point.Div || e.Leaf == point.Rem || e.Leaf == point.Sqrt {
		cost = Costly / 2
	}
	for _, arg := range e.Args {
		cost += exprCost(arg, seen)
	}
	return cost
}
