package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

const (
	// Rows up to this long are too short to share among lanes, which then take a row each.
	shortRow = 7
	// A task of windows takes a multiple of windowStep channels, at up to windowPositions in a row.
	windowStep, windowPositions = 32, 64
)

// nest schedules a kernel of pointwise ops and reductions. The outer axes are those on which every
// reduction and output depends; tasks divide them. Within, a reduction is hoisted out of the loops
// over the inner axes, which write the outputs.
func (e *evaluator) nest() (tasks, work dim.Expr) {
	outputs := e.body.Outputs
	widest := slices.MaxFunc(outputs, func(a, b *graph.Value) int { return len(longAxes(a)) - len(longAxes(b)) })
	for _, v := range outputs {
		if v.Rank() != widest.Rank() || slices.ContainsFunc(longAxes(v), func(axis int) bool { return v.Shape[axis] != widest.Shape[axis] }) {
			graph.Failf("one kernel cannot write both %v and %v", v.Type, widest.Type)
		}
	}
	counters := graph.Counters(widest.Rank())
	t := e.newTrace()
	t.followOutputs(counters)

	var outer, inner []int
	for _, axis := range longAxes(widest) {
		uses := func(i dim.Expr) bool { return i.Uses(counters[axis]) }
		if slices.ContainsFunc(outputs, func(v *graph.Value) bool { return v.Shape[axis] == dim.One }) ||
			slices.ContainsFunc(t.reduced, func(index []dim.Expr) bool { return !slices.ContainsFunc(index, uses) }) {
			inner = append(inner, axis)
		} else {
			outer = append(outer, axis)
		}
	}
	depth, alongRows := reductions(e.body)
	depth = dim.Max(depth, dim.Product(graph.Permute(widest.Shape, inner)...))
	downColumns := !alongRows && len(t.reduced) == 1
	if alongRows && len(outer) > 0 && !e.machine.RowTasks && e.when("a row in each lane", atMost(depth, shortRow)) {
		alongRows = false
	}
	vector := !alongRows && (len(t.reduced) > 0 || len(inner) == 0)

	var fill filler = func(s *scope, index []dim.Expr) {
		for i, first := range outputs {
			alike := func(v *graph.Value) bool { return slices.Equal(v.Shape, first.Shape) }
			if slices.IndexFunc(outputs, alike) < i {
				continue
			}
			e.loops(s, collapse(inner, first.Shape, counters, t.exprs), index, true, func(s *scope, index []dim.Expr) {
				for j, v := range outputs {
					if alike(v) {
						e.store(s, e.output(j, index), e.at(v, index))
					}
				}
			})
		}
	}

	all := uncut(collapse(outer, widest.Shape, counters, t.exprs))
	if n := e.columnReduction(); n != nil && downColumns && len(inner) == 0 && e.suitsStrips(all, depth) {
		tasks, work = e.inStrips(all, widest.Rank(), fewestStrips, depth, func(s *scope, index []dim.Expr, strip []loopDim) {
			e.reduceStrip(s, n, index, strip)
			e.loops(s, strip, index, true, fill)
		})
		return tasks, work.Times(cost(e.body))
	}
	if vector && e.machine.TransposeBlock > 0 {
		if n := len(all) - shortTail(all, counters, t.exprs); n < len(all) {
			var points dim.Expr
			points, fill = e.atEachPoint(all[n:], fill)
			all, depth = all[:n], depth.Mul(points)
		} else if len(all) > 1 {
			all = e.forCaches(all, counters, t, depth, len(inner) == 0)
		}
	}
	tasks, work = e.tile(all, widest.Rank(), depth, vector, fill)
	return tasks, work.Times(cost(e.body))
}

// forCaches orders and cuts the two innermost loops so that what they load is used while it is near.
// Each point combines depth elements, into one if onePerPoint is set.
func (e *evaluator) forCaches(all []cut, index []dim.Expr, t *trace, depth dim.Expr, onePerPoint bool) []cut {
	if i := across(all, index, t.exprs); i >= 0 {
		return e.transposed(all, i)
	}
	rows, lanes := &all[len(all)-2], &all[len(all)-1]
	if len(t.reduced) == 0 && sharesIndices(all, index, t.lookups) {
		rows.piece, rows.within, lanes.piece = sharingRows, true, e.machine.TaskElements/sharingRows
	} else if taps, known := depth.Const(); known && taps > 1 && onePerPoint {
		// A window slides on before what it has read leaves the first-level cache.
		rows.piece, lanes.piece = windowPositions, max(e.machine.TaskElements/2/int(taps)/windowStep, 1)*windowStep
	}
	return all
}

// longAxes lists the axes of v that may not have size 1, from the outside in.
func longAxes(v *graph.Value) []int {
	return slices.DeleteFunc(slices.Clone(v.Order()), func(axis int) bool { return v.Shape[axis] == dim.One })
}

// reductions returns how many elements the last reduction of body combines, and whether they lie
// side by side. If they do not, each lane is better given a reduction of its own.
func reductions(body *graph.Graph) (depth dim.Expr, alongRows bool) {
	for _, n := range slices.Backward(body.Nodes) {
		if op, ok := n.Op.(graph.Reduce); ok {
			long := longAxes(n.In[0])
			return dim.Product(graph.Permute(n.In[0].Shape, op.Axes)...), len(long) > 0 && slices.Contains(op.Axes, long[len(long)-1])
		}
	}
	return dim.One, false
}

// cost is roughly how many simple operations one element of body takes.
func cost(body *graph.Graph) int {
	const access = 4
	total := access * (len(body.Inputs) + len(body.Outputs))
	for _, n := range body.Nodes {
		total += n.Cost()
	}
	return total
}
