package dim

import (
	"math"
	"slices"
)

// span is a closed interval. An end at the limit of int64 stands for no bound.
type span struct{ lo, hi int64 }

var anything = span{math.MinInt64, math.MaxInt64}

func (s span) plus(t span) span {
	lo, okLo := add(s.lo, t.lo)
	hi, okHi := add(s.hi, t.hi)
	if !okLo || s.lo == math.MinInt64 || t.lo == math.MinInt64 {
		lo = math.MinInt64
	}
	if !okHi || s.hi == math.MaxInt64 || t.hi == math.MaxInt64 {
		hi = math.MaxInt64
	}
	return span{lo, hi}
}

func (s span) times(t span) span {
	corner := func(a, b int64) int64 {
		p, ok := mul(a, b)
		switch {
		case a == 0 || b == 0 || ok && max(a, b) < math.MaxInt64 && min(a, b) > math.MinInt64:
			return p
		case (a < 0) == (b < 0):
			return math.MaxInt64
		}
		return math.MinInt64
	}
	a, b, c, d := corner(s.lo, t.lo), corner(s.lo, t.hi), corner(s.hi, t.lo), corner(s.hi, t.hi)
	return span{min(a, b, c, d), max(a, b, c, d)}
}

func spanOfTerms(terms []Term) span {
	var total span
	for _, t := range terms {
		s := span{t.Coef, t.Coef}
		for _, f := range t.Factors {
			s = s.times(f.span)
		}
		total = total.plus(s)
	}
	return total
}

func (a *Atom) bounds() span {
	x, y := a.A.span(), a.B.span()
	switch a.Op {
	case OpSize:
		return span{0, MaxSize}
	case OpIndex:
		return span{0, math.MaxInt64}
	case OpMin:
		return span{min(x.lo, y.lo), min(x.hi, y.hi)}
	case OpMax:
		return span{max(x.lo, y.lo), max(x.hi, y.hi)}
	case OpBroadcast:
		return span{min(x.lo, y.lo), max(x.hi, y.hi)}
	case OpDiv:
		if y.lo > 0 && y.lo == y.hi && x.lo > math.MinInt64 && x.hi < math.MaxInt64 {
			return span{FloorDiv(x.lo, y.lo), FloorDiv(x.hi, y.lo)}
		}
		if y.lo >= 0 {
			return span{min(x.lo, 0), max(x.hi, 0)}
		}
	}
	return anything
}

func (e Expr) span() span {
	s := span{e.offset, e.offset}
	if e.sum != nil {
		s = s.plus(e.sum.span)
	}
	return s
}

// Bounds returns limits that e stays within.
func (e Expr) Bounds() (lo, hi int64) {
	s := e.span()
	return s.lo, s.hi
}

// NonNegative reports whether e >= 0 is proven.
func (e Expr) NonNegative() bool { return Expr{}.AtMost(e) }

// AtMost reports whether e <= f is proven.
func (e Expr) AtMost(f Expr) bool {
	switch {
	case e == Overflow || f == Overflow:
		return false
	case e.span().hi <= f.span().lo:
		return true
	case e.sum == nil && f.sum == nil:
		return false
	}
	// Four case splits see through the clamps of a slice of a slice.
	return remember(opAtMost, e, f, func(e, f Expr) Expr {
		if f.Sub(e).provenNonNegative(4) {
			return One
		}
		return Expr{}
	}) == One
}

// provenNonNegative splits on the two sides of a minimum or maximum where intervals do not suffice.
func (e Expr) provenNonNegative(splits int) bool {
	if s := e.span(); s.lo >= 0 || s.hi < 0 || splits == 0 {
		return s.lo >= 0
	}
	splittable := func(t Term) bool {
		return len(t.Factors) == 1 && (t.Factors[0].Op == OpMin || t.Factors[0].Op == OpMax)
	}
	terms := slices.DeleteFunc(slices.Clone(e.Terms()), func(t Term) bool { return !splittable(t) })
	if len(terms) == 0 {
		return false
	}
	// The longest atom goes first, since it may contain the others.
	t := slices.MaxFunc(terms, func(a, b Term) int { return len(a.Factors[0].text) - len(b.Factors[0].text) })
	a, rest := t.Factors[0], e.Sub(t.Expr())
	with := func(side Expr) bool { return rest.Add(side.Mul(Const(t.Coef))).provenNonNegative(splits - 1) }
	if (a.Op == OpMax) == (t.Coef > 0) {
		return with(a.A) || with(a.B)
	}
	return with(a.A) && with(a.B)
}
