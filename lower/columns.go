package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// A reduction or a scan down long columns would touch a few cache lines of each row, and come back
// for their neighbours once those are gone. So a task takes a strip of columns and goes through it
// row by row, with the results so far in scratch memory.
const (
	// On Zen 3 a strip of stripWidth is half again as quick as one of narrowStrip. It is narrower
	// only to leave a reduction fewestStrips tasks for the threads. A scan, which also writes, loses
	// as much by narrow strips as a second thread would gain.
	stripWidth, narrowStrip, fewestStrips = 512, 256, 2
	// Columns up to this long stay in the first-level cache.
	shortColumn = 32
)

// inStrips divides loops among tasks, the innermost in strips, of which it tries for fewest.
// fill gets the loop over a strip.
func (e *evaluator) inStrips(all []cut, rank, fewest int, depth dim.Expr, fill func(s *scope, index []dim.Expr, strip []loopDim)) (tasks, work dim.Expr) {
	last, width := len(all)-1, dim.Const(stripWidth)
	columns, total := all[last].loopDim, dim.One
	for _, c := range all {
		total = total.Mul(c.extent)
	}
	width = dim.Min(width, dim.Max(roundUp(total.Div(dim.Const(fewest)), narrowStrip), dim.Const(narrowStrip)))
	all = append(slices.Clip(all[:last]), cut{loopDim: loopDim{columns.axis, columns.extent.CeilDiv(width)}})
	return e.tile(all, rank, depth.Mul(dim.Min(width, columns.extent)), false, func(s *scope, index []dim.Expr) {
		start, length := e.piece(index[columns.axis], width, columns.extent)
		fill(s, graph.With(index, columns.axis, start), []loopDim{{columns.axis, length}})
	})
}

// suitsStrips reports whether the innermost of all are columns of that depth which are worth it.
func (e *evaluator) suitsStrips(all []cut, depth dim.Expr) bool {
	return e.machine.TransposeBlock > 0 && len(all) > 0 && !depth.AtMost(dim.Const(shortColumn)) && !all[len(all)-1].extent.AtMost(dim.Const(widestVector/2))
}

// startRow sets aside a row of scratch memory for a strip, and fills it with what changes no result.
func (e *evaluator) startRow(s *scope, index []dim.Expr, strip []loopDim, by graph.Combiner, of *graph.Value) row {
	r := row{index, strip[0].axis, e.reserve(of.Elem, dim.Const(stripWidth)), s}
	e.loops(s, strip, index, true, func(s *scope, index []dim.Expr) { e.store(s, r.at(index), e.constant(of.Elem, by.Identity(of.Elem))) })
	return r
}

// combineInto combines x with an element of r, and returns the result.
func (e *evaluator) combineInto(s *scope, r row, index []dim.Expr, by graph.Combiner, x kernel.Reg) kernel.Reg {
	result := e.apply(by.Leaf(), x.Type, e.read(s, x.Type, r.at(index)), x)
	e.store(s, r.at(index), result)
	return result
}

// columnReduction returns the only reduction of the body, if it runs along one axis of a plain tensor.
func (e *evaluator) columnReduction() (found *graph.Node) {
	for _, n := range e.body.Nodes {
		switch op := n.Op.(type) {
		case graph.Window, graph.Gather:
			return nil
		case graph.Reduce:
			if found != nil || !slices.Equal(n.Out[0].Shape, e.body.Outputs[0].Shape) || len(e.reducedDims(op, n.In[0], graph.Counters(n.In[0].Rank()))) != 1 {
				return nil
			}
			found = n
		}
	}
	return found
}

// reduceStrip leaves the results of n for a strip where the evaluator will find them. Rows go in
// blocks, so that a sum's error grows slowly and few of its terms go through memory.
func (e *evaluator) reduceStrip(s *scope, n *graph.Node, index []dim.Expr, strip []loopDim) {
	const leastBlock = 8
	op, x := n.Op.(graph.Reduce), n.In[0]
	_, index = e.visit(n.Out[0], index)
	rows, results := e.reducedDims(op, x, index)[0], e.startRow(s, index, strip, op.By, x)
	block := dim.Max(rows.extent.CeilDiv(dim.Const(scalarChunk)), dim.Const(leastBlock))
	e.loop(s, rows.extent.CeilDiv(block), false, func(s *scope, i dim.Expr) {
		start, length := e.piece(i, block, rows.extent)
		e.loops(s, strip, graph.With(index, rows.axis, start), true, func(s *scope, index []dim.Expr) {
			part := e.accumulate(s, op.By, x.Elem, []loopDim{{rows.axis, length}}, index, func(_ *scope, index []dim.Expr) kernel.Reg { return e.at(x, index) })
			e.combineInto(s, results, index, op.By, part)
		})
	})
	e.rows[n.Out[0]] = results
}

func (e *evaluator) scanStrip(s *scope, n *graph.Node, index []dim.Expr, strip []loopDim) {
	op, x := n.Op.(graph.Scan), n.In[0]
	results := e.startRow(s, index, strip, op.By, x)
	e.loops(s, append([]loopDim{{op.Axis, x.Shape[op.Axis]}}, strip...), index, true, func(s *scope, index []dim.Expr) {
		e.store(s, e.output(0, index), e.combineInto(s, results, index, op.By, e.at(x, index)))
	})
}
