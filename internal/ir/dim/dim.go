// Package dim is the compiler's one algebra of integers: sizes, strides and the index
// expressions of kernels.
//
// An Expr is a polynomial over atoms, kept in a normal form and interned, so == compares
// meanings as far as the normal form can see them. An atom is a symbol, or a quotient, minimum,
// maximum or broadcast of two expressions.
package dim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/smelt/smelt/internal/support/sizes"
)

// Expr is an integer expression. The zero value is the constant 0.
type Expr struct {
	offset int64
	sum    *sum // nil for a constant
}

// sum is the part of an expression that is not constant.
type sum struct {
	terms []Term
	text  string
	span  span
}

// Term is a coefficient times a product of atoms.
type Term struct {
	Coef    int64
	Factors []*Atom
}

// Atom is a factor that the polynomial form cannot see into.
type Atom struct {
	Op   Op
	Name string // of a symbol
	A, B Expr   // of the others
	text string
	span span
	self Expr
}

// Op is the kind of an atom.
type Op uint8

const (
	OpSize     Op = iota // a symbol from 0 to MaxSize
	OpInt                // a symbol of any value
	OpIndex              // a variable of a kernel, never negative
	OpOverflow           // a result that did not fit in 64 bits; evaluating it fails
	OpDiv                // A / B rounded down, and 0 if B is 0
	OpMin
	OpMax
	OpBroadcast // B if A is 1, else A
)

// MaxSize is the largest value of a Size symbol.
const MaxSize = sizes.Largest

// One is the constant 1.
var One = Const(1)

// Const returns the constant n.
func Const[T int | int64](n T) Expr { return Expr{offset: int64(n)} }

// Consts returns a constant for each of ns.
func Consts[T int | int64](ns ...T) []Expr {
	es := make([]Expr, len(ns))
	for i, n := range ns {
		es[i] = Const(n)
	}
	return es
}

// Size returns the symbol for a size that is known only at run time.
func Size(name string) Expr { return newAtom(Atom{Op: OpSize, Name: name}) }

// Int returns the symbol for an integer that comes from data, and so may be negative.
func Int(name string) Expr { return newAtom(Atom{Op: OpInt, Name: name}) }

// Index returns the symbol for a variable of a kernel.
func Index(name string) Expr { return newAtom(Atom{Op: OpIndex, Name: name}) }

// Overflow is the result of arithmetic that leaves 64 bits, and of all arithmetic on it.
var Overflow = Expr{sum: intern([]Term{{1, []*Atom{{Op: OpOverflow, text: "overflow(0, 0)", span: anything}}}})}

// Const returns the value of e if it is a constant.
func (e Expr) Const() (int64, bool) { return e.offset, e.sum == nil }

// Offset is the constant part of e.
func (e Expr) Offset() int64 { return e.offset }

// Terms are the parts of e that are not constant. The caller must not change them.
func (e Expr) Terms() []Term {
	if e.sum == nil {
		return nil
	}
	return e.sum.terms
}

// Atom returns the atom that e consists of, or nil if it is anything more or less.
func (e Expr) Atom() *Atom {
	if ts := e.Terms(); e.offset == 0 && len(ts) == 1 && ts[0].Coef == 1 && len(ts[0].Factors) == 1 {
		return ts[0].Factors[0]
	}
	return nil
}

// IsSymbol reports whether e is one symbol.
func (e Expr) IsSymbol() bool { return e.Atom() != nil && e.Atom().IsSymbol() }

// IsSymbol reports whether a is a symbol.
func (a *Atom) IsSymbol() bool { return a.Op <= OpIndex }

// Expr returns a as an expression.
func (a *Atom) Expr() Expr { return a.self }

// Expr returns t as an expression.
func (t Term) Expr() Expr { return normal(0, []Term{t}) }

func newAtom(a Atom) Expr {
	a.text, a.span = a.format(), a.bounds()
	return Term{1, []*Atom{&a}}.Expr()
}

func compareAtoms(a, b *Atom) int {
	return cmp.Or(cmp.Compare(a.Op, b.Op), strings.Compare(a.text, b.text))
}

func compareProducts(a, b Term) int { return slices.CompareFunc(a.Factors, b.Factors, compareAtoms) }

// normal sorts and merges terms, which it takes over, and interns the result.
func normal(offset int64, terms []Term) Expr {
	slices.SortFunc(terms, compareProducts)
	merged := terms[:0]
	for _, t := range terms {
		ok := true
		if last := len(merged) - 1; len(t.Factors) == 0 {
			offset, ok = add(offset, t.Coef)
		} else if last >= 0 && compareProducts(merged[last], t) == 0 {
			merged[last].Coef, ok = add(merged[last].Coef, t.Coef)
		} else {
			merged = append(merged, t)
		}
		if !ok {
			return Overflow
		}
	}
	merged = slices.DeleteFunc(merged, func(t Term) bool { return t.Coef == 0 })
	if len(merged) == 0 {
		return Const(offset)
	}
	return Expr{offset, intern(merged)}
}

// interned holds its sums weakly, so that a closed model's are collected.
var interned = struct {
	sync.Mutex
	sums    map[string]weak.Pointer[sum]
	sweepAt int // the size at which the entries of collected sums are next dropped
}{sums: map[string]weak.Pointer[sum]{}}

func intern(terms []Term) *sum {
	text := appendTerms(make([]byte, 0, 1024), terms)
	interned.Lock()
	known := interned.sums[string(text)]
	interned.Unlock()
	if s := known.Value(); s != nil {
		return s
	}
	// A weak pointer is slow to make, and so other threads do not wait for it.
	s := &sum{terms, string(text), spanOfTerms(terms)}
	pointer := weak.Make(s)
	interned.Lock()
	defer interned.Unlock()
	if sooner := interned.sums[s.text].Value(); sooner != nil {
		return sooner
	}
	if a := (Expr{sum: s}).Atom(); a != nil && a.self.sum == nil { // it is new, and no one else has it yet
		a.self.sum = s
	}
	if len(interned.sums) >= interned.sweepAt {
		maps.DeleteFunc(interned.sums, func(_ string, s weak.Pointer[sum]) bool { return s.Value() == nil })
		interned.sweepAt = max(2*len(interned.sums), 1<<15)
	}
	interned.sums[s.text] = pointer
	return s
}
