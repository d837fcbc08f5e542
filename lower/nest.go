package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
)

const (
	// widestVector is a multiple of the lanes that any target runs at once.
	widestVector = 64
	// fewestLanes is the least extent for which unit strides make up for the idle lanes.
	fewestLanes = 4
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
	vector := !alongRows && (len(t.reduced) > 0 || len(inner) == 0)

	all := uncut(collapse(outer, widest.Shape, counters, t.exprs))
	if last := len(all) - 1; vector && last > 0 && e.machine.TransposeBlock > 0 {
		if i := across(all, counters, t.exprs); i >= 0 && !all[last].extent.AtMost(dim.Const(fewestLanes-1)) {
			all = slices.Insert(slices.Delete(slices.Clone(all), i, i+1), last-1, all[i])
			all[last].piece = e.machine.TransposeBlock
		} else if taps, known := depth.Const(); known && taps > 1 && len(inner) == 0 {
			// A window slides on before what it has read leaves the first-level cache.
			all[last].piece = max(e.machine.TaskElements/2/int(taps)/windowStep, 1) * windowStep
			all[last-1].piece = windowPositions
		}
	}
	tasks, work = e.tile(all, widest.Rank(), depth, vector, func(s *scope, index []dim.Expr) {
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
	})
	return tasks, work.Times(cost(e.body))
}

// across detects a transposition: an operand that the innermost loop would read a cache line or more
// apart, while another loop reads it contiguously. It returns the position of that other loop, or -1.
func across(all []cut, index, exprs []dim.Expr) int {
	for _, e := range exprs {
		if stride, _, _ := e.Linear(index[all[len(all)-1].axis]); stride.AtMost(dim.Const(kernel.Panel - 1)) {
			continue
		}
		for i, r := range all[:len(all)-1] {
			if stride, _, _ := e.Linear(index[r.axis]); stride == dim.One {
				return i
			}
		}
	}
	return -1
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

// tile divides loops among tasks, and has fill write the code for one point of them, which stands
// for depth elements. A task loops over a piece of the two innermost loops, so it finds its place
// with a few divisions and then only counts. work is the most elements that a task covers.
func (e *evaluator) tile(all []cut, rank int, depth dim.Expr, vector bool, fill func(*scope, []dim.Expr)) (tasks, work dim.Expr) {
	last := len(all) - 1
	if vector && last > 0 && e.when("short rows", atMost(all[last].extent, fewestLanes-1)) {
		all[last-1], all[last] = all[last], all[last-1]
	}
	looped := max(len(all)-2, 0)
	pieces := make([]loopDim, len(all))
	for i, c := range all {
		pieces[i] = c.loopDim
	}
	counts, sizes := extents(pieces), make([]dim.Expr, len(all))
	work = dim.Max(depth, dim.One)
	for i := last; i >= looped; i-- {
		step := 1
		if vector && i == last {
			step = widestVector
		}
		sizes[i] = dim.Max(dim.Const(e.machine.TaskElements/step).Div(work), dim.One).Times(step)
		if all[i].piece > 0 {
			sizes[i] = dim.Const(all[i].piece)
		}
		if !vector && e.machine.RowTasks {
			sizes[i] = dim.One
		}
		counts[i] = all[i].extent.CeilDiv(sizes[i])
		work = work.Mul(dim.Max(dim.Min(sizes[i], all[i].extent), dim.One))
	}
	index := make([]dim.Expr, rank)
	for i, digit := range digits(kernel.Task, counts, e.let) {
		if index[all[i].axis] = digit; i >= looped {
			index[all[i].axis], pieces[i].extent = e.piece(digit, sizes[i], all[i].extent)
		}
	}
	e.loops(e.top, pieces[looped:], index, vector, fill)
	return dim.Product(counts...), work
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
