package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// A long float sum is a sum of the sums of chunks, so that its error grows slowly. A chunk holds
// about 256 terms for each lane.
const scalarChunk, vectorChunk = 256, 4096

// reduce writes the loops of a reduction, as far out as its index allows. Within a vector loop
// each lane has its own; elsewhere the lanes share one, and are folded at the end.
func (e *evaluator) reduce(op graph.Reduce, n *graph.Node, index []dim.Expr) kernel.Reg {
	x, s := n.In[0], e.home(index)
	axes, all := reducedAxes(op, x), e.reducedDims(op, x, index)
	if len(all) == 0 {
		return e.at(x, index)
	}

	kept := map[*graph.Value]row{}
	var worth []*graph.Value
	if len(axes) == 1 && !s.vector {
		worth = e.worthKeeping(n)
	}
	for _, v := range worth {
		kept[v] = row{index, axes[0], e.reserve(v.Elem, x.Shape[axes[0]]), s}
	}
	combine := func(s *scope, dims []loopDim, start []dim.Expr) kernel.Reg {
		return e.accumulate(s, op.By, x.Elem, dims, start, func(s *scope, index []dim.Expr) kernel.Reg {
			for _, v := range worth {
				e.store(s, plus(kept[v].start, index[axes[0]]), e.at(v, index))
			}
			return e.at(x, index)
		})
	}

	chunk := dim.Const(vectorChunk)
	if s.vector {
		chunk = dim.Const(scalarChunk)
	}
	var result kernel.Reg
	if op.By != graph.Sum || !x.Elem.IsFloat() || dim.Product(extents(all)...).AtMost(chunk) {
		result = combine(s, all, index)
	} else {
		result = e.accumulator(s, x.Elem, 0)
		outer, last := all[:len(all)-1], all[len(all)-1]
		e.loops(s, outer, index, false, func(s *scope, index []dim.Expr) {
			e.loop(s, last.extent.CeilDiv(chunk), false, func(s *scope, i dim.Expr) {
				start, length := e.piece(i, chunk, last.extent)
				part := combine(s, []loopDim{{last.axis, length}}, graph.With(index, last.axis, start))
				s.add(&kernel.Accumulate{Acc: result, Leaf: op.By.Leaf(), Src: part})
			})
		})
	}
	for v, r := range kept {
		e.rows[v] = r
	}
	return result
}

func reducedAxes(op graph.Reduce, x *graph.Value) []int {
	return slices.DeleteFunc(longAxes(x), func(axis int) bool { return !slices.Contains(op.Axes, axis) })
}

// reducedDims returns the loops that reduce x for the result at index.
func (e *evaluator) reducedDims(op graph.Reduce, x *graph.Value, index []dim.Expr) []loopDim {
	probe := slices.Clone(index)
	for _, axis := range op.Axes {
		probe[axis] = e.fresh()
	}
	t := e.newTrace()
	t.follow(x, probe)
	return collapse(reducedAxes(op, x), x.Shape, probe, t.exprs)
}

// accumulate combines the terms of dims, from start on.
func (w *writer) accumulate(s *scope, by graph.Combiner, elem dtype.Type, dims []loopDim, start []dim.Expr, term func(*scope, []dim.Expr) kernel.Reg) kernel.Reg {
	acc, fold := w.accumulator(s, elem, by.Identity(elem)), false
	w.loops(s, dims, start, true, func(inner *scope, index []dim.Expr) {
		inner.add(&kernel.Accumulate{Acc: acc, Leaf: by.Leaf(), Src: term(inner, index)})
		fold = inner.vector && !s.vector
	})
	if !fold {
		return acc
	}
	folded := w.register(s, elem)
	s.add(&kernel.Fold{Dst: folded, Leaf: by.Leaf(), Acc: acc})
	return folded
}

// worthKeeping lists the values that a reduction computes along its row, that something after it
// needs again, and that cost more to compute than to store and load.
func (e *evaluator) worthKeeping(reduce *graph.Node) []*graph.Value {
	x := reduce.In[0]
	costs := map[*graph.Value]int{}
	var cost func(v *graph.Value) int
	cost = func(v *graph.Value) int {
		if _, kept := e.rows[v]; kept || !graph.Is[graph.Pointwise](v) && !graph.Is[graph.Gather](v) {
			return 0
		}
		if _, seen := costs[v]; !seen {
			costs[v] = v.Def.Cost()
			for _, operand := range v.Def.In {
				if graph.Is[graph.Pointwise](v) {
					costs[v] = min(costs[v]+cost(operand), graph.Costly)
				}
			}
		}
		return costs[v]
	}
	cost(x)

	const storeAndLoad = 2
	var worth []*graph.Value
	consider := func(values []*graph.Value) {
		for _, v := range values {
			if costs[v] >= storeAndLoad && !slices.Contains(worth, v) {
				worth = append(worth, v)
			}
		}
	}
	for _, n := range e.body.Nodes {
		if _, within := costs[n.Out[0]]; !within && n != reduce {
			consider(n.In)
		}
	}
	consider(e.body.Outputs)
	return worth
}

// scan schedules a running reduction. Lanes take the innermost axis, unless that is the one scanned.
func (e *evaluator) scan(n *graph.Node) (tasks, work dim.Expr) {
	op, x := n.Op.(graph.Scan), n.In[0]
	counters, long := graph.Counters(x.Rank()), longAxes(n.Out[0])
	t := e.newTrace()
	t.follow(x, counters)
	t.exprs = append(t.exprs, e.output(0, counters).Offset)
	vector := len(long) > 0 && long[len(long)-1] != op.Axis
	outer := slices.DeleteFunc(long, func(axis int) bool { return axis == op.Axis })
	all := uncut(collapse(outer, x.Shape, counters, t.exprs))
	if vector && e.suitsStrips(all, x.Shape[op.Axis]) {
		tasks, work = e.inStrips(all, x.Rank(), 1, x.Shape[op.Axis], func(s *scope, index []dim.Expr, strip []loopDim) { e.scanStrip(s, n, index, strip) })
		return tasks, work.Times(cost(e.body))
	}
	tasks, work = e.tile(all, x.Rank(), x.Shape[op.Axis], vector, func(s *scope, index []dim.Expr) {
		acc := e.accumulator(s, x.Elem, op.By.Identity(x.Elem))
		e.loops(s, []loopDim{{op.Axis, x.Shape[op.Axis]}}, index, false, func(s *scope, index []dim.Expr) {
			s.add(&kernel.Accumulate{Acc: acc, Leaf: op.By.Leaf(), Src: e.at(x, index)})
			e.store(s, e.output(0, index), acc)
		})
	})
	return tasks, work.Times(cost(e.body))
}
