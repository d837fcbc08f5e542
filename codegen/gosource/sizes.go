package gosource

import (
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/plan"
)

// size writes e, in arithmetic that checks for overflow. All but a short sum or product get a
// variable.
func (p *planPrinter) size(e dim.Expr) string {
	if _, ok := e.Const(); ok {
		return e.String()
	}
	if p.sizes[e] == nil {
		text := p.spell(e)
		if e.Atom() == nil && len(text) <= longestInline {
			return text
		}
		p.know(e, p.define("n", text))
	}
	return p.sizes[e].String()
}

func (p *planPrinter) sizeList(es ...dim.Expr) []string { return each(es, p.size) }

// know notes that v holds e until the open block ends.
func (p *planPrinter) know(e dim.Expr, v *variable) {
	p.sizes[e], p.known = v, append(p.known, e)
}

func (p *planPrinter) spell(e dim.Expr) string {
	if a := e.Atom(); a != nil && a.Op == dim.OpOverflow {
		return "overflow()"
	} else if a != nil && a.IsSymbol() {
		panic("gosource: nothing gives the dim " + e.String() + " a value")
	} else if a != nil {
		return call(atomFunctions[a.Op], p.sizeList(a.A, a.B)...)
	}
	terms := each(e.Terms(), func(t dim.Term) string {
		factors := each(t.Factors, func(a *dim.Atom) string { return p.size(a.Expr()) })
		if t.Coef != 1 {
			factors = append([]string{strconv.FormatInt(t.Coef, 10)}, factors...)
		}
		return combined("product", factors)
	})
	if e.Offset() != 0 {
		terms = append(terms, strconv.FormatInt(e.Offset(), 10))
	}
	return combined("sum", terms)
}

func combined(function string, operands []string) string {
	if len(operands) == 1 {
		return operands[0]
	}
	return call(function, operands...)
}

// bind gives a symbol its value, in a variable that is named after it.
func (p *planPrinter) bind(symbol dim.Expr, value string) {
	name := exported(symbol.Atom().Name)
	if name == "" || name[0] <= '9' {
		name = "n" + name
	}
	p.know(symbol, p.define(strings.ToLower(name[:1])+name[1:]+"Dim", value))
}

func (p *planPrinter) check(c plan.Check) {
	if p.checked[c.Violation] {
		return
	}
	p.checked[c.Violation], p.passed = true, append(p.passed, c.Violation)
	p.block("if "+p.size(c.Violation)+" != 0", func() {
		p.printf("%s", call("refuse", append(quoted(c.Label, c.Message), p.sizeList(c.Args...)...)...))
	})
}
