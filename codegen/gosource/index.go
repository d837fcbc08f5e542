package gosource

import (
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
)

// atomFunctions names the Go function for each atom that is not a symbol.
var atomFunctions = map[dim.Op]string{dim.OpDiv: "floorDiv", dim.OpMin: "min", dim.OpMax: "max", dim.OpBroadcast: "broadcast"}

// typedIndex is index where Go would take a constant for an int.
func (p *kernelPrinter) typedIndex(e dim.Expr) string {
	if _, ok := e.Const(); ok {
		return call("int64", e)
	}
	return p.index(e)
}

// index writes e. Go hoists nothing out of loops, so each part that an outer block can compute is
// given a variable there.
func (p *kernelPrinter) index(e dim.Expr) string { return p.indexAt(e, p.depth()) }

func (p *kernelPrinter) indexAt(e dim.Expr, depth int) string {
	if _, ok := e.Const(); ok {
		return e.String()
	}
	if e.IsSymbol() {
		return p.symbols[e.Atom().Name].String()
	}
	if home := p.depthOf(e); home < depth {
		text := p.indexAt(e, home)
		if p.hoisted[text] == nil {
			p.hoisted[text] = p.declare(p.variable("n", home), text)
		}
		return p.hoisted[text].String()
	}
	outer, terms := dim.Const(e.Offset()), []string{}
	for _, t := range e.Terms() {
		if p.depthOf(t.Expr()) < depth {
			outer = outer.Add(t.Expr())
		} else {
			terms = append(terms, p.term(t, depth))
		}
	}
	if _, isConst := outer.Const(); !isConst {
		terms = append([]string{p.indexAt(outer, depth)}, terms...)
	} else if outer != (dim.Expr{}) {
		terms = append(terms, outer.String())
	}
	return strings.ReplaceAll(strings.Join(terms, " + "), "+ -", "- ")
}

func (p *kernelPrinter) term(t dim.Term, depth int) string {
	var factors []string
	for _, a := range t.Factors {
		if a.IsSymbol() || p.depthOf(a.Expr()) < depth {
			factors = append(factors, p.indexAt(a.Expr(), depth))
		} else {
			factors = append(factors, call(atomFunctions[a.Op], p.indexAt(a.A, depth), p.indexAt(a.B, depth)))
		}
	}
	product := strings.Join(factors, " * ")
	switch t.Coef {
	case 1:
		return product
	case -1:
		return "-" + product
	}
	return strconv.FormatInt(t.Coef, 10) + " * " + product
}

// depthOf is that of the innermost block whose variables e uses.
func (p *kernelPrinter) depthOf(e dim.Expr) (depth int) {
	e.Contains(func(a *dim.Atom) bool {
		if a.IsSymbol() {
			depth = max(depth, p.symbols[a.Name].depth)
		}
		return false
	})
	return depth
}
