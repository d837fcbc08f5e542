package cudasrc

import (
	"math"
	"math/bits"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// blockThreads is the most threads in a block, and the number that tiles.cuh is written for.
// Eight such blocks fill a multiprocessor of an A100 or H100.
const blockThreads = 256

// Shape is how a function is best launched for some parameters.
type Shape struct {
	Lanes    int  // threads for each task, a power of two
	Ordinary bool // whether all indices fit 32 bits, and all runs are aligned if the buffers are
}

// Alignment is that which the buffers of an ordinary launch must have.
const Alignment = widestAccess

// Shape chooses the launch for params. It depends on nothing else, so neither does the order of a sum.
func (f *Function) Shape(params []int64, tasks int64) Shape {
	s := survey{function: f, variables: map[string]span{variable(kernel.Task): {0, 0, float64(tasks)}}, reach: float64(tasks)}
	for n, name := range f.params {
		s.variables[name] = exactly(params[n])
	}
	s.body(f.Kernel.Body)
	return Shape{
		Lanes:    1 << bits.Len(uint(min(max(s.busy, 1), blockThreads))-1),
		Ordinary: s.reach < narrowReach && !slices.ContainsFunc(f.runs, s.misaligned),
	}
}

// narrowReach leaves room for a loop's last step, and for the rows past the end of a tile.
const narrowReach = 1 << 30

// misaligned reports whether some term of a run's offset may not be a multiple of its size.
func (s *survey) misaligned(r *run) bool {
	var fixed int64 // the sum of the terms that have only parameters
	for _, t := range r.Offset.Terms() {
		step, varies := t.Coef, false
		for _, a := range t.Factors {
			if isParam(a) {
				step *= int64(s.variables[a.Name].first)
			} else if v := s.atom(a); v.lo != 0 || v.hi != 0 {
				varies = true
			} else {
				step = 0
			}
		}
		if !varies {
			fixed += step
		} else if step%int64(r.size) != 0 {
			return true
		}
	}
	return fixed%int64(r.size) != 0
}

// A span holds the value of an index in the first iteration of the first task, and its limits in
// all. Floats do not overflow, and are exact where it matters.
type span struct{ first, lo, hi float64 }

func (s span) size() float64 { return max(-s.lo, s.hi) }

func (s span) times(t span) span {
	a, b, c, d := s.lo*t.lo, s.lo*t.hi, s.hi*t.lo, s.hi*t.hi
	return span{s.first * t.first, min(a, b, c, d), max(a, b, c, d)}
}

func exactly(n int64) span { return span{float64(n), float64(n), float64(n)} }

// A survey runs a kernel's index arithmetic on spans.
type survey struct {
	function  *Function
	variables map[string]span
	reach     float64 // the largest magnitude of any result, or part of one
	busy      float64 // the most lanes that a loop can use
}

func (s *survey) body(body []kernel.Stmt) {
	for _, stmt := range body {
		switch stmt := stmt.(type) {
		case *kernel.Loop:
			s.loop(stmt)
		case *kernel.Let:
			s.variables[stmt.Var.Atom().Name] = s.expr(stmt.Value)
		case *kernel.Lookup:
			s.lookup(*stmt)
		case *kernel.Index:
			s.expr(stmt.Value)
		case *kernel.Load:
			s.access(stmt.From)
			for _, g := range stmt.Guards {
				s.expr(g.Index)
				s.expr(g.Extent)
			}
		case *kernel.Store:
			s.access(stmt.To)
		case *kernel.Routine:
			s.routine(stmt)
		}
	}
}

func (s *survey) routine(r *kernel.Routine) {
	for _, arg := range r.Args {
		s.expr(arg)
	}
	for _, c := range r.Callbacks {
		for i, v := range c.Vars {
			s.variables[v.Atom().Name] = span{0, 0, max(s.expr(c.Limits[i]).hi-1, 0)}
		}
		s.body(c.Body)
	}
	s.busy = s.expr(r.Threads).first
}

func (s *survey) loop(loop *kernel.Loop) {
	from, to := s.expr(loop.From), s.expr(loop.To)
	s.variables[loop.Var.Atom().Name] = span{from.first, from.lo, max(from.lo, to.hi)}
	busy := s.busy
	s.busy = 0
	s.body(loop.Body)
	switch n := to.first - from.first; {
	case s.function.byFours[loop]:
		s.busy = math.Ceil(n / 4)
	case loop.Vector:
		s.busy = n
	case s.function.dealt[loop]:
		s.busy = max(s.busy, 1) * n
	}
	s.busy = max(s.busy, busy)
}

func (s *survey) access(a kernel.Access) {
	for _, l := range a.Lookups {
		s.lookup(l)
	}
	s.expr(a.Offset)
}

func (s *survey) lookup(l kernel.Lookup) {
	s.variables[l.Var.Atom().Name] = span{0, 0, s.expr(l.Extent).size()}
}

func (s *survey) expr(e dim.Expr) span {
	total := exactly(e.Offset())
	reach := total.size()
	for _, t := range e.Terms() {
		product := exactly(t.Coef)
		for _, a := range t.Factors {
			reach = max(reach, product.size())
			product = product.times(s.atom(a))
		}
		total = span{total.first + product.first, total.lo + product.lo, total.hi + product.hi}
		reach += product.size()
	}
	s.reach = max(s.reach, reach)
	return total
}

func (s *survey) atom(a *dim.Atom) span {
	if a.IsSymbol() {
		return s.variables[a.Name]
	}
	x, y := s.expr(a.A), s.expr(a.B)
	switch a.Op {
	case dim.OpMin:
		return span{min(x.first, y.first), min(x.lo, y.lo), min(x.hi, y.hi)}
	case dim.OpMax:
		return span{max(x.first, y.first), max(x.lo, y.lo), max(x.hi, y.hi)}
	case dim.OpBroadcast:
		if x.first == 1 {
			x.first = y.first
		}
		return span{x.first, min(x.lo, y.lo), max(x.hi, y.hi)}
	}
	if y.lo > 0 {
		return span{math.Floor(x.first / y.first), math.Floor(min(x.lo/y.lo, x.lo/y.hi)), math.Floor(max(x.hi/y.lo, x.hi/y.hi))}
	}
	return span{0, -x.size(), x.size()}
}
