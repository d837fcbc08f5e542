package vector

import (
	"slices"

	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// A transposition is a loop over rows around a vector loop, with a load whose lanes lie far apart
// while its rows lie side by side. Several rows then go through the vector loop together (unroll
// and jam), so that each lane reads the elements of them all at once.
type transposition struct {
	rows  int
	inner *kernel.Loop // with the statements before it moved in
	loads []*kernel.Load
}

// longestJammed bounds a body that is written out for each of the rows. A longer one hides its loads.
const longestJammed = 32

// rowsOf is how many rows of t one lane reads at once: a chunk of 4-byte elements, or 4 bytes of narrower ones.
func rowsOf(t dtype.Type) int { return map[int]int{1: 4, 2: 2, 4: 4}[t.Size()] }

// transpositionOf returns nil unless l is one, and its turns can be done in any order.
func transpositionOf(l *kernel.Loop) *transposition {
	last := len(l.Body) - 1
	if last < 0 {
		return nil
	}
	inner, ok := l.Body[last].(*kernel.Loop)
	if !ok || !inner.Vector || inner.From.Uses(l.Var) || inner.To.Uses(l.Var) {
		return nil
	}
	jammed := *inner
	jammed.Body = slices.Concat(l.Body[:last], inner.Body)
	if operations(jammed.Body) > longestJammed {
		return nil
	}
	t := &transposition{inner: &jammed}
	for i, stmt := range jammed.Body {
		switch stmt := stmt.(type) {
		case *kernel.Compute, *kernel.Index:
		case *kernel.Store:
			if i < last || len(stmt.To.Lookups) > 0 || accesses(jammed.Body, stmt.To.Buffer) > 1 {
				return nil
			}
		case *kernel.Load:
			if len(stmt.From.Lookups) > 0 {
				return nil
			}
			if rows := rowsOf(stmt.Dst.Type); rows > 0 && (t.rows == 0 || t.rows == rows) && isTransposed(stmt, l.Var, inner.Var) {
				t.rows, t.loads = rows, append(t.loads, stmt)
			}
		default:
			return nil
		}
	}
	if _, most := l.To.Bounds(); t.rows == 0 || most < int64(t.rows) {
		return nil
	}
	return t
}

func isTransposed(load *kernel.Load, row, lane dim.Expr) bool {
	down, rest, okDown := load.From.Offset.Linear(row)
	across, _, okAcross := rest.Linear(lane)
	n, known := across.Const()
	return okDown && okAcross && len(load.Guards) == 0 && down == dim.One && (!known || max(n, -n) >= int64(rowsOf(load.Dst.Type)))
}

// jam does the rows of l in whole blocks, and returns the first that is left.
func (s *selector) jam(l *kernel.Loop, t *transposition, from, to mach.Value) mach.Value {
	vectors := s.interleave(t.inner)
	if t.loads[0].Dst.Type.Size() == 4 {
		vectors = min(vectors, max(cacheLine/s.Width, 2)) // each keeps four registers
	}
	return s.For(from, s.WordN(mach.Sub, to, t.rows-1), t.rows, func(first mach.Value) {
		s.vectorLoop(t.inner, vectors, func() {
			s.bind(l.Var, s.poly(first))
			blocks := map[*kernel.Load][]vec{}
			for _, load := range t.loads {
				blocks[load] = s.loadRows(load)
			}
			for row := range t.rows {
				s.bind(l.Var, s.poly(first).plus(row))
				for _, stmt := range t.inner.Body {
					if load, ok := stmt.(*kernel.Load); ok && blocks[load] != nil {
						s.regs[load.Dst.ID] = blocks[load][row]
					} else {
						s.body([]kernel.Stmt{stmt})
					}
				}
			}
		})
	})
}

// loadRows returns what a load gives in each row of a block.
func (s *selector) loadRows(load *kernel.Load) []vec {
	t := load.Dst.Type
	stride, _ := s.stride(load.From.Offset)
	at := s.laneAddresses(s.pointer(load.From.Buffer, load.From.Offset, t.Size()), stride.times(t.Size()))
	rows := make([]vec, rowsOf(t))
	if t.Size() == 2 {
		words := s.insertLanes(dtype.Uint32, at)
		for row := range rows {
			rows[row] = words.apply(func(word mach.Value) mach.Value { return s.halfword(t, word, row) })
		}
		return rows
	}
	for vector := range s.span.vectors {
		square := s.squareOfWords
		if t.Size() == 1 {
			square = s.squareOfBytes
		}
		for row, v := range s.transposeChunks(square(at, vector*s.lanes)) {
			rows[row] = vec{regs: append(rows[row].regs, s.unpack(t, v)), varying: true}
		}
	}
	return rows
}

// squareOfWords reads a chunk for each lane of a vector. Four lanes in a row go to the same chunk
// of the four registers.
func (s *selector) squareOfWords(at func(lane int) mach.Address, first int) (square [4]mach.Value) {
	chunks := make([]mach.Value, s.lanes)
	for lane := range chunks {
		chunks[lane] = s.Read(mach.Load, mach.F32, chunk, at(first+lane), 0)
	}
	for i := range square {
		square[i] = s.joinChunks(s.Width, 0, func(c int) mach.Value { return chunks[4*c+i] })
	}
	return square
}

// squareOfBytes reads 4 bytes for each lane of a vector. Four lanes in a row go to the first chunk
// of one register, shuffled so that each 4 bytes are of one row. A short vector repeats its registers.
func (s *selector) squareOfBytes(at func(lane int) mach.Address, first int) (square [4]mach.Value) {
	byRows := s.Lanes(mach.U8, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15)
	for i := range square {
		if square[i] = square[i%(s.lanes/4)]; 4*i < s.lanes {
			square[i] = s.Op(mach.Shuffle, mach.U8, s.assemble(mach.U32, chunk, at, first+4*i), byRows)
		}
	}
	return square
}

// laneAddresses returns a function that must be asked for each lane in turn. Lanes past the end of
// a loop get the address of its last one.
func (s *selector) laneAddresses(first, stride poly) func(lane int) mach.Address {
	n, known := s.Const(s.count())
	if step, near := stride.near(); near && known {
		at := s.address(first)
		return func(lane int) mach.Address { return at.Plus(min(lane, int(n)-1) * int(step)) }
	} else if s.span.active == 0 {
		next := s.stepper(first, stride)
		return func(int) mach.Address { return next() }
	}
	start, step, last := s.value(first), s.value(stride), s.WordN(mach.Sub, s.count(), 1)
	return func(lane int) mach.Address {
		return mach.Address{Base: s.Word(mach.Add, start, s.Word(mach.Mul, step, s.WordN(mach.Min, last, lane)))}
	}
}

// halfword returns the nth element of type t in each 4 bytes of words.
func (s *selector) halfword(t dtype.Type, words mach.Value, n int) mach.Value {
	k := mach.U32
	if t.IsSigned() {
		k = mach.I32
	}
	return s.shift(mach.ShrN, k, s.shift(mach.ShlN, k, words, 16-16*n), 16)
}

// transposeChunks transposes the 4 by 4 elements that lie in the same chunk of four registers.
func (s *selector) transposeChunks(v [4]mach.Value) [4]mach.Value {
	zip := func(k mach.Kind, a, b mach.Value) (low, high mach.Value) {
		return s.Op(mach.ZipLow, k, a, b), s.Op(mach.ZipHigh, k, a, b)
	}
	low01, high01 := zip(mach.F32, v[0], v[1])
	low23, high23 := zip(mach.F32, v[2], v[3])
	v[0], v[1] = zip(mach.F64, low01, low23)
	v[2], v[3] = zip(mach.F64, high01, high23)
	return v
}
