package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// splice launches a graph.Splice. A past that lies where the result does is passed with no strides.
func (b *block) splice(n *graph.Node) {
	in, out := make([]place, len(n.In)), b.destination(n.Out[0])
	for i, v := range n.In {
		in[i] = b.places[v]
	}
	if in[0].buffer == out.buffer {
		in[0].Strided = graph.Strided{}
	}
	b.launch(alone(n), in, []place{out})
}

// splice gives each task the rows of one index on the axes before theirs: one head of one sequence.
// In place, it moves the kept rows only if some are dropped. Otherwise it copies them all, for which
// a GPU needs more tasks: each then has a band of the rows.
func (e *evaluator) splice(op graph.Splice, n *graph.Node) (tasks, work dim.Expr) {
	past, fresh, result := n.In[0], n.In[1], n.Out[0]
	old, inPlace := past.Shape[op.Axis], e.strided[0].Strides == nil
	inner, band := dim.Product(result.Shape[op.Axis+1:]...), dim.Max(op.Size, dim.One)
	counts := append(slices.Clone(result.Shape[:op.Axis]), dim.One)
	if e.machine.Routines && !inPlace {
		band = dim.Max(dim.Const(4*e.machine.TaskElements).Div(inner), dim.One)
		counts[op.Axis] = op.Size.CeilDiv(band)
	}
	place := digits(kernel.Task, counts, e.let)
	index, top := append(place[:op.Axis:op.Axis], make([]dim.Expr, result.Rank()-op.Axis)...), place[op.Axis].Mul(band)
	dropped := e.position(e.top, n, e.at(n.In[3], index), old)
	kept := e.let(dim.Min(dim.Min(e.position(e.top, n, e.at(n.In[2], index), old), old.Sub(dropped)), op.Size))
	end := e.let(dim.Min(kept.Add(fresh.Shape[op.Axis]), op.Size))

	// write fills rows, in order. element gets the index of each, counted from the first of them.
	write := func(first, count dim.Expr, element func(s *scope, index []dim.Expr) kernel.Reg) {
		var skipped dim.Expr
		if counts[op.Axis] != dim.One {
			skipped = e.let(dim.Max(top.Sub(first), dim.Expr{}))
			count = dim.Min(count, top.Add(band).Sub(first)).Sub(skipped)
		}
		e.loop(e.top, count, false, func(s *scope, row dim.Expr) {
			row = row.Add(skipped)
			var dims []loopDim
			for axis := op.Axis + 1; axis < result.Rank(); axis++ {
				dims = append(dims, loopDim{axis, result.Shape[axis]})
			}
			e.loops(s, dims, graph.With(index, op.Axis, row), true, func(s *scope, index []dim.Expr) {
				e.store(s, e.output(0, graph.With(index, op.Axis, first.Add(row))), element(s, index))
			})
		})
	}
	moved := kept
	if inPlace {
		moved = kept.Mul(dim.Positive(dropped))
	}
	write(dim.Expr{}, moved, func(s *scope, index []dim.Expr) kernel.Reg {
		if index = graph.With(index, op.Axis, index[op.Axis].Add(dropped)); inPlace {
			return e.read(s, past.Elem, e.output(0, index)) // so a back end sees that the rows depend on each other
		}
		return e.at(past, index)
	})
	write(kept, end.Sub(kept), func(_ *scope, index []dim.Expr) kernel.Reg { return e.at(fresh, index) })
	write(end, op.Size.Sub(end), func(*scope, []dim.Expr) kernel.Reg { return e.constant(result.Elem, 0) })

	rows := band
	if inPlace {
		rows = fresh.Shape[op.Axis]
	}
	return dim.Product(counts...), rows.Mul(inner).Times(cost(e.body))
}
