package lower

import (
	"slices"
	"strconv"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// A writer writes the statements of a kernel. It puts each in the outermost scope that has all
// its operands, so nothing is computed in a loop on which it does not depend.
type writer struct {
	top     *scope
	floor   *scope            // no statement but a constant goes further out
	vars    map[string]*scope // where each variable is defined
	regs    []*scope          // and each register
	leaves  map[application]kernel.Reg
	params  []dim.Expr
	scratch dim.Expr // in bytes
}

// A scope is the body of the kernel, or of a loop. A loop joins its parent's body only once it is
// closed, so whatever is hoisted out of it comes first.
type scope struct {
	body   []kernel.Stmt
	depth  int
	vector bool // it is, or is within, a vector loop
	closed bool
}

type application struct {
	leaf point.Leaf
	elem dtype.Type
	args [3]kernel.Reg
	bits uint64
}

func newWriter() writer {
	top := &scope{}
	return writer{top: top, floor: top, vars: map[string]*scope{kernel.Task.Atom().Name: top}, leaves: map[application]kernel.Reg{}}
}

func (s *scope) add(stmt kernel.Stmt) { s.body = append(s.body, stmt) }

func deeper(s, t *scope) *scope {
	if t.depth > s.depth {
		return t
	}
	return s
}

// home returns the outermost scope in which all of index and regs are known.
func (w *writer) home(index []dim.Expr, regs ...kernel.Reg) *scope {
	s := w.floor
	for _, i := range index {
		i.Contains(func(a *dim.Atom) bool {
			if a.Op == dim.OpIndex && w.vars[a.Name] != nil {
				s = deeper(s, w.vars[a.Name])
			}
			return false
		})
	}
	for _, r := range regs {
		s = deeper(s, w.regs[r.ID])
	}
	return s
}

func (w *writer) variable(s *scope, prefix string) dim.Expr {
	name := prefix + strconv.Itoa(len(w.vars))
	w.vars[name] = s
	return dim.Index(name)
}

func (w *writer) register(s *scope, elem dtype.Type) kernel.Reg {
	w.regs = append(w.regs, s)
	return kernel.Reg{ID: len(w.regs) - 1, Type: elem}
}

// loop adds to s a loop from 0 to count, with the body that fill writes.
func (w *writer) loop(s *scope, count dim.Expr, vector bool, fill func(*scope, dim.Expr)) {
	if n, known := count.Const(); known && n <= 1 {
		if n == 1 {
			fill(s, dim.Expr{})
		}
		return
	}
	inner := &scope{depth: s.depth + 1, vector: vector || s.vector}
	i := w.variable(inner, "i")
	fill(inner, i)
	inner.closed = true
	s.add(&kernel.Loop{Var: i, To: w.local(count), Vector: vector && !s.vector, Body: inner.body})
}

// let names an index that is never negative and that no vector loop varies.
func (w *writer) let(value dim.Expr) dim.Expr {
	if value.IsSymbol() || !value.Contains(isVariable) {
		return value
	}
	s := w.home([]dim.Expr{value})
	name := w.variable(s, "n")
	s.add(&kernel.Let{Var: name, Value: w.local(value)})
	return name
}

// digits splits flat into an index for each of extents.
func digits(flat dim.Expr, extents []dim.Expr, name func(dim.Expr) dim.Expr) []dim.Expr {
	index := make([]dim.Expr, len(extents))
	first := slices.IndexFunc(extents, func(d dim.Expr) bool { return d != dim.One })
	for i := len(extents) - 1; first >= 0 && i >= first; i-- {
		if i == first {
			index[i] = flat
		} else if extents[i] != dim.One {
			above := name(flat.Div(extents[i]))
			index[i], flat = name(flat.Sub(above.Mul(extents[i]))), above
		}
	}
	return index
}

func (w *writer) constant(elem dtype.Type, bits uint64) kernel.Reg {
	return w.compute(w.top, application{leaf: point.Const, elem: elem, bits: bits})
}

// apply applies a leaf to give an element of type elem.
func (w *writer) apply(leaf point.Leaf, elem dtype.Type, args ...kernel.Reg) kernel.Reg {
	a := application{leaf: leaf, elem: elem}
	copy(a.args[:], args)
	return w.compute(w.home(nil, args...), a)
}

func (w *writer) compute(s *scope, a application) kernel.Reg {
	if r, ok := w.leaves[a]; ok && !w.regs[r.ID].closed {
		return r
	}
	w.leaves[a] = w.register(s, a.elem)
	s.add(&kernel.Compute{Dst: w.leaves[a], Leaf: a.leaf, Args: a.args[:a.leaf.Arity()], Bits: a.bits})
	return w.leaves[a]
}

// accumulator starts one in s.
func (w *writer) accumulator(s *scope, elem dtype.Type, bits uint64) kernel.Reg {
	acc := w.register(s, elem)
	s.add(&kernel.Compute{Dst: acc, Leaf: point.Const, Bits: bits})
	return acc
}

// number gives the value of an index as an int64.
func (w *writer) number(index dim.Expr) kernel.Reg {
	s := w.home([]dim.Expr{index})
	r := w.register(s, dtype.Int64)
	s.add(&kernel.Index{Dst: r, Value: w.local(index)})
	return r
}

// load adds a load, within scope s at least.
func (w *writer) load(s *scope, elem dtype.Type, l kernel.Load) kernel.Reg {
	s = deeper(s, w.home([]dim.Expr{l.From.Offset}))
	for i, g := range l.Guards {
		s = deeper(s, w.home([]dim.Expr{g.Index}, l.Else))
		l.Guards[i] = kernel.Guard{Index: w.local(g.Index), Extent: w.local(g.Extent)}
	}
	for _, lookup := range l.From.Lookups {
		s = deeper(s, w.regs[lookup.From.ID])
	}
	l.Dst, l.From.Address = w.register(s, elem), w.address(l.From.Address)
	s.add(&l)
	return l.Dst
}

func (w *writer) store(s *scope, to kernel.Address, r kernel.Reg, lookups ...kernel.Lookup) {
	s.add(&kernel.Store{To: kernel.Access{Address: w.address(to), Lookups: lookups}, Src: r})
}

func (w *writer) address(a kernel.Address) kernel.Address {
	return kernel.Address{Buffer: a.Buffer, Offset: w.local(a.Offset)}
}

func plus(a kernel.Address, offset dim.Expr) kernel.Address {
	return kernel.Address{Buffer: a.Buffer, Offset: a.Offset.Add(offset)}
}

// reserve sets aside scratch memory for count elements, from the start of a cache line.
func (w *writer) reserve(elem dtype.Type, count dim.Expr) kernel.Address {
	const line = 64
	start := w.scratch.Div(dim.Const(elem.Size()))
	w.scratch = w.scratch.Add(roundUp(count.Times(elem.Size()), line))
	return kernel.Address{Buffer: kernel.Scratch, Offset: start}
}

func roundUp(e dim.Expr, step int) dim.Expr { return e.CeilDiv(dim.Const(step)).Times(step) }

func isVariable(a *dim.Atom) bool { return a.Op == dim.OpIndex }

// local returns e in the kernel's own terms. Whatever depends only on the graph's symbols is
// computed at binding, and passed as a parameter.
func (w *writer) local(e dim.Expr) dim.Expr {
	products, coefs := []dim.Expr{dim.One}, map[dim.Expr]dim.Expr{dim.One: dim.Const(e.Offset())}
	for _, t := range e.Terms() {
		product, coef := dim.One, dim.Const(t.Coef)
		for _, a := range t.Factors {
			if a.Contains(isVariable) {
				product = product.Mul(w.localAtom(a))
			} else {
				coef = coef.Mul(a.Expr())
			}
		}
		if _, seen := coefs[product]; !seen {
			products = append(products, product)
		}
		coefs[product] = coefs[product].Add(coef)
	}
	var sum dim.Expr
	for _, product := range products {
		sum = sum.Add(product.Mul(w.param(coefs[product])))
	}
	return sum
}

func (w *writer) localAtom(a *dim.Atom) dim.Expr {
	switch a.Op {
	case dim.OpDiv:
		return w.local(a.A).Div(w.local(a.B))
	case dim.OpMin:
		return dim.Min(w.local(a.A), w.local(a.B))
	case dim.OpMax:
		return dim.Max(w.local(a.A), w.local(a.B))
	}
	return a.Expr()
}

func (w *writer) param(e dim.Expr) dim.Expr {
	if _, ok := e.Const(); ok {
		return e
	}
	if !slices.Contains(w.params, e) {
		w.params = append(w.params, e)
	}
	return kernel.Param(slices.Index(w.params, e))
}
