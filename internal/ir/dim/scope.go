package dim

// Scope is the set of symbols that have values, within the scope of an outer graph if there is one.
type Scope struct {
	Outer *Scope
	own   map[Expr]bool
}

// Has reports whether symbol is in s or in a scope around it.
func (s *Scope) Has(symbol Expr) bool { return s != nil && (s.own[symbol] || s.Outer.Has(symbol)) }

// Add puts symbols in s, and reports whether any is new.
func (s *Scope) Add(symbols ...Expr) (anyNew bool) {
	if s.own == nil {
		s.own = map[Expr]bool{}
	}
	for _, symbol := range symbols {
		if !s.Has(symbol) {
			s.own[symbol], anyNew = true, true
		}
	}
	return anyNew
}
