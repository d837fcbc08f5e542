package vector

import (
	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// What has no vector form goes a lane at a time, through areas of the frame. That costs a few
// cycles for each element, and serves every target, type and guard alike.

func (s *selector) area(i int) mach.Address { return s.Stage(i, maxVectors*s.lanes*8) }

// countAreas allows for interleaved stores, and for a value with all the indices of its access.
func countAreas(body []kernel.Stmt) int {
	n := mostInterleaved
	walk(body, func(stmt kernel.Stmt) {
		if load, ok := stmt.(*kernel.Load); ok {
			n = max(n, 1+len(load.From.Lookups))
		} else if store, ok := stmt.(*kernel.Store); ok {
			n = max(n, 1+len(store.To.Lookups))
		}
	})
	return n
}

// stage puts v in the ith area.
func (s *selector) stage(i int, t dtype.Type, v vec) mach.Address {
	s.writeVectors(s.area(i), t, v, nil)
	return s.area(i)
}

func element(area mach.Address, lane mach.Value, t dtype.Type) mach.Address {
	area.Index, area.Scale = lane, int32(t.Size())
	return area
}

func (s *selector) readWord(at mach.Address, t dtype.Type) mach.Value {
	return s.Read(mach.Load, mach.Word, t.Size(), at, 0)
}

// count is the number of active lanes.
func (s *selector) count() mach.Value {
	if s.span.active != 0 {
		return s.span.active
	}
	return s.Int(int64(s.span.vectors * s.lanes))
}

// eachLane runs body for each active lane, with the loop's variable bound to its value there.
func (s *selector) eachLane(body func(lane mach.Value)) {
	variable := s.span.variable
	first := s.eval(variable)
	s.For(s.Int(0), s.count(), 1, func(lane mach.Value) {
		s.bind(variable, first.add(s.poly(lane), 1))
		body(lane)
	})
	s.bind(variable, first)
}

// eachAddress runs body with the address of a in each active lane whose guards hold.
func (s *selector) eachAddress(a kernel.Access, t dtype.Type, guards []kernel.Guard, body func(lane mach.Value, at mach.Address)) {
	for i, l := range a.Lookups {
		s.stage(1+i, l.From.Type, s.read(l.From))
	}
	s.eachLane(func(lane mach.Value) {
		s.If(mach.NotEqual, s.hold(guards), s.Int(0), func() {
			for i, l := range a.Lookups {
				s.look(l, s.readWord(element(s.area(1+i), lane, l.From.Type), l.From.Type))
			}
			body(lane, s.locate(a, t))
		}, nil)
	})
}

func (s *selector) loadByLanes(a kernel.Access, t dtype.Type, guards []kernel.Guard, otherwise vec) vec {
	if len(guards) > 0 {
		s.stage(0, t, otherwise)
	} else if s.span.active != 0 && t.IsFloat() {
		s.stage(0, t, uniform(s.constant(t, 0))) // stale bits could be subnormal, and so slow
	}
	s.eachAddress(a, t, guards, func(lane mach.Value, at mach.Address) {
		s.Write(mach.Word, t.Size(), element(s.area(0), lane, t), s.readWord(at, t), 0)
	})
	return s.readVectors(s.area(0), t, nil)
}

func (s *selector) storeByLanes(a kernel.Access, t dtype.Type, v vec) {
	values := s.stage(0, t, v)
	s.eachAddress(a, t, nil, func(lane mach.Value, at mach.Address) {
		s.Write(mach.Word, t.Size(), at, s.readWord(element(values, lane, t), t), 0)
	})
}

// index returns the value of e in each lane.
func (s *selector) index(e dim.Expr) vec {
	const t, k = dtype.Int64, mach.I64
	stride, linear := s.stride(e)
	if !linear {
		s.eachLane(func(lane mach.Value) { s.Write(mach.Word, 8, element(s.area(0), lane, t), s.word(e), 0) })
		return s.readVectors(s.area(0), t, nil)
	}
	first := s.spread(k, s.word(e))
	if stride.is(0) {
		return uniform(first)
	}
	return s.iota(t).apply(func(steps mach.Value) mach.Value {
		if !stride.is(1) {
			steps = s.op(mach.Mul, k, steps, s.spread(k, s.value(stride)))
		}
		return s.Op(mach.Add, k, first, steps)
	})
}
