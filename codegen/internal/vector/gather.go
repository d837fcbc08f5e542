package vector

import (
	"math"
	"slices"

	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// gather loads by indices from data that differ between lanes. It checks them and works out the
// offsets in 32-bit vectors, and then reads each element straight into its lane. That is as quick
// as x86's gather instructions at their best, and those are microcode on many processors.
//
// It goes a lane at a time if an index is out of range, to report it, or if an offset needs more bits.
func (s *selector) gather(a kernel.Access, t dtype.Type) vec {
	const k = mach.U32
	byLanes := func() vec { return s.loadByLanes(a, t, nil, vec{}) }
	base, steps, ok := s.separate(a)
	if !ok {
		return byLanes()
	}
	stride, linear := s.stride(base)
	if !linear {
		return byLanes()
	}
	times := func(v vec, factor poly) vec {
		return v.apply(func(lanes mach.Value) mach.Value {
			if factor.is(1) {
				return lanes
			}
			return s.Op(mach.Mul, k, lanes, s.spread(k, s.value(factor)))
		})
	}
	add := func(a, b, _ mach.Value) mach.Value { return s.Op(mach.Add, k, a, b) }
	// reach bounds every extent and offset. It changes only with the sizes, and so leaves the loops.
	reach, wrong := s.WordN(mach.Mul, s.magnitude(stride), maxVectors*s.lanes), s.Int(0)
	var offsets vec
	for i, l := range a.Lookups {
		extent := s.extent(l.Extent)
		index, outside := s.inRange(s.activeOnly(s.read(l.From), l.From.Type), l.From.Type, extent)
		if index = times(index, steps[i]); i > 0 {
			index = each(add, offsets, index)
		}
		offsets, wrong = index, s.Word(mach.Add, wrong, outside)
		reach = s.Word(mach.Add, reach, s.Word(mach.Mul, extent, s.WordN(mach.Max, s.magnitude(steps[i]), 1)))
	}
	if !stride.is(0) {
		offsets = each(add, offsets, s.activeOnly(times(s.iota(dtype.Int32), stride), dtype.Int32))
	}
	wrong = s.Word(mach.Add, wrong, s.Word(mach.Lt, s.Int(math.MaxInt32), reach))
	return s.branch(mach.Equal, wrong, s.Int(0), t, true, func() vec {
		staged, first := s.stageOffsets(offsets), mach.Address{Base: s.value(s.pointer(a.Buffer, base, t.Size()))}
		return s.insertLanes(t, func(lane int) mach.Address {
			return element(first, s.readWord(staged.Plus(4*lane), dtype.Int32), t)
		})
	}, byLanes)
}

// mostKept bounds the offsets that have a place of their own in the frame.
const mostKept = 16

// stageOffsets puts offsets in the frame: before the innermost loop, if they do not change in it.
// On Zen 3 a load that waits on a vector's store takes as long as the rest of a gather.
func (s *selector) stageOffsets(offsets vec) mach.Address {
	depth := s.Depth(slices.MaxFunc(offsets.regs, s.byDepth))
	if depth < s.span.depth || s.Counter() == 0 || depth >= s.Depth(s.Counter()) || s.span.kept == mostKept {
		return s.stage(1, dtype.Int32, offsets)
	}
	at := s.Stage(2*s.areas+s.span.kept, maxVectors*s.lanes*4)
	s.span.kept++
	s.At(depth, func() { s.writeVectors(at, dtype.Int32, offsets, nil) })
	return at
}

// separate splits the offset of a into a step for each lookup, the same in all lanes, and the rest.
func (s *selector) separate(a kernel.Access) (rest dim.Expr, steps []poly, ok bool) {
	rest = a.Offset
	for _, l := range a.Lookups {
		var step dim.Expr
		step, rest, ok = rest.Linear(l.Var)
		if !ok || slices.ContainsFunc(a.Lookups, func(other kernel.Lookup) bool { return step.Uses(other.Var) }) || s.varies(step) || s.varies(l.Extent) {
			return rest, nil, false
		}
		steps = append(steps, s.eval(step))
	}
	return rest, steps, true
}

func (s *selector) magnitude(p poly) mach.Value {
	return s.Word(mach.Max, s.value(p), s.value(p.times(-1)))
}

// activeOnly sets the lanes past the end of a loop to 0.
func (s *selector) activeOnly(v vec, t dtype.Type) vec {
	if s.span.active == 0 {
		return v
	}
	return s.choose(s.prefix(s.span.active), t, v, uniform(s.constant(t, 0)))
}

// inRange returns indices as 32 bits, counted from the start of an extent below 2^31, and a Word
// that is not 0 if any lies outside it.
func (s *selector) inRange(indices vec, t dtype.Type, extent mach.Value) (vec, mach.Value) {
	fold := func(op mach.Op, k mach.Kind, v vec) mach.Value {
		all := v.regs[0]
		for _, r := range v.regs[1:] {
			all = s.Op(op, k, all, r)
		}
		return all
	}
	outside := s.Int(0)
	if t == dtype.Int64 {
		const k = mach.I64
		moved := fold(mach.Or, k, indices.apply(func(a mach.Value) mach.Value { return s.Op(mach.Add, k, a, s.Lanes(k, 1<<31)) }))
		outside = s.Op(mach.Any, mach.Mask, s.Op(mach.Lt, k, s.Lanes(k, 0), s.shift(mach.ShrN, mach.U64, moved, 32)))
		indices = s.halve(mach.I32, indices)
	}
	// Seen as unsigned, a negative index is greater than what it stands for, and any other is less.
	const k = mach.U32
	limit := s.spread(k, extent)
	indices = indices.apply(func(a mach.Value) mach.Value { return s.Op(mach.Min, k, a, s.Op(mach.Add, k, a, limit)) })
	worst := fold(mach.Max, k, indices)
	return indices, s.Word(mach.Add, outside, s.Op(mach.Any, mach.Mask, s.Op(mach.Eq, k, s.Op(mach.Max, k, worst, limit), worst)))
}
