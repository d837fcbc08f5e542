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
	// mostWithin is the most points that are written out within a vector loop: as many as a back
	// end merges the stores of.
	mostWithin = 8
)

// A filler writes the code for one point of some loops.
type filler func(s *scope, index []dim.Expr)

// tile divides loops among tasks, and has fill write the code for one point of them, which stands
// for depth elements. A task loops over a piece of the two innermost loops, so it finds its place
// with a few divisions and then only counts. work is the most elements that a task covers.
func (e *evaluator) tile(all []cut, rank int, depth dim.Expr, vector bool, fill filler) (tasks, work dim.Expr) {
	last := len(all) - 1
	if vector && last > 0 && e.when("short rows", atMost(all[last].extent, fewestLanes-1)) {
		all[last-1].loopDim, all[last].loopDim = all[last].loopDim, all[last-1].loopDim
	}
	looped := max(len(all)-2, 0)
	pieces := make([]loopDim, len(all))
	for i, c := range all {
		pieces[i] = c.loopDim
	}
	counts, sizes := extents(pieces), make([]dim.Expr, len(all))
	work = dim.Max(depth, dim.One)
	for i := last; i >= looped; i-- {
		step, others := 1, work
		if vector && i == last {
			// Where rows are few, a task takes them all, and so passes over their memory once.
			if step = widestVector; last > 0 && all[last-1].extent.AtMost(dim.Const(mostWithin)) {
				others = work.Mul(dim.Max(all[last-1].extent, dim.One))
			}
		}
		sizes[i] = dim.Max(dim.Const(e.machine.TaskElements/step).Div(others), dim.One).Times(step)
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
	if last > 0 && all[last-1].within {
		e.loops(e.top, pieces[last:], index, true, func(s *scope, index []dim.Expr) { e.loops(s, pieces[last-1:last], index, false, fill) })
	} else {
		e.loops(e.top, pieces[looped:], index, vector, fill)
	}
	return dim.Product(counts...), work
}

// shortTail returns how many of the innermost loops are too short for the lanes, as that over a
// pixel's colours is. Those are written out within a vector loop over the next.
func shortTail(all []cut, index, exprs []dim.Expr) (n int) {
	points := int64(1)
	for i := len(all) - 1; i > 0; i-- {
		extent, known := all[i].extent.Const()
		if points *= extent; !known || points > mostWithin {
			break
		}
		// A loop that fills half a vector is given up only for one that reads better and is long.
		if extent >= fewestLanes && (across(all[:i+1], index, exprs) < 0 || all[i-1].extent.AtMost(dim.Const(widestVector/2))) {
			break
		}
		n++
	}
	return n
}

// atEachPoint returns a filler that runs fill at each point of some short loops. They become one loop, so
// that an output which is contiguous across them all is seen to be.
func (e *evaluator) atEachPoint(short []cut, fill filler) (points dim.Expr, _ filler) {
	var sizes []dim.Expr
	for _, c := range short {
		sizes = append(sizes, c.extent)
	}
	points = dim.Product(sizes...)
	return points, func(s *scope, index []dim.Expr) {
		e.loop(s, points, false, func(s *scope, point dim.Expr) {
			at := index
			for i, digit := range digits(point, sizes, func(e dim.Expr) dim.Expr { return e }) {
				at = graph.With(at, short[i].axis, digit)
			}
			fill(s, at)
		})
	}
}

// across detects a transposition: an operand that the innermost loop would read at a stride, while
// another loop reads it contiguously. It returns the position of that other loop, or -1.
func across(all []cut, index, exprs []dim.Expr) int {
	for _, e := range exprs {
		if stride, _, _ := e.Linear(index[all[len(all)-1].axis]); stride.AtMost(dim.One) {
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

// sharingRows is how many rows share the indices of a gather. Each is a stream for the prefetcher.
const sharingRows = 8

// sharesIndices reports whether a gather has indices that differ between lanes but not between the
// turns of the next loop, as those of a resized or warped image do. With that loop within the
// vector loop, they are loaded and checked once for several rows.
func sharesIndices(all []cut, index, lookups []dim.Expr) bool {
	lane, row := index[all[len(all)-1].axis], index[all[len(all)-2].axis]
	return slices.ContainsFunc(lookups, func(e dim.Expr) bool { return e.Uses(lane) }) &&
		!slices.ContainsFunc(lookups, func(e dim.Expr) bool { return e.Uses(lane) && e.Uses(row) })
}

// transposed moves loop i next to the innermost, and cuts the two into blocks that use up the
// cache lines which they read and write.
func (e *evaluator) transposed(all []cut, i int) []cut {
	last, side := len(all)-1, e.machine.TransposeBlock
	all = slices.Insert(slices.Delete(slices.Clone(all), i, i+1), last-1, all[i])
	if !all[last-1].extent.AtMost(dim.Const(mostWithin)) {
		all[last].piece, all[last-1].piece = side, 8*side
	}
	return all
}
