package dim

import (
	"slices"

	"github.com/smelt/smelt/internal/support/sizes"
)

func add(a, b int64) (int64, bool) { return sizes.Add(a, b) }
func mul(a, b int64) (int64, bool) { return sizes.Mul(a, b) }

// FloorDiv is OpDiv on numbers.
func FloorDiv(a, b int64) int64 { return sizes.FloorDiv(a, b) }

// allTerms returns a copy of e's terms, with its offset as a term of no factors.
func (e Expr) allTerms() []Term {
	terms := slices.Clone(e.Terms())
	if e.offset != 0 {
		terms = append(terms, Term{Coef: e.offset})
	}
	return terms
}

// Add returns e + f.
func (e Expr) Add(f Expr) Expr {
	offset, ok := add(e.offset, f.offset)
	switch {
	case !ok || e == Overflow || f == Overflow:
		return Overflow
	case f.sum == nil:
		return Expr{offset, e.sum}
	case e.sum == nil:
		return Expr{offset, f.sum}
	}
	total := remember(opAdd, Expr{sum: e.sum}, Expr{sum: f.sum}, func(e, f Expr) Expr { return normal(0, slices.Concat(e.Terms(), f.Terms())) })
	return total.Add(Const(offset))
}

// Sub returns e - f.
func (e Expr) Sub(f Expr) Expr { return e.Add(f.Neg()) }

// Neg returns -e.
func (e Expr) Neg() Expr { return e.Times(-1) }

// Plus returns e + n.
func (e Expr) Plus(n int) Expr { return e.Add(Const(n)) }

// Times returns e * n.
func (e Expr) Times(n int) Expr { return e.Mul(Const(n)) }

// maxTerms bounds products and quotients of sums, which can grow exponentially with their text.
// The length of a tensor with eight padded symbolic axes has 256 terms.
const maxTerms = 1024

// Mul returns e * f.
func (e Expr) Mul(f Expr) Expr {
	switch {
	case e == Overflow || f == Overflow:
		return Overflow
	case e == One:
		return f
	case f == One:
		return e
	case len(e.Terms())*len(f.Terms()) > maxTerms:
		return Overflow
	case e.sum == nil && f.sum == nil:
		if product, ok := mul(e.offset, f.offset); ok {
			return Const(product)
		}
		return Overflow
	}
	return remember(opMul, e, f, expand)
}

func expand(e, f Expr) Expr {
	var terms []Term
	for _, s := range e.allTerms() {
		for _, t := range f.allTerms() {
			coef, ok := mul(s.Coef, t.Coef)
			if !ok {
				return Overflow
			}
			factors := slices.Concat(s.Factors, t.Factors)
			slices.SortFunc(factors, compareAtoms)
			terms = append(terms, Term{coef, factors})
		}
	}
	return normal(0, terms)
}

// Product multiplies es.
func Product(es ...Expr) Expr {
	p := One
	for _, e := range es {
		p = p.Mul(e)
	}
	return p
}

// Div returns e / f, rounded down. Common factors cancel as if f were not 0.
func (e Expr) Div(f Expr) Expr {
	switch {
	case e == Overflow || f == Overflow:
		return Overflow
	case f == Expr{}:
		return f
	case f == Const(-1):
		return e.Neg()
	case e.sum == nil && f.sum == nil:
		return Const(FloorDiv(e.offset, f.offset))
	}
	return remember(OpDiv, e, f, quotient)
}

func quotient(e, f Expr) Expr {
	if q, ok := e.DivExactly(f); ok {
		return q
	}
	if n, ok := f.Const(); ok && n > 0 {
		return e.divByConst(n)
	}
	return newAtom(Atom{Op: OpDiv, A: e, B: f})
}

// divByConst takes whole multiples of n out of the quotient and flattens nested ones, so that the
// sizes along a chain of strided convolutions stay short.
func (e Expr) divByConst(n int64) Expr {
	var whole, rest []Term
	for _, t := range e.Terms() {
		if t.Coef%n == 0 {
			whole = append(whole, Term{t.Coef / n, t.Factors})
		} else {
			rest = append(rest, t)
		}
	}
	carry := FloorDiv(e.offset, n)
	q, r := normal(carry, whole), normal(e.offset-carry*n, rest)
	if lo, hi := r.Bounds(); lo >= 0 && hi < n {
		return q
	}
	// A factor that the terms share with n cancels, so that (8*q + 3) / 32 is the same as (8*q) / 32.
	common := n
	for _, t := range rest {
		for c := max(t.Coef, -t.Coef) % n; c > 0; {
			common, c = c, common%c
		}
	}
	if common > 1 && common < n {
		return q.Add(r.Div(Const(common)).Div(Const(n / common)))
	}
	if inner := (Expr{sum: r.sum}).Atom(); inner != nil && inner.Op == OpDiv && inner.B.sum == nil && inner.B.offset > 0 {
		return q.Add(inner.A.Add(inner.B.Mul(Const(r.offset))).Div(inner.B.Mul(Const(n))))
	}
	return q.Add(newAtom(Atom{Op: OpDiv, A: r, B: Const(n)}))
}

// DivExactly returns the polynomial q for which q*f is e, if there is one.
func (e Expr) DivExactly(f Expr) (Expr, bool) {
	if f == (Expr{}) {
		return f, false
	}
	var q Expr
	for divisor := f.leading(); e != (Expr{}); {
		t, ok := e.leading().div(divisor)
		if !ok || e == Overflow || max(len(q.Terms()), len(e.Terms())) > maxTerms {
			return Expr{}, false
		}
		q, e = q.Add(t.Expr()), e.Sub(t.Expr().Mul(f))
	}
	return q, true
}

// leading returns the greatest term in an order that multiplication keeps, as long division needs.
func (e Expr) leading() Term {
	return slices.MaxFunc(e.allTerms(), func(a, b Term) int {
		if len(a.Factors) != len(b.Factors) {
			return len(a.Factors) - len(b.Factors)
		}
		return compareProducts(a, b)
	})
}

func (t Term) div(d Term) (Term, bool) {
	factors := slices.Clone(t.Factors)
	for _, f := range d.Factors {
		i, found := slices.BinarySearchFunc(factors, f, compareAtoms)
		if !found {
			return Term{}, false
		}
		factors = slices.Delete(factors, i, i+1)
	}
	return Term{t.Coef / d.Coef, factors}, t.Coef%d.Coef == 0
}

// CeilDiv returns e / f rounded up, for a positive f.
func (e Expr) CeilDiv(f Expr) Expr { return e.Add(f).Plus(-1).Div(f) }

// Mod returns the remainder that goes with Div.
func (e Expr) Mod(f Expr) Expr { return e.Sub(e.Div(f).Mul(f)) }

// Min returns the lesser of a and b.
func Min(a, b Expr) Expr {
	switch {
	case a.AtMost(b):
		return a
	case b.AtMost(a):
		return b
	}
	return commutative(OpMin, a, b)
}

// Max returns the greater of a and b.
func Max(a, b Expr) Expr {
	switch {
	case a.AtMost(b):
		return b
	case b.AtMost(a):
		return a
	}
	return commutative(OpMax, a, b)
}

// Positive returns 1 where e > 0, and 0 elsewhere.
func Positive(e Expr) Expr { return Min(Max(e, Expr{}), One) }

// NonZero returns 1 where e != 0, and 0 elsewhere.
func NonZero(e Expr) Expr { return Positive(e).Sub(Max(Min(e, Expr{}), Const(-1))) }

// Broadcast returns the size that results when sizes a and b broadcast. That they do is for the
// caller to check: where they do not, the result is one of them.
func Broadcast(a, b Expr) Expr {
	switch {
	case a == Overflow || b == Overflow:
		return Overflow
	case a.absorbs(b):
		return a
	case b.absorbs(a):
		return b
	}
	return commutative(OpBroadcast, a, b)
}

// absorbs reports whether broadcasting f against e can give only e.
func (e Expr) absorbs(f Expr) bool {
	if lo, hi := e.Bounds(); e == f || f == One || lo > 1 || hi < 1 {
		return true
	}
	if a := e.Atom(); a != nil && a.Op == OpBroadcast && (a.A.absorbs(f) || a.B.absorbs(f)) {
		return true
	}
	// The first e rows of a table of several: f is 1 only if e is.
	m, two := f.Atom(), Const(2)
	return m != nil && m.Op == OpMin && (m.A == e && two.AtMost(m.B) || m.B == e && two.AtMost(m.A))
}

func commutative(op Op, a, b Expr) Expr {
	if a == Overflow || b == Overflow {
		return Overflow
	}
	return remember(op, a, b, func(a, b Expr) Expr {
		if a.sum == nil || b.sum != nil && b.String() < a.String() {
			a, b = b, a
		}
		return newAtom(Atom{Op: op, A: a, B: b})
	})
}

// apply builds the atom of kind op over a and b, simplified.
func apply(op Op, a, b Expr) Expr {
	switch op {
	case OpDiv:
		return a.Div(b)
	case OpMin:
		return Min(a, b)
	case OpMax:
		return Max(a, b)
	}
	return Broadcast(a, b)
}
