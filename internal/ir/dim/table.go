package dim

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/support/sizes"
)

// ErrOverflow is the result of evaluating an expression that leaves 64 bits.
var ErrOverflow = sizes.ErrOverflow

// Slot is the place of an expression's value among a Table's values.
type Slot = sizes.Slot

// Table turns expressions into straight-line code that computes each distinct part once. It is
// how symbols become numbers. The zero value is an empty table.
type Table struct {
	slots map[Expr]Slot
	code  []sizes.Formula // code[i] computes slot i
	exprs []Expr          // and this is what it computes
}

var atomOps = map[Op]sizes.Op{OpOverflow: sizes.Overflow, OpDiv: sizes.Quotient, OpMin: sizes.Min, OpMax: sizes.Max, OpBroadcast: sizes.Stretched}

// Len is the number of slots.
func (t *Table) Len() int { return len(t.code) }

// Code returns the formula of each slot.
func (t *Table) Code() []sizes.Formula { return t.code }

// Expr returns what a slot holds.
func (t *Table) Expr(slot Slot) Expr { return t.exprs[slot] }

// Slot returns the slot of e, and adds the code for it where it is new. The slot of a symbol is
// for the caller to fill.
func (t *Table) Slot(e Expr) Slot {
	if slot, ok := t.slots[e]; ok {
		return slot
	}
	var f sizes.Formula
	switch terms := e.Terms(); {
	case len(terms) == 0:
		f = sizes.Formula{Op: sizes.Constant, N: e.offset}
	case e.IsSymbol():
		f = sizes.Formula{Op: sizes.Symbol}
	case e.Atom() != nil:
		f = sizes.Formula{Op: atomOps[e.Atom().Op], A: t.Slot(e.Atom().A), B: t.Slot(e.Atom().B)}
	case len(terms) > 1 || e.offset != 0:
		f = sizes.Formula{Op: sizes.Sum, A: t.Slot(terms[0].Expr()), B: t.Slot(normal(e.offset, slices.Clone(terms[1:])))}
	default:
		factors := terms[0].Factors
		f = sizes.Formula{Op: sizes.Product, A: t.Slot(factors[0].Expr()), B: t.Slot(Term{terms[0].Coef, factors[1:]}.Expr())}
	}
	if t.slots == nil {
		t.slots = map[Expr]Slot{}
	}
	t.slots[e] = Slot(len(t.code))
	t.code, t.exprs = append(t.code, f), append(t.exprs, e)
	return t.slots[e]
}

// Define makes symbol another name for e.
func (t *Table) Define(symbol, e Expr) {
	slot := t.Slot(e)
	t.slots[symbol] = slot
}

// Slots returns the slot of each of es.
func (t *Table) Slots(es []Expr) []Slot {
	slots := make([]Slot, len(es))
	for i, e := range es {
		slots[i] = t.Slot(e)
	}
	return slots
}

// Eval computes values[from:to], given those before them and the symbols. It allocates nothing.
func (t *Table) Eval(values []int64, from, to int) error { return sizes.Eval(t.code, values, from, to) }

// Eval returns the value of e, given the values of its symbols.
func (e Expr) Eval(symbols map[Expr]int64) (int64, error) {
	if n, ok := e.Const(); ok {
		return n, nil
	}
	var t Table
	slot := t.Slot(e)
	values := make([]int64, t.Len())
	for _, s := range e.Symbols() {
		n, ok := symbols[s]
		if !ok {
			return 0, fmt.Errorf("nothing gives the dim %v a value", s)
		}
		values[t.Slot(s)] = n
	}
	err := t.Eval(values, 0, t.Len())
	return values[slot], err
}
