package dim

import (
	"fmt"
	"strings"
)

// Condition says in words where e is not 0. A product of results of Positive reads as comparisons,
// such as "seq <= 4 and batch*seq > 96".
func (e Expr) Condition() string {
	terms := e.Terms()
	if len(terms) != 1 || e.offset != 0 {
		return fmt.Sprintf("%v != 0", e)
	}
	var parts []string
	for _, a := range terms[0].Factors {
		// Positive(x) is min(max(x, 0), 1), less whichever bound is proven.
		x, ok := a.boundedBy(OpMin, One)
		if !ok {
			x = a.Expr()
		}
		if inner := x.Terms(); len(inner) == 1 && len(inner[0].Factors) == 1 && inner[0].Factors[0].Expr() == x {
			if within, ok := inner[0].Factors[0].boundedBy(OpMax, Expr{}); ok {
				x = within
			}
		}
		if sizes, offset := x.Sub(Const(x.offset)), x.offset; len(sizes.Terms()) > 0 && sizes.Terms()[0].Coef < 0 {
			parts = append(parts, fmt.Sprintf("%v <= %d", sizes.Times(-1), offset-1))
		} else {
			parts = append(parts, fmt.Sprintf("%v > %d", sizes, -offset))
		}
	}
	return strings.Join(parts, " and ")
}

// boundedBy returns the other operand, if a applies op to bound.
func (a *Atom) boundedBy(op Op, bound Expr) (Expr, bool) {
	if a.Op == op && a.A == bound {
		return a.B, true
	}
	return a.A, a.Op == op && a.B == bound
}
