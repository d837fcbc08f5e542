package vector

import (
	"slices"

	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

func (s *selector) findSums(body []kernel.Stmt, inVectorLoop bool) {
	for _, stmt := range body {
		switch stmt := stmt.(type) {
		case *kernel.Loop:
			s.findSums(stmt.Body, inVectorLoop || stmt.Vector)
		case *kernel.Accumulate:
			s.sums[stmt.Acc.ID] = s.sums[stmt.Acc.ID] || inVectorLoop
		}
	}
}

// size is the number of registers that hold a t that differs between lanes.
func (s *selector) size(t dtype.Type) int {
	if s.span == nil {
		return parts(t)
	}
	return parts(t) * s.span.vectors
}

func (s *selector) newSum(t dtype.Type, start mach.Value, varying bool) vec {
	sum := s.variables(t, uniform(start), varying)
	sum.local = s.span != nil
	return sum
}

func (s *selector) accumulate(a *kernel.Accumulate) {
	t, sum, src := a.Acc.Type, s.regs[a.Acc.ID], s.read(a.Src)
	for i, variable := range sum.regs[:min(len(sum.regs), s.size(t))] {
		var next mach.Value
		if a.Leaf == point.Add && src.factors != nil {
			next = s.Op(mach.FMA, kindOf(t), src.factors[0].at(i), src.factors[1].at(i), variable)
		} else {
			next = s.arithmetic(a.Leaf, t, variable, src.at(i), 0)
		}
		if s.span != nil && s.span.active != 0 && !sum.local {
			next = s.op(mach.Select, kindOf(t), s.fit(s.prefix(s.span.active), t).at(i), next, variable)
		}
		s.Set(variable, next)
	}
}

// withPartialSums gives each of the vectors that a loop does at once its own copy of the
// accumulators from before the loop, so that none waits for another, and combines them afterwards.
func (s *selector) withPartialSums(body []kernel.Stmt, vectors int, loop func()) {
	var sums []*kernel.Accumulate
	local := map[int]bool{}
	walk(body, func(stmt kernel.Stmt) {
		switch stmt := stmt.(type) {
		case *kernel.Compute:
			local[stmt.Dst.ID] = true
		case *kernel.Accumulate:
			if !local[stmt.Acc.ID] {
				local[stmt.Acc.ID], sums = true, append(sums, stmt)
			}
		}
	})
	for _, a := range sums {
		t, sum := a.Acc.Type, s.regs[a.Acc.ID]
		sum.regs = slices.Clone(sum.regs)
		for i := parts(t); i < vectors*parts(t); i++ {
			start := sum.regs[i%parts(t)] // for the other leaves, to count a value twice is harmless
			if a.Leaf == point.Add {
				start = s.constant(t, t.FromFloat(negativeZero))
			} else if a.Leaf == point.Mul {
				start = s.constant(t, t.FromInt(1))
			}
			sum.regs = append(sum.regs, s.Var(kindOf(t), start))
		}
		s.regs[a.Acc.ID] = sum
	}
	loop()
	for _, a := range sums {
		t, sum := a.Acc.Type, s.regs[a.Acc.ID]
		for len(sum.regs) > parts(t) {
			kept := (len(sum.regs)/parts(t) + 1) / 2 * parts(t)
			for i, other := range sum.regs[kept:] {
				s.Set(sum.regs[i], s.arithmetic(a.Leaf, t, sum.regs[i], other, 0))
			}
			sum.regs = sum.regs[:kept]
		}
		s.regs[a.Acc.ID] = sum
	}
}

// fold combines each lane with the one half a vector away, then a quarter, and so on.
func (s *selector) fold(f *kernel.Fold) vec {
	t, sum := f.Acc.Type, s.read(f.Acc)
	if t == dtype.Bool {
		t, sum = dtype.Int32, s.cast(sum, t, dtype.Int32)
	}
	k, v := kindOf(t), sum.at(0)
	if parts(t) == 2 {
		v = s.arithmetic(f.Leaf, t, v, sum.at(1), 0)
	}
	for distance := s.Width / 2; distance >= k.Size(); distance /= 2 {
		v = s.arithmetic(f.Leaf, t, v, s.OpN(mach.Swap, k, distance, v), 0)
	}
	if t.IsFloat() && (f.Leaf == point.Min || f.Leaf == point.Max) {
		v = s.Op(mach.Splat, k, v) // between 0 and -0, the order of operands decides
	}
	return s.cast(uniform(v), t, f.Acc.Type)
}
