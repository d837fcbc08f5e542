package vector

import (
	"math/bits"
	"slices"

	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// A span is the iterations of a vector loop that one pass through its body does.
type span struct {
	variable dim.Expr   // bound to its value in the first lane
	vectors  int        // how many go through side by side
	block    int        // an aligned block of this many values of the variable holds all the lanes
	active   mach.Value // in the last, partial vector, the number of its lanes; else 0

	depth, kept int                // of its body; and how many offsets of gathers it has in the frame
	steady      map[*dim.Atom]bool // quotients that a test has shown to be the same in all lanes
}

// noBlock is a length of blocks that no quotient is steady for.
const noBlock = 3

const (
	// Four vectors cover the latency of an addition or an FMA, which is 3 or 4 cycles on every target.
	maxVectors = 4
	// A scalar loop is written out up to this many operations: enough for the taps of a 3x3 window.
	maxUnrolled = 80
	// A body of this many operations keeps the processor busy by itself, and two would crowd its
	// cache of decoded instructions.
	maxInterleaved = 400
)

func (s *selector) loop(l *kernel.Loop) {
	if l.Vector {
		s.vectorLoop(l, s.interleave(l), func() { s.body(l.Body) })
		return
	}
	from, to := s.word(l.From), s.word(l.To)
	if n, short := unrolled(l); short || n > 0 && len(s.interleaved(l, n)) > 0 && n*operations(l.Body) <= maxInterleaved {
		s.unroll(l, s.poly(from), n)
		return
	}
	s.scalarLoops = append(s.scalarLoops, l)
	if t := transpositionOf(l); t != nil {
		from = s.jam(l, t, from, to)
	}
	s.For(from, to, 1, func(i mach.Value) {
		s.bind(l.Var, s.poly(i))
		s.body(l.Body)
	})
	s.scalarLoops = s.scalarLoops[:len(s.scalarLoops)-1]
}

// unroll writes out so many turns of a scalar loop.
func (s *selector) unroll(l *kernel.Loop, from poly, turns int) {
	merged := s.interleaved(l, turns)
	held := make([][]vec, len(merged))
	for turn := range turns {
		s.bind(l.Var, from.plus(turn))
		for _, stmt := range l.Body {
			if i := slices.IndexFunc(merged, func(st *kernel.Store) bool { return st == stmt }); i >= 0 {
				held[i] = append(held[i], s.read(merged[i].Src))
			} else {
				s.body([]kernel.Stmt{stmt})
			}
		}
	}
	s.bind(l.Var, from)
	for i, st := range merged {
		s.storeInterleaved(s.locate(st.To, st.Src.Type), st.Src.Type, held[i])
	}
}

// unrolled returns how many times a scalar loop runs, or 0 if that is not known, and whether it is
// short enough to be written out.
func unrolled(l *kernel.Loop) (int, bool) {
	from, okFrom := l.From.Const()
	to, okTo := l.To.Const()
	n := max(to-from, 0)
	if !okFrom || !okTo || n > maxUnrolled {
		return 0, false
	}
	return int(n), int(n)*operations(l.Body) <= maxUnrolled
}

// operations estimates the length of a body's code.
func operations(body []kernel.Stmt) int {
	n := 0
	for _, stmt := range body {
		switch stmt := stmt.(type) {
		case *kernel.Loop:
			inner := operations(stmt.Body)
			if trips, ok := stmt.To.Const(); stmt.Vector {
				inner += maxUnrolled
			} else if ok && stmt.From.Offset() < trips && trips-stmt.From.Offset() <= int64(maxUnrolled/max(inner, 1)) {
				inner *= int(trips - stmt.From.Offset())
			}
			n += inner
		case *kernel.Contract, *kernel.BlockContract:
			n += maxUnrolled
		case *kernel.Load:
			n += 10 * len(stmt.From.Lookups)
		case *kernel.Compute:
			if isWide := parts(stmt.Dst.Type) == 2; stmt.Leaf.IsFunction() && isWide {
				n += maxInterleaved / 2 // twice the registers, and polynomials twice as long
			} else if stmt.Leaf.IsFunction() {
				n += 20
			}
		}
		n++
	}
	return n
}

// vectorLoop does several vectors at a time, then one at a time, and then what is left.
func (s *selector) vectorLoop(l *kernel.Loop, vectors int, body func()) {
	from, to, block := s.word(l.From), s.word(l.To), noBlock
	if steady := s.steady(l); steady > 0 {
		vectors = min(vectors, steady/s.lanes)
		vectors = 1 << (bits.Len(uint(max(vectors, 1))) - 1)
		block = vectors * s.lanes
	}
	pass := func(at mach.Value, vectors int, active mach.Value) {
		s.span = &span{variable: l.Var, vectors: vectors, block: block, active: active}
		s.span.depth = s.Here()
		s.bind(l.Var, s.poly(at))
		body()
		s.span = nil
	}
	whole := func(vectors int) {
		step := vectors * s.lanes
		from = s.For(from, s.WordN(mach.Sub, to, step-1), step, func(at mach.Value) { pass(at, vectors, 0) })
	}
	if vectors > 1 {
		s.withPartialSums(l.Body, vectors, func() {
			whole(vectors)
			if left, known := s.Const(s.Word(mach.Sub, to, from)); known && left >= int64(s.lanes) {
				whole(int(left) / s.lanes)
			}
		})
	}
	whole(1)
	s.If(mach.Less, from, to, func() { pass(from, 1, s.Word(mach.Sub, to, from)) }, nil)
}

// steady returns the length of the aligned blocks in which a loop's loads have quotients that do
// not change, if there are such blocks of a vector or more. A span that keeps to one has strides.
func (s *selector) steady(l *kernel.Loop) (length int) {
	walk(l.Body, func(stmt kernel.Stmt) {
		if load, ok := stmt.(*kernel.Load); ok {
			load.From.Offset.Contains(func(a *dim.Atom) bool {
				n := int(min(alignment(l.From, steadyFor(a, l.Var)), int64(maxVectors*s.lanes)))
				if n >= s.lanes && (length == 0 || n < length) {
					length = n
				}
				return false
			})
		}
	})
	return length
}

// interleave chooses how many vectors go through a loop side by side: as many as find registers.
func (s *selector) interleave(l *kernel.Loop) int {
	vectors := maxVectors
	if _, most := l.To.Bounds(); natural(l.From) {
		vectors = int(min(maxVectors, most/int64(s.lanes)))
	}
	if vectors > 2 && vectors*pressure(l.Body) > len(s.Registers[mach.Vector]) {
		vectors = 2
	}
	if ownSums(l.Body) >= maxVectors && 2*pressure(l.Body) > len(s.Registers[mach.Vector]) {
		vectors = 1 // its sums do not wait for each other as it is
	}
	for n := operations(l.Body); vectors > 1 && vectors*n > 2*maxInterleaved; {
		vectors /= 2
	}
	return vectors
}

// ownSums counts the accumulators that start in a body.
func ownSums(body []kernel.Stmt) (n int) {
	started := map[int]bool{}
	walk(body, func(stmt kernel.Stmt) {
		if c, ok := stmt.(*kernel.Compute); ok {
			started[c.Dst.ID] = true
		} else if a, ok := stmt.(*kernel.Accumulate); ok && started[a.Acc.ID] {
			n, started[a.Acc.ID] = n+1, false
		}
	})
	return n
}

// pressure estimates the most registers that one vector's way through a body needs at once.
// Constants and values from before the loop do not count: all the vectors share them.
func pressure(body []kernel.Stmt) int {
	type life struct{ size, end int }
	lives, changes := map[int]*life{}, []int{}
	peaks := map[int]int{}
	start := func(r kernel.Reg) {
		lives[r.ID] = &life{parts(r.Type), len(changes)}
		changes[len(changes)-1] += parts(r.Type)
	}
	read := func(regs ...kernel.Reg) (own bool) {
		for _, r := range regs {
			if l := lives[r.ID]; l != nil {
				l.end, own = len(changes)-1, true
			}
		}
		return own
	}
	walk(body, func(stmt kernel.Stmt) {
		changes = append(changes, 0)
		switch stmt := stmt.(type) {
		case *kernel.Load:
			start(stmt.Dst)
		case *kernel.Index:
			start(stmt.Dst)
		case *kernel.Compute:
			if read(stmt.Args...) {
				start(stmt.Dst)
			}
			if stmt.Leaf.IsFunction() {
				peaks[len(changes)-1] = 2 // beside its argument, a power of it and a polynomial
			}
		case *kernel.Store:
			read(stmt.Src)
		case *kernel.Accumulate:
			if read(stmt.Src); !read(stmt.Acc) {
				lives[stmt.Acc.ID] = &life{}
				changes[0] += parts(stmt.Acc.Type)
			}
		}
	})
	changes = append(changes, 0)
	for _, l := range lives {
		changes[l.end] -= l.size
	}
	now, most := 0, 0
	for i, change := range changes {
		now += change
		most = max(most, now+peaks[i])
	}
	return most
}

func walk(body []kernel.Stmt, visit func(kernel.Stmt)) {
	for _, stmt := range body {
		visit(stmt)
		if l, ok := stmt.(*kernel.Loop); ok {
			walk(l.Body, visit)
		}
	}
}
