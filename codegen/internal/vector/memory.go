package vector

import (
	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/support/dtype"
)

// memoryKind returns the lanes of t as they lie in memory.
func memoryKind(t dtype.Type) mach.Kind {
	switch {
	case t.Size() == 1 && t.IsSigned():
		return mach.I8
	case t.Size() == 1:
		return mach.U8
	case t == dtype.Int16:
		return mach.I16
	case t.Size() == 2:
		return mach.U16
	}
	return kindOf(t)
}

func (s *selector) unpack(t dtype.Type, v mach.Value) mach.Value {
	if t.Size() < 4 {
		v = s.Op(mach.Widen, memoryKind(t), v)
	}
	if t == dtype.Bool {
		v = s.Op(mach.Lt, mach.I32, s.Lanes(mach.I32, 0), v)
	}
	return v
}

func (s *selector) pack(t dtype.Type, v mach.Value) mach.Value {
	if t == dtype.Bool {
		v = s.cast(uniform(v), t, dtype.Int32).at(0)
	}
	if t.Size() < 4 {
		v = s.narrow(memoryKind(t), v)
	}
	return v
}

// readVectors loads a span's elements from consecutive addresses, under a mask if there is one.
func (s *selector) readVectors(at mach.Address, t dtype.Type, mask *vec) vec {
	op, masks, bytes := mach.Load, s.masks(mask, t), min(s.Width, s.lanes*t.Size())
	if mask != nil {
		op = mach.LoadMasked
	}
	out := vec{regs: make([]mach.Value, s.size(t)), varying: true}
	for i := range out.regs {
		out.regs[i] = s.unpack(t, s.Read(op, memoryKind(t), bytes, at.Plus(i*bytes), masks.at(i)))
	}
	return out
}

// writeVectors is the reverse of readVectors.
func (s *selector) writeVectors(at mach.Address, t dtype.Type, v vec, mask *vec) {
	masks, bytes := s.masks(mask, t), min(s.Width, s.lanes*t.Size())
	for i := range s.size(t) {
		s.Write(memoryKind(t), bytes, at.Plus(i*bytes), s.pack(t, v.at(i)), masks.at(i))
	}
}

// writePieces stores the first n elements of v, which come to a multiple of 4 bytes. A few short
// stores are quicker than one under a vector mask, which is microcode on AMD's processors.
func (s *selector) writePieces(at mach.Address, t dtype.Type, v vec, n int) {
	k := memoryKind(t)
	for i, left := 0, n*t.Size(); left > 0; i++ {
		rest := s.pack(t, v.at(i))
		for piece := s.Width; piece >= 4 && left > 0; piece /= 2 {
			if left >= piece {
				s.Write(k, piece, at, rest, 0)
				if at, left = at.Plus(piece), left-piece; piece == s.Width {
					break
				}
				rest = s.OpN(mach.Swap, k, piece, rest)
			}
		}
	}
}

func (s *selector) masks(mask *vec, t dtype.Type) vec {
	if mask == nil {
		return uniform(0)
	}
	return s.fit(*mask, t)
}

// prefix returns the mask of the first n lanes of the span.
func (s *selector) prefix(n mach.Value) vec {
	limit := s.spread(mach.I32, n)
	return s.iota(dtype.Int32).apply(func(lanes mach.Value) mach.Value { return s.Op(mach.Lt, mach.I32, lanes, limit) })
}

func (s *selector) spread(k mach.Kind, word mach.Value) mach.Value {
	if n, ok := s.Const(word); ok {
		return s.Lanes(k, uint64(n))
	}
	return s.Op(mach.Spread, k, word)
}

// iota returns the number of each lane of the span.
func (s *selector) iota(t dtype.Type) vec {
	out, numbers := vec{regs: make([]mach.Value, s.size(t)), varying: true}, make([]uint64, s.lanes/parts(t))
	for i := range out.regs {
		for j := range numbers {
			numbers[j] = uint64(i*len(numbers) + j)
		}
		out.regs[i] = s.Lanes(kindOf(t), numbers...)
	}
	return out
}
