package dim

import "slices"

// Symbols returns the symbols in e, each once.
func (e Expr) Symbols() []Expr {
	var symbols []Expr
	e.Contains(func(a *Atom) bool {
		if a.IsSymbol() && !slices.Contains(symbols, a.Expr()) {
			symbols = append(symbols, a.Expr())
		}
		return false
	})
	return symbols
}

// Contains reports whether match holds for any atom of e, however deep.
func (e Expr) Contains(match func(*Atom) bool) bool {
	return slices.ContainsFunc(e.Terms(), func(t Term) bool {
		return slices.ContainsFunc(t.Factors, func(a *Atom) bool { return a.Contains(match) })
	})
}

// Contains reports whether match holds for a or any atom within it.
func (a *Atom) Contains(match func(*Atom) bool) bool {
	return match(a) || a.A.Contains(match) || a.B.Contains(match)
}

// Uses reports whether symbol occurs in e.
func (e Expr) Uses(symbol Expr) bool {
	s := symbol.Atom()
	return e.Contains(func(a *Atom) bool { return a.text == s.text })
}

// Linear writes e as stride*symbol + base, where neither part uses the symbol, if it has that form.
func (e Expr) Linear(symbol Expr) (stride, base Expr, ok bool) {
	var with, without []Term
	for _, t := range e.Terms() {
		if q, ok := t.div(symbol.Terms()[0]); ok {
			with = append(with, q)
		} else {
			without = append(without, t)
		}
	}
	stride, base = normal(0, with), normal(e.offset, without)
	return stride, base, !stride.Uses(symbol) && !base.Uses(symbol)
}

// Substitute replaces the symbols of e that are keys of values.
func (e Expr) Substitute(values map[Expr]Expr) Expr {
	result := Const(e.offset)
	for _, t := range e.Terms() {
		product := Const(t.Coef)
		for _, a := range t.Factors {
			f := a.Expr()
			if v, ok := values[f]; ok {
				f = v
			} else if a.Op > OpOverflow {
				f = apply(a.Op, a.A.Substitute(values), a.B.Substitute(values))
			}
			product = product.Mul(f)
		}
		result = result.Add(product)
	}
	return result
}
