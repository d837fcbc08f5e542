package dim

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// ErrOverflow is the result of evaluating an expression that leaves 64 bits.
var ErrOverflow = errors.New("a size is too large: it overflows 64 bits")

// Slot is the place of an expression's value among a Table's values.
type Slot int32

// Table turns expressions into straight-line code that computes each distinct part once. It is
// how symbols become numbers. The zero value is an empty table.
type Table struct {
	slots map[Expr]Slot
	code  []step // code[i] computes slot i
}

type step struct {
	op   Op
	a, b Slot
	n    int64
}

// The steps that are not atoms.
const (
	opConst Op = OpBroadcast + 1 + iota
	opAdd
	opMul
)

// Len is the number of slots.
func (t *Table) Len() int { return len(t.code) }

// Slot returns the slot of e, and adds the code for it where it is new. The slot of a symbol is
// for the caller to fill.
func (t *Table) Slot(e Expr) Slot {
	if slot, ok := t.slots[e]; ok {
		return slot
	}
	var s step
	switch terms := e.Terms(); {
	case len(terms) == 0:
		s = step{op: opConst, n: e.offset}
	case e.Atom() != nil:
		s = step{op: e.Atom().Op, a: t.Slot(e.Atom().A), b: t.Slot(e.Atom().B)}
	case len(terms) > 1 || e.offset != 0:
		s = step{op: opAdd, a: t.Slot(terms[0].Expr()), b: t.Slot(normal(e.offset, slices.Clone(terms[1:])))}
	default:
		factors := terms[0].Factors
		s = step{op: opMul, a: t.Slot(factors[0].Expr()), b: t.Slot(Term{terms[0].Coef, factors[1:]}.Expr())}
	}
	if t.slots == nil {
		t.slots = map[Expr]Slot{}
	}
	t.slots[e] = Slot(len(t.code))
	t.code = append(t.code, s)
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
func (t *Table) Eval(values []int64, from, to int) error {
	for i := from; i < to; i++ {
		s, ok := &t.code[i], true
		if s.op == opConst {
			values[i] = s.n
		} else if s.op > OpIndex {
			values[i], ok = s.op.eval(values[s.a], values[s.b])
		}
		if !ok {
			return ErrOverflow
		}
	}
	return nil
}

func (op Op) eval(a, b int64) (int64, bool) {
	switch op {
	case opAdd:
		return add(a, b)
	case opMul:
		return mul(a, b)
	case OpDiv:
		return FloorDiv(a, b), a != math.MinInt64 || b != -1
	case OpMin:
		return min(a, b), true
	case OpMax:
		return max(a, b), true
	case OpBroadcast:
		if a == 1 {
			return b, true
		}
		return a, true
	}
	return 0, false
}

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
