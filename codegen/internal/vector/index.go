package vector

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/ir/dim"
)

// A poly is an index expression over machine values. Unlike a dim.Expr it knows how deep in the
// loops each factor is computed, and so which sums and products can be made further out.
type poly struct {
	offset int64
	terms  []term
}

// A term is coef * outer * inner, where inner is the deepest factor and outer is 0 for none.
type term struct {
	coef         int64
	outer, inner mach.Value
}

type symbol struct {
	op   dim.Op
	name string
}

func nameOf(a *dim.Atom) symbol { return symbol{a.Op, a.Name} }

func (s *selector) bind(variable dim.Expr, p poly) { s.symbols[nameOf(variable.Atom())] = p }

func (s *selector) poly(v mach.Value) poly {
	if n, ok := s.Const(v); ok {
		return poly{offset: n}
	}
	return poly{terms: []term{{coef: 1, inner: v}}}
}

func (p poly) constant() (int64, bool) { return p.offset, len(p.terms) == 0 }

// near returns p if it is a constant so small that a span of its multiples fits in an address.
func (p poly) near() (int64, bool) {
	return p.offset, len(p.terms) == 0 && max(p.offset, -p.offset) < 1<<23
}

func (p poly) is(n int64) bool { return len(p.terms) == 0 && p.offset == n }

func (p poly) plus(n int) poly { return poly{p.offset + int64(n), p.terms} }

func (p poly) times(n int) poly { return poly{}.add(p, int64(n)) }

// add returns p + q*n.
func (p poly) add(q poly, n int64) poly {
	p.offset += q.offset * n
	if n == 0 || len(q.terms) == 0 {
		return p
	}
	p.terms = append(make([]term, 0, len(p.terms)+len(q.terms)), p.terms...)
	for _, t := range q.terms {
		t.coef *= n
		if i := slices.IndexFunc(p.terms, func(u term) bool { return u.outer == t.outer && u.inner == t.inner }); i < 0 {
			p.terms = append(p.terms, t)
		} else if p.terms[i].coef += t.coef; p.terms[i].coef == 0 {
			p.terms = slices.Delete(p.terms, i, i+1)
		}
	}
	return p
}

func (s *selector) product(p, q poly) poly {
	r := poly{}.add(p, q.offset).add(poly{terms: q.terms}, p.offset)
	for _, t := range p.terms {
		for _, u := range q.terms {
			factors := slices.DeleteFunc([]mach.Value{t.outer, u.outer, t.inner, u.inner}, func(v mach.Value) bool { return v == 0 })
			slices.SortFunc(factors, s.byDepth)
			last := len(factors) - 1
			for _, f := range factors[1:last] {
				factors[0] = s.Word(mach.Mul, factors[0], f)
			}
			r = r.add(poly{terms: []term{{t.coef * u.coef, factors[0], factors[last]}}}, 1)
		}
	}
	return r
}

func (s *selector) byDepth(v, w mach.Value) int {
	return cmp.Or(cmp.Compare(s.Depth(v), s.Depth(w)), cmp.Compare(v, w))
}

func (s *selector) eval(e dim.Expr) poly {
	p := poly{offset: e.Offset()}
	for _, t := range e.Terms() {
		p = p.add(s.factors(t.Factors), t.Coef)
	}
	return p
}

func (s *selector) factors(atoms []*dim.Atom) poly {
	if len(atoms) == 0 {
		return poly{offset: 1}
	}
	p := s.atom(atoms[0])
	for _, a := range atoms[1:] {
		p = s.product(p, s.atom(a))
	}
	return p
}

func (s *selector) atom(a *dim.Atom) poly {
	if p, ok := s.symbols[nameOf(a)]; ok {
		return p
	} else if a.Op <= dim.OpOverflow {
		panic(fmt.Sprintf("vector: nothing defines the index %v", a.Expr()))
	}
	x, y := s.word(a.A), s.word(a.B)
	switch a.Op {
	case dim.OpDiv:
		return s.poly(s.FloorDiv(x, y, natural(a.A) && natural(a.B)))
	case dim.OpMin:
		return s.poly(s.Word(mach.Min, x, y))
	case dim.OpMax:
		return s.poly(s.Word(mach.Max, x, y))
	}
	return s.poly(s.Word(mach.Add, x, s.Word(mach.Mul, s.WordN(mach.Eq, x, 1), s.WordN(mach.Sub, y, 1))))
}

func natural(e dim.Expr) bool {
	lo, _ := e.Bounds()
	return lo >= 0
}

func (s *selector) word(e dim.Expr) mach.Value { return s.value(s.eval(e)) }

// value computes p from the outside in, so that each partial sum leaves all the loops that it can.
func (s *selector) value(p poly) mach.Value {
	terms := slices.Clone(p.terms)
	slices.SortStableFunc(terms, func(t, u term) int { return s.byDepth(t.inner, u.inner) })
	sum := s.Int(0)
	for _, t := range terms {
		op := mach.Add
		if t.coef < 0 && sum != s.Int(0) {
			op, t.coef = mach.Sub, -t.coef
		}
		factor := s.Int(t.coef)
		if t.outer != 0 {
			factor = s.Word(mach.Mul, t.outer, factor)
		}
		sum = s.Word(op, sum, s.Word(mach.Mul, t.inner, factor))
	}
	return s.Word(mach.Add, sum, s.Int(p.offset))
}

// compact returns p with at most one term, so that products of it stay short.
func (s *selector) compact(p poly) poly {
	if len(p.terms) <= 1 {
		return p
	}
	return s.poly(s.value(poly{terms: p.terms})).add(poly{offset: p.offset}, 1)
}

// pointer returns an address as a number of bytes.
func (s *selector) pointer(buffer int, offset dim.Expr, size int) poly {
	return s.poly(s.buffers[buffer]).add(s.eval(offset), int64(size))
}

// address makes p an operand, which moves with the innermost loop if it is linear in its counter.
func (s *selector) address(p poly) mach.Address {
	// An offset leaves room in 32 bits for the vectors that follow.
	if p.offset < -1<<30 || p.offset > 1<<30 {
		p = s.poly(s.value(p))
	}
	var base, stride poly
	counter := s.Counter()
	linear := counter != 0
	for _, t := range p.terms {
		switch {
		case t.inner != counter:
			base.terms = append(base.terms, t)
			linear = linear && s.Depth(t.inner) < s.Depth(counter)
		case t.outer == 0:
			stride.offset += t.coef
		default:
			stride.terms = append(stride.terms, term{coef: t.coef, inner: t.outer})
			linear = linear && s.Depth(t.outer) < s.Depth(counter)
		}
	}
	if !linear || stride.is(0) {
		return mach.Address{Base: s.value(poly{terms: p.terms}), Offset: int32(p.offset)}
	}
	return s.Along(func() (_, _ mach.Value) { return s.value(base), s.value(stride) }).Plus(int(p.offset))
}

// varies reports whether e may differ between lanes.
func (s *selector) varies(e dim.Expr) bool {
	stride, ok := s.stride(e)
	return !ok || !stride.is(0)
}

// stride returns how much e grows from one lane to the next, if that is always the same.
func (s *selector) stride(e dim.Expr) (stride poly, ok bool) {
	if s.span == nil {
		return stride, true
	}
	return s.strideIn(e, s.span.variable, s.span.block)
}

// strideIn is stride for any variable, within one of the aligned blocks of its values.
func (s *selector) strideIn(e, variable dim.Expr, block int) (stride poly, ok bool) {
	var changes func(*dim.Atom) bool
	changesIn := func(e dim.Expr) bool {
		return slices.ContainsFunc(e.Terms(), func(t dim.Term) bool { return slices.ContainsFunc(t.Factors, changes) })
	}
	changes = func(a *dim.Atom) bool {
		if s.span != nil && s.span.steady[a] {
			return false
		}
		return same(a, variable) || steadyFor(a, variable)%int64(block) != 0 && (changesIn(a.A) || changesIn(a.B))
	}
	for _, t := range e.Terms() {
		others := t.Factors
		i := slices.IndexFunc(others, func(a *dim.Atom) bool { return same(a, variable) })
		if i >= 0 {
			others = slices.Delete(slices.Clone(others), i, i+1)
		}
		if slices.ContainsFunc(others, changes) {
			return stride, false
		} else if i >= 0 {
			stride = stride.add(s.factors(others), t.Coef)
		}
	}
	return stride, true
}

func same(a *dim.Atom, symbol dim.Expr) bool { return nameOf(a) == nameOf(symbol.Atom()) }

// steadyFor returns the length of the aligned blocks of a variable within which a quotient of it
// stays the same, such as the channel of a flattened image, or else 1.
func steadyFor(a *dim.Atom, variable dim.Expr) int64 {
	divisor, known := a.B.Const()
	if a.Op != dim.OpDiv || !known || divisor <= 0 || !a.A.Uses(variable) {
		return 1
	} else if rest := a.A.Sub(variable); !rest.Uses(variable) {
		return alignment(rest, divisor)
	}
	return 1
}

// alignment returns the greatest power of two that divides n and every value of e.
func alignment(e dim.Expr, n int64) int64 {
	n |= e.Offset()
	for _, t := range e.Terms() {
		n |= t.Coef
	}
	return n & -n
}
