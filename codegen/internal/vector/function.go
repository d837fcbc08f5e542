package vector

import (
	"maps"

	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/ir/point"
)

// An expansion computes a function leaf from the expression that point has for it.
type expansion struct {
	*selector
	operands []vec
	done     map[*point.Expr]vec
}

// An alternative of this many operations is a way to compute the function, and no special value.
const wayOfItsOwn = 16

// of takes all the vectors of a span through each operation together, so that the processor has
// others to do while one waits.
func (x expansion) of(e *point.Expr) vec {
	switch v, ok := x.done[e]; {
	case ok:
		return v
	case e.Leaf == point.Arg:
		return x.operands[e.Bits]
	case e.Leaf == point.Const:
		return uniform(x.constant(e.Type, e.Bits))
	case e.Leaf == point.Select:
		x.done[e] = x.choice(e)
		return x.done[e]
	}
	var args [3]vec
	for i, a := range e.Args {
		args[i] = x.of(a)
	}
	x.done[e] = x.leaf(e.Leaf, e.Args[len(e.Args)-1].Type, e.Type, args[:len(e.Args)])
	return x.done[e]
}

// choice computes the much longer of two ways only if some lane takes it, since that is rare.
func (x expansion) choice(e *point.Expr) vec {
	mask := x.of(e.Args[0])
	usual := x.remaining(e.Args[2], map[*point.Expr]bool{})
	no := x.of(e.Args[2])
	both := func() vec { return x.choose(mask, e.Type, x.of(e.Args[1]), no) }
	if usual < wayOfItsOwn || x.remaining(e.Args[1], map[*point.Expr]bool{}) < 2*usual {
		return both()
	}
	x.done = maps.Clone(x.done) // what the branch computes ends with it
	varying := x.operands[0].varying || x.operands[len(x.operands)-1].varying
	return x.branch(mach.Equal, x.any(mask), x.Int(0), e.Type, varying, func() vec { return no }, both)
}

// any returns a Word that is 0 if mask holds in no lane.
func (s *selector) any(mask vec) mach.Value {
	if mask.wide != nil {
		mask = *mask.wide
	}
	all := mask.regs[0]
	for _, m := range mask.regs[1:] {
		all = s.Op(mach.Or, mach.Mask, all, m)
	}
	return s.Op(mach.Any, mach.Mask, all)
}

// remaining counts the operations of e that are yet to be done.
func (x expansion) remaining(e *point.Expr, seen map[*point.Expr]bool) (n int) {
	if _, done := x.done[e]; done || seen[e] || len(e.Args) == 0 {
		return 0
	}
	seen[e] = true
	for _, a := range e.Args {
		n += x.remaining(a, seen)
	}
	return n + 1
}
