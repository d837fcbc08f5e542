package cudasrc

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// harmless matches the names that neither C++, the prelude nor the printer uses in a function.
var harmless = regexp.MustCompile(`^([acdf-oqs-uw-z][0-9]*|[bprv])$`)

func variable(symbol dim.Expr) string {
	a := symbol.Atom()
	if a.Op != dim.OpIndex || symbol == kernel.Task || harmless.MatchString(a.Name) {
		return a.Name
	}
	return a.Name + "_"
}

var indexFunctions = map[dim.Op]string{dim.OpDiv: "floor_div", dim.OpMin: "least", dim.OpMax: "most", dim.OpBroadcast: "broadcast"}

// index prints e as an expression of type idx.
func (p *printer) index(e dim.Expr) string {
	var b strings.Builder
	write := func(coef int64, factors []string) {
		digits, negative := strings.CutPrefix(strconv.FormatInt(coef, 10), "-")
		switch {
		case digits == "9223372036854775808":
			digits, negative = "(-9223372036854775807 - 1)", false
		case negative && b.Len() == 0:
			b.WriteString("-")
		}
		if b.Len() > 0 && b.String() != "-" {
			b.WriteString(map[bool]string{false: " + ", true: " - "}[negative])
		}
		if digits != "1" || len(factors) == 0 {
			factors = append([]string{digits}, factors...)
		}
		b.WriteString(strings.Join(factors, "*"))
	}
	for _, t := range e.Terms() {
		var factors []string
		for _, a := range t.Factors {
			factors = append(factors, p.atom(a))
		}
		write(t.Coef, factors)
	}
	if e.Offset() != 0 || b.Len() == 0 {
		write(e.Offset(), nil)
	}
	return b.String()
}

func (p *printer) atom(a *dim.Atom) string {
	n, constant := a.B.Const()
	switch {
	case a.IsSymbol() && a.Expr() == p.byFours:
		return "(" + variable(p.byFours) + " + e)"
	case a.IsSymbol():
		return variable(a.Expr())
	case a.Op == dim.OpOverflow:
		return "0" // binding refuses the sizes that lead here
	case a.Op != dim.OpDiv || !constant || n <= 0 || !a.A.NonNegative():
		return fmt.Sprintf("%s(%s, %s)", indexFunctions[a.Op], p.index(a.A), p.index(a.B))
	case a.A.Atom() != nil:
		return fmt.Sprintf("(%s / %d)", p.index(a.A), n)
	}
	return fmt.Sprintf("((%s) / %d)", p.index(a.A), n)
}

// plus prints the sum of e and some text.
func (p *printer) plus(e dim.Expr, text string) string {
	if e == (dim.Expr{}) {
		return text
	}
	return p.index(e) + " + " + text
}
