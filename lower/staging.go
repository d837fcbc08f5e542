package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// A Contract reads an operand in place if its strides allow. Otherwise the operand is staged: the
// evaluator writes it to scratch memory, which is where windows, padding and prologues take effect.

func (e *evaluator) freshIndex(rank int) []dim.Expr {
	index := make([]dim.Expr, rank)
	for i := range index {
		index[i] = e.fresh()
	}
	return index
}

// stride returns the step of offset along runs, if they are at most one and it is linear in that.
func stride(offset dim.Expr, runs []run, index []dim.Expr) (dim.Expr, bool) {
	if len(runs) == 0 {
		return dim.One, true
	}
	step, _, linear := offset.Linear(index[runs[0].axis])
	return step, linear && len(runs) == 1 && !step.Contains(isVariable)
}

// runs merges the axes of a slab as far as exprs allow.
func (k slab) runs(depth, probe, exprs []dim.Expr) []run {
	merged := runs(graph.Axes(len(depth)), depth, probe, exprs)
	if len(merged) > 0 {
		merged[0].extent = dim.Product(k.extents[:merged[0].axis+1]...)
	}
	return merged
}

// position is the number within a slab of its term at index.
func (k slab) position(index []dim.Expr) dim.Expr {
	var position dim.Expr
	for axis, i := range index {
		position = position.Mul(k.extents[axis]).Add(i.Sub(k.start[axis]))
	}
	return position
}

// leftOperand returns where the rows of a tile lie, with their terms side by side, and their stride.
func (e *evaluator) leftOperand(s *scope, p *product, t tile, k slab) (kernel.Address, dim.Expr) {
	a, shape := p.In[0], p.Out[0].Shape
	unit := p.quads.Terms()
	depth := append(slices.Clone(p.depth), dim.Const(unit))
	k = slab{append(slices.Clone(k.start), dim.Expr{}), append(slices.Clone(k.extents), dim.Const(unit)), k.terms.Times(unit), k.most.Times(unit)}
	index, terms := e.freshIndex(len(shape)), e.freshIndex(len(depth))
	source, guards := p.left(index, terms, t.group)
	touched := e.newTrace()
	touched.follow(a, source)
	for _, g := range guards {
		touched.exprs = append(touched.exprs, g.Index)
	}
	rowRuns, termRuns := runs(p.rows, shape, index, touched.exprs), k.runs(depth, terms, touched.exprs)

	if isStored(a) && len(guards) == 0 {
		rowStride, evenRows := stride(touched.exprs[0], rowRuns, index)
		if termStride, ok := stride(touched.exprs[0], termRuns, terms); ok && termStride == dim.One && evenRows {
			first, _ := p.left(e.spread(t.index, rowRuns, t.row), k.start, t.group)
			return e.stored(a, first), rowStride
		}
	}

	rowStride := roundUp(k.most, kernel.Panel)
	var staged kernel.Address
	feeder := p.feeder(e.body)
	if feeder == nil {
		staged = e.reserve(a.Elem, t.mostRows.Mul(rowStride))
	} else {
		staged = e.feed(feeder, p, t, rowStride)
	}
	e.loop(s, t.rows, false, func(s *scope, r dim.Expr) {
		index, start := e.spread(t.index, rowRuns, t.row.Add(r)), plus(staged, r.Mul(rowStride))
		outside := e.floor
		if feeder != nil {
			e.floor = s
			e.keep(s, feeder.Out[0], index, start)
		}
		e.loops(s, termRuns, k.start, true, func(s *scope, terms []dim.Expr) {
			source, guards := p.left(index, terms, t.group)
			e.store(s, plus(start, k.position(terms)), e.guarded(a, source, guards, e.constant(a.Elem, 0)))
		})
		e.floor = outside
	})
	return staged, rowStride
}

// feed computes whole rows of the product from which p's left operand is made, as attention's
// weights are from its scores. The operand then replaces them, so no matrix of scores is stored.
func (e *evaluator) feed(feeder *graph.Node, p *product, t tile, rowStride dim.Expr) kernel.Address {
	inner := newProduct(feeder)
	if !graph.Is[graph.MatMul](feeder.Out[0]) || !graph.Is[graph.MatMul](p.Out[0]) ||
		!feeder.Out[0].Equal(p.In[0].Dense()) || len(inner.batch) != len(p.batch) || len(p.rows) != 1 {
		graph.Failf("one kernel cannot hold these two products")
	}
	t.column, t.columns, t.most = dim.Expr{}, inner.columns, rowStride
	body := e.body
	e.body = &graph.Graph{Inputs: body.Inputs, Outputs: body.Outputs, Nodes: body.Nodes[:slices.Index(body.Nodes, feeder)+1]}
	defer func() { e.body = body }()
	return e.multiply(inner, t)
}

// farApart is the stride, in elements, past which the rows of a right operand crowd each other out
// of the cache's sets, so that many rows of a tile are better off with a copy.
const farApart = 1024

// rightOperand returns where the columns of a tile lie in panels, and the strides of panels and terms.
func (e *evaluator) rightOperand(s *scope, p *product, t tile, k slab) (at kernel.Address, panelStride, termStride dim.Expr) {
	b := p.In[1]
	terms, panel, lane := e.freshIndex(len(p.depth)), e.fresh(), e.fresh()
	e.lanes[lane] = true
	touched := e.newTrace()
	touched.follow(b, p.right(t.index, terms, t.column.Add(panel.Times(kernel.Panel)).Add(lane)))
	termRuns := k.runs(p.depth, terms, touched.exprs)

	_, wholePanels := p.columns.DivExactly(dim.Const(kernel.Panel))
	if isStored(b) && (wholePanels || graph.Is[graph.Unpack](b) && p.groups == 1) {
		offset := touched.exprs[0]
		laneStride, evenLanes := stride(offset, []run{{}}, []dim.Expr{lane})
		panelStride, evenPanels := stride(offset, []run{{}}, []dim.Expr{panel})
		termStride, evenTerms := stride(offset, termRuns, terms)
		crowded := termStride.Estimate() >= farApart && p.extent(p.rows).Estimate() > float64(e.machine.TileRows)
		if evenLanes && laneStride == dim.One && evenPanels && evenTerms && !crowded {
			return e.stored(b, p.right(t.index, k.start, t.column)), panelStride, termStride
		}
	}

	panelStride = k.most.Times(kernel.Panel)
	staged := e.reserve(b.Elem, t.most.Mul(k.most))
	panels := t.columns.CeilDiv(dim.Const(kernel.Panel))
	if !wholePanels { // what was left in the last one could be subnormal numbers, which are slow
		e.loop(s, panelStride, true, func(s *scope, i dim.Expr) {
			e.store(s, plus(staged, panels.Plus(-1).Mul(panelStride).Add(i)), e.constant(b.Elem, 0))
		})
	}
	e.loop(s, panels, false, func(s *scope, panel dim.Expr) {
		first, lanes := e.piece(panel, dim.Const(kernel.Panel), t.columns)
		if wholePanels {
			lanes = dim.Const(kernel.Panel)
		}
		e.loops(s, termRuns, k.start, false, func(s *scope, terms []dim.Expr) {
			start := plus(staged, panel.Mul(panelStride).Add(k.position(terms).Times(kernel.Panel)))
			e.loop(s, lanes, true, func(s *scope, lane dim.Expr) {
				e.lanes[lane] = true
				e.store(s, plus(start, lane), e.at(b, p.right(t.index, terms, t.column.Add(first).Add(lane))))
			})
		})
	})
	return staged, panelStride, dim.Const(kernel.Panel)
}
