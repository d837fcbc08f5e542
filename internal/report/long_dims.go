package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
)

// longestDim is the length past which a function of dims, such as the side of an image after some
// strides, gets a name.
const longestDim = 16

// LongDims gives the long parts of a program's dims the names d0, d1, ...
type LongDims struct {
	Definitions []string // each in terms of those before it
	pairs       []string // of a text and its name, with the parts of a text after it
}

// NameLongDims finds those of the steps of p.
func NameLongDims(p *plan.Program) *LongDims {
	l, seen := &LongDims{}, map[string]bool{}
	for _, symbol := range graph.BareSymbols(p.Graph.Inputs) {
		seen[symbol.String()] = true
	}
	next := 0
	var visit func(e dim.Expr)
	visit = func(e dim.Expr) {
		for _, term := range e.Terms() {
			for _, a := range term.Factors {
				text := a.Expr().String()
				if a.IsSymbol() || seen[text] {
					continue
				}
				seen[text] = true
				visit(a.A)
				visit(a.B)
				if short := l.Shorten(text); len(short) > longestDim {
					for seen[fmt.Sprint("d", next)] {
						next++
					}
					name := fmt.Sprint("d", next)
					seen[name], l.Definitions, l.pairs = true, append(l.Definitions, name+" = "+short), slices.Insert(l.pairs, 0, text, name)
				}
			}
		}
	}
	p.Main.Walk(func(step plan.Step) {
		for _, v := range slices.Concat(step.Source().In, step.Source().Out) {
			for _, d := range v.Shape {
				visit(d)
			}
		}
	})
	return l
}

// Shorten puts the names into text.
func (l *LongDims) Shorten(text string) string { return strings.NewReplacer(l.pairs...).Replace(text) }
