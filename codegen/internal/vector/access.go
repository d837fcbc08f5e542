package vector

import (
	"slices"

	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// branch returns the value that hot gives where x and y meet the condition, and else cold's.
func (s *selector) branch(c mach.Cond, x, y mach.Value, t dtype.Type, varying bool, hot, cold func() vec) vec {
	out := vec{regs: make([]mach.Value, 1), varying: varying}
	if varying {
		out.regs = make([]mach.Value, s.size(t))
	}
	for i := range out.regs {
		out.regs[i] = s.Declare(kindOf(t))
	}
	assign := func(arm func() vec) func() {
		return func() {
			v := arm()
			for i, variable := range out.regs {
				s.Copy(variable, v.at(i))
			}
		}
	}
	s.If(c, x, y, assign(hot), assign(cold))
	for _, variable := range out.regs {
		s.Freeze(variable)
	}
	return out
}

// provided is branch on a Word that is 0 or 1. It leaves no trace if that is a constant.
func (s *selector) provided(holds mach.Value, t dtype.Type, varying bool, hot, cold func() vec) vec {
	if n, ok := s.Const(holds); !ok {
		return s.branch(mach.NotEqual, holds, s.Int(0), t, varying, hot, cold)
	} else if n == 0 {
		return cold()
	}
	return hot()
}

func (s *selector) load(l *kernel.Load) vec {
	t := l.Dst.Type
	if len(l.Guards) == 0 {
		return s.fetch(l.From, t)
	}
	otherwise := s.read(l.Else)
	shared := slices.DeleteFunc(slices.Clone(l.Guards), func(g kernel.Guard) bool { return s.varies(g.Index) || s.varies(g.Extent) })
	varying := otherwise.varying || len(shared) < len(l.Guards) || s.varies(l.From.Offset) || s.scattered(l.From)
	return s.provided(s.hold(shared), t, varying, func() vec {
		if len(shared) == len(l.Guards) {
			return s.fetch(l.From, t)
		}
		return s.fetchGuarded(l, otherwise)
	}, func() vec { return otherwise })
}

// hold returns 1 if all the guards hold in the first lane, and else 0.
func (s *selector) hold(guards []kernel.Guard) mach.Value {
	all := s.Int(1)
	for _, g := range guards {
		all = s.both(all, s.within(s.eval(g.Index), g.Extent))
	}
	return all
}

func (s *selector) both(p, q mach.Value) mach.Value {
	if p == s.Int(1) {
		return q
	} else if q == s.Int(1) {
		return p
	}
	return s.Word(mach.And, p, q)
}

func (s *selector) within(index poly, extent dim.Expr) mach.Value {
	return s.Word(mach.Lt, s.value(index), s.extent(extent))
}

// extent returns e, or 0 if it is negative, so that an unsigned comparison checks both ends.
func (s *selector) extent(e dim.Expr) mach.Value {
	if natural(e) {
		return s.word(e)
	}
	return s.WordN(mach.Max, s.word(e), 0)
}

// fetchGuarded loads under guards that differ between lanes. Away from the edges all of them hold.
func (s *selector) fetchGuarded(l *kernel.Load, otherwise vec) vec {
	t, count := l.Dst.Type, s.span.vectors*s.lanes
	last := s.poly(s.count()).plus(-1)
	byLanes := func() vec { return s.loadByLanes(l.From, t, l.Guards, otherwise) }
	stride, linear := s.stride(l.From.Offset)
	maskable := linear && stride.is(1) && len(l.From.Lookups) == 0 && s.Has(mach.LoadMasked, memoryKind(t))
	inside := s.Int(1)
	for _, g := range l.Guards {
		stride, linear := s.stride(g.Index)
		if !linear || s.varies(g.Extent) {
			return byLanes()
		} else if first := s.eval(g.Index); !stride.is(0) {
			inside = s.both(inside, s.both(s.within(first, g.Extent), s.within(first.add(s.product(stride, last), 1), g.Extent)))
			maskable = maskable && stride.is(1)
		}
	}
	edge := byLanes
	if maskable {
		edge = func() vec {
			from, to := s.Int(0), s.count()
			for _, g := range l.Guards {
				if first := s.eval(g.Index); s.varies(g.Index) {
					from = s.Word(mach.Max, from, s.value(first.times(-1)))
					to = s.Word(mach.Min, to, s.value(s.eval(g.Extent).add(first, -1)))
				}
			}
			mask := each(func(before, upTo, _ mach.Value) mach.Value { return s.op(mach.Lt, mach.Mask, before, upTo) },
				s.prefix(s.WordN(mach.Min, from, count)), s.prefix(s.WordN(mach.Max, to, 0)))
			return s.choose(mask, t, s.readVectors(s.locate(l.From, t), t, &mask), otherwise)
		}
	}
	if _, known := last.constant(); !known {
		return edge()
	}
	return s.provided(inside, t, true, func() vec { return s.fetch(l.From, t) }, edge)
}

// scattered reports whether a has indices from data that differ between lanes.
func (s *selector) scattered(a kernel.Access) bool {
	return slices.ContainsFunc(a.Lookups, s.differs)
}

func (s *selector) differs(l kernel.Lookup) bool {
	return s.span != nil && (s.regs[l.From.ID].varying || s.varies(l.Extent))
}

// resolve makes those lookups of a that are the same in all lanes, and removes them. If none is
// left, it returns the stride of a across the lanes, if it has one.
func (s *selector) resolve(a *kernel.Access) (poly, bool) {
	var left []kernel.Lookup
	for _, l := range a.Lookups {
		if s.differs(l) {
			left = append(left, l)
		} else {
			s.lookUniform(l)
		}
	}
	if a.Lookups = left; len(left) > 0 {
		return poly{}, false
	}
	return s.stride(a.Offset)
}

func (s *selector) lookUniform(l kernel.Lookup) {
	s.look(l, s.Op(mach.First, kindOf(l.From.Type), s.read(l.From).at(0)))
}

// look checks an index from data, and names it.
func (s *selector) look(l kernel.Lookup, read mach.Value) {
	extent := s.extent(l.Extent)
	index := s.Word(mach.Add, read, s.Word(mach.And, s.OpN(mach.ShrN, mach.Word, 63, read), extent))
	s.If(mach.Below, index, extent, func() {}, func() {
		call := mach.Address{Base: mach.Argument}
		s.Write(mach.Word, 8, call.Plus(callFaultSite), s.Int(int64(l.Site)), 0)
		s.Write(mach.Word, 8, call.Plus(callFaultIndex), read, 0)
		s.Return()
	})
	s.bind(l.Var, s.poly(index))
}

// locate returns the address of a in the first lane.
func (s *selector) locate(a kernel.Access, t dtype.Type) mach.Address {
	return s.address(s.pointer(a.Buffer, a.Offset, t.Size()))
}

// tail returns the mask of the active lanes or nil for all, and whether op can use it on t.
func (s *selector) tail(op mach.Op, t dtype.Type) (*vec, bool) {
	if s.span.active == 0 {
		return nil, true
	}
	mask := s.prefix(s.span.active)
	return &mask, s.Has(op, memoryKind(t))
}

func (s *selector) fetch(a kernel.Access, t dtype.Type) vec {
	one := func() vec {
		k := memoryKind(t)
		return uniform(s.unpack(t, s.Read(mach.Splat, k, k.Size(), s.locate(a, t), 0)))
	}
	byLanes := func() vec { return s.loadByLanes(a, t, nil, vec{}) }
	stride, linear := s.resolve(&a)
	apart := func() vec {
		_, near := stride.times(t.Size()).near()
		if n, known := s.Const(s.count()); known && (near || s.span.active == 0) {
			return s.collect(s.pointer(a.Buffer, a.Offset, t.Size()), stride.times(t.Size()), t, int(n))
		}
		return byLanes()
	}
	row := func() vec {
		if mask, ok := s.tail(mach.LoadMasked, t); ok {
			return s.readVectors(s.locate(a, t), t, mask)
		}
		return apart()
	}
	switch _, known := stride.constant(); {
	case linear && stride.is(0):
		return one()
	case linear && stride.is(1):
		return row()
	case linear && stride.is(2) && s.Has(mach.Skips, memoryKind(t)):
		return s.everyOther(s.locate(a, t), t)
	case len(a.Lookups) > 0:
		return s.gather(a, t)
	case !linear:
		return s.fetchUneven(a, t)
	case known:
		return apart()
	}
	n := s.value(stride)
	return s.branch(mach.Equal, n, s.Int(1), t, true, row, func() vec { return s.branch(mach.Equal, n, s.Int(0), t, true, one, apart) })
}

// fetchUneven loads where an offset has quotients of the loop's variable, as that of a tiled or
// flattened tensor does. Most spans keep to one value of each quotient, and then have a stride.
func (s *selector) fetchUneven(a kernel.Access, t dtype.Type) vec {
	byLanes := func() vec { return s.loadByLanes(a, t, nil, vec{}) }
	span, steadied := s.span, *s.span
	steadied.steady = map[*dim.Atom]bool{}
	a.Offset.Contains(func(atom *dim.Atom) bool {
		if atom.Op == dim.OpDiv && atom.A.Uses(span.variable) && !atom.B.Uses(span.variable) {
			steadied.steady[atom] = true
		}
		return false
	})
	s.span = &steadied
	defer func() { s.span = span }()
	// A dividend with a stride is monotonic, so its quotient is steady if it is the same at both ends.
	_, linear := s.stride(a.Offset)
	var quotients []*dim.Atom
	a.Offset.Contains(func(atom *dim.Atom) bool {
		if steadied.steady[atom] && !slices.Contains(quotients, atom) {
			_, monotonic := s.stride(atom.A)
			linear, quotients = linear && monotonic, append(quotients, atom)
		}
		return false
	})
	if !linear {
		return byLanes()
	}
	first, same := s.eval(span.variable), s.Int(1)
	for _, atom := range quotients {
		s.bind(span.variable, first.add(s.poly(s.count()), 1).plus(-1))
		atLast := s.word(atom.Expr())
		s.bind(span.variable, first)
		same = s.both(same, s.Word(mach.Eq, s.word(atom.Expr()), atLast))
	}
	return s.provided(same, t, true, func() vec { return s.fetch(a, t) }, byLanes)
}

func (s *selector) store(st *kernel.Store) {
	t, v, to := st.Src.Type, s.read(st.Src), st.To
	stride, linear := s.resolve(&to)
	if s.span == nil {
		if t == dtype.Bool {
			v = s.cast(v, t, dtype.Int32)
		}
		s.Write(memoryKind(t), t.Size(), s.locate(to, t), v.at(0), 0)
		return
	}
	byLanes := func() { s.storeByLanes(to, t, v) }
	if n, known := s.Const(s.count()); known && s.span.active != 0 && linear && stride.is(1) && !s.HasOpmasks() && n*int64(t.Size())%4 == 0 {
		s.writePieces(s.locate(to, t), t, v, int(n))
	} else if mask, ok := s.tail(mach.StoreMasked, t); ok && linear {
		s.If(mach.Equal, s.value(stride), s.Int(1), func() { s.writeVectors(s.locate(to, t), t, v, mask) }, byLanes)
	} else {
		byLanes()
	}
}
