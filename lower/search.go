package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// search bisects with no branch: every lane takes as many steps as the longest search can, and one
// that has finished stands still. The range that remains is [low, last-cut].
func (e *evaluator) search(op graph.Search, n *graph.Node, index []dim.Expr) kernel.Reg {
	rows, extent := n.In[0], n.In[0].Shape[len(index)]
	integer := func(leaf point.Leaf, args ...kernel.Reg) kernel.Reg { return e.apply(leaf, dtype.Int64, args...) }
	test := func(leaf point.Leaf, args ...kernel.Reg) kernel.Reg { return e.apply(leaf, dtype.Bool, args...) }
	// before orders NaN last.
	before := func(a, b kernel.Reg) kernel.Reg {
		return test(point.Or, test(point.Lt, a, b), test(point.And, test(point.Eq, a, a), test(point.Ne, b, b)))
	}
	zero, one, last := e.constant(dtype.Int64, 0), e.constant(dtype.Int64, 1), e.number(extent.Plus(-1))
	wanted := e.at(n.In[1], index)

	s := e.home(index, wanted)
	low, cut, found := e.accumulator(s, dtype.Int64, 0), e.accumulator(s, dtype.Int64, 0), e.accumulator(s, dtype.Int64, 0)
	e.loop(s, bitLength(extent), false, func(s *scope, _ dim.Expr) {
		outside := e.floor
		e.floor = s // the accumulators change, so nothing that reads them may be hoisted
		high := integer(point.Sub, last, cut)
		open := test(point.And, test(point.Le, low, high), test(point.Eq, found, zero))
		middle := integer(point.Select, open, integer(point.Shr, integer(point.Add, low, high), one), zero)
		lookup := e.lookup(n, middle, extent)
		address := e.stored(rows, append(slices.Clone(index), lookup.Var))
		probe := e.load(s, rows.Elem, kernel.Load{From: kernel.Access{Address: address, Lookups: []kernel.Lookup{lookup}}})

		right := before(probe, wanted)
		if op.For == graph.UpperBound {
			right = test(point.Not, before(wanted, probe))
		}
		past := integer(point.Add, middle, one)
		where := func(holds, then kernel.Reg) kernel.Reg {
			return integer(point.Select, test(point.And, open, holds), then, zero)
		}
		moves := []*kernel.Accumulate{
			{Acc: low, Leaf: point.Max, Src: where(right, past)},
			{Acc: cut, Leaf: point.Max, Src: where(test(point.Not, right), integer(point.Add, integer(point.Sub, last, middle), one))},
		}
		if op.For == graph.Match {
			moves = append(moves, &kernel.Accumulate{Acc: found, Leaf: point.Max, Src: where(test(point.Eq, probe, wanted), past)})
		}
		for _, move := range moves {
			s.add(move)
		}
		e.floor = outside
	})
	if op.For == graph.Match {
		return integer(point.Sub, found, one)
	}
	return low
}

// bitLength is the number of binary digits of a size.
func bitLength(size dim.Expr) dim.Expr {
	var length dim.Expr
	for power := int64(1); power <= dim.MaxSize; power *= 2 {
		length = length.Add(dim.Positive(size.Sub(dim.Const(power - 1))))
	}
	return length
}
