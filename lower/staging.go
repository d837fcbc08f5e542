package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// A Contract reads an operand in place if its strides allow. Otherwise the operand is staged: the
// evaluator writes it to scratch memory, which is where im2col, padding and prologues take effect.

func (e *evaluator) freshIndex(rank int) []dim.Expr {
	index := make([]dim.Expr, rank)
	for i := range index {
		index[i] = e.fresh()
	}
	return index
}

// stride returns the step of offset along dims, if they are at most one and it is linear in that.
func stride(offset dim.Expr, dims []loopDim, index []dim.Expr) (dim.Expr, bool) {
	if len(dims) == 0 {
		return dim.One, true
	}
	step, _, linear := offset.Linear(index[dims[0].axis])
	return step, linear && len(dims) == 1 && !step.Contains(isVariable)
}

// collapse merges the axes of a block as far as exprs allow.
func (k depthBlock) collapse(depth, probe, exprs []dim.Expr) []loopDim {
	merged := collapse(graph.Axes(len(depth)), depth, probe, exprs)
	if len(merged) > 0 {
		merged[0].extent = dim.Product(k.extents[:merged[0].axis+1]...)
	}
	return merged
}

// termLoops returns the loops that go through a block, for what follow finds to be read at each term.
func (e *evaluator) termLoops(k depthBlock, depth []dim.Expr, follow func(*trace, []dim.Expr)) []loopDim {
	touched, terms := e.newTrace(), e.freshIndex(len(depth))
	follow(touched, terms)
	return k.collapse(depth, terms, touched.exprs)
}

// position is the number within a block of its term at index.
func (k depthBlock) position(index []dim.Expr) dim.Expr {
	var position dim.Expr
	for axis, i := range index {
		position = position.Mul(k.extents[axis]).Add(i.Sub(k.start[axis]))
	}
	return position
}

// leftOperand returns where the rows of a tile lie, with their terms side by side, and their stride.
func (e *evaluator) leftOperand(s *scope, p *gemm, t tile, k depthBlock) (kernel.Address, dim.Expr) {
	a, shape := p.In[0], p.Out[0].Shape
	unit, whole := p.quads.Terms(), k
	depth := append(slices.Clone(p.depth), dim.Const(unit))
	k = depthBlock{append(slices.Clone(k.start), dim.Expr{}), append(slices.Clone(k.extents), dim.Const(unit)), k.terms.Times(unit), k.most.Times(unit)}
	index, terms := e.freshIndex(len(shape)), e.freshIndex(len(depth))
	source, guards := p.left(index, terms, t.group)
	touched := e.newTrace()
	touched.follow(a, source)
	for _, g := range guards {
		touched.exprs = append(touched.exprs, g.Index)
	}
	rowLoops, termLoops := collapse(p.rows, shape, index, touched.exprs), k.collapse(depth, terms, touched.exprs)

	if isStored(a) && len(guards) == 0 {
		rowStride, evenRows := stride(touched.exprs[0], rowLoops, index)
		if termStride, ok := stride(touched.exprs[0], termLoops, terms); ok && termStride == dim.One && evenRows {
			first, _ := p.left(e.spread(t.index, rowLoops, t.row), k.start, t.group)
			return e.stored(a, first), rowStride
		}
	}

	rowStride := roundUp(k.most, kernel.Panel)
	staged := e.reserve(a.Elem, t.mostRows.Mul(rowStride))
	if x := e.image(a, nil, nil); unit > 1 && e.liesInWords(x) && len(guards) == 0 {
		e.stageWords(s, p, t, whole, x, rowLoops, x.wordAt(staged), rowStride.Div(dim.Const(unit)))
		return staged, rowStride
	}
	e.loop(s, t.rows, false, func(s *scope, r dim.Expr) {
		index, start := e.spread(t.index, rowLoops, t.row.Add(r)), plus(staged, r.Mul(rowStride))
		e.loops(s, termLoops, k.start, true, func(s *scope, terms []dim.Expr) {
			source, guards := p.left(index, terms, t.group)
			e.store(s, plus(start, k.position(terms)), e.guarded(a, source, guards, e.constant(a.Elem, 0)))
		})
	})
	return staged, rowStride
}

// stageWords stages the rows of a tile from narrow elements, an int32 at a time.
func (e *evaluator) stageWords(s *scope, p *gemm, t tile, k depthBlock, x image, rowLoops []loopDim, staged kernel.Address, rowStride dim.Expr) {
	locate := func(index, terms []dim.Expr) (kernel.Address, []kernel.Guard) {
		padded, _ := p.left(index, append(slices.Clone(terms), dim.Expr{}), t.group)
		source, guards := unpad(x.Shape, padded, x.before, x.after)
		return x.wordAt(e.stored(x.Value, source)), guards
	}
	termLoops := e.termLoops(k, p.depth, func(touched *trace, terms []dim.Expr) {
		from, guards := locate(e.freshIndex(len(t.index)), terms)
		touched.exprs = append(touched.exprs, from.Offset)
		for _, g := range guards {
			touched.exprs = append(touched.exprs, g.Index)
		}
	})
	fill := e.wordOf(x.fill)
	e.loop(s, t.rows, false, func(s *scope, r dim.Expr) {
		index := e.spread(t.index, rowLoops, t.row.Add(r))
		e.loops(s, termLoops, k.start, true, func(s *scope, terms []dim.Expr) {
			from, guards := locate(index, terms)
			word := e.load(s, fill.Type, kernel.Load{From: kernel.Access{Address: from}, Guards: guards, Else: fill})
			e.store(s, plus(staged, r.Mul(rowStride).Add(k.position(terms))), word)
		})
	})
}

// farApart is the stride, in elements, past which the rows of a right operand crowd each other out
// of the cache's sets, so that many rows of a tile are better off with a copy.
const farApart = 1024

// rightOperand returns where the columns of a tile lie in panels, and the strides of panels and terms.
func (e *evaluator) rightOperand(s *scope, p *gemm, t tile, k depthBlock) (at kernel.Address, panelStride, termStride dim.Expr) {
	b := p.In[1]
	terms, panel, lane := e.freshIndex(len(p.depth)), e.fresh(), e.fresh()
	e.lanes[lane] = true
	touched := e.newTrace()
	touched.follow(b, p.right(t.index, terms, t.column.Add(panel.Times(kernel.Panel)).Add(lane)))
	termLoops := k.collapse(p.depth, terms, touched.exprs)

	_, wholePanels := p.columns.DivExactly(dim.Const(kernel.Panel))
	if isStored(b) && (wholePanels || graph.Is[graph.Unpack](b) && p.groups == 1) {
		offset := touched.exprs[0]
		laneStride, evenLanes := stride(offset, []loopDim{{}}, []dim.Expr{lane})
		panelStride, evenPanels := stride(offset, []loopDim{{}}, []dim.Expr{panel})
		termStride, evenTerms := stride(offset, termLoops, terms)
		crowded := atLeast(termStride, farApart).Mul(atLeast(p.extent(p.rows), e.machine.TileRows+1))
		if evenLanes && laneStride == dim.One && evenPanels && evenTerms && !e.when("many rows", crowded) {
			return e.stored(b, p.right(t.index, k.start, t.column)), panelStride, termStride
		}
	}

	panelStride = k.most.Times(kernel.Panel)
	staged := e.reserve(b.Elem, t.mostColumns.Mul(k.most))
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
		e.loops(s, termLoops, k.start, false, func(s *scope, terms []dim.Expr) {
			start := plus(staged, panel.Mul(panelStride).Add(k.position(terms).Times(kernel.Panel)))
			e.loop(s, lanes, true, func(s *scope, lane dim.Expr) {
				e.lanes[lane] = true
				e.store(s, plus(start, lane), e.at(b, p.right(t.index, terms, t.column.Add(first).Add(lane))))
			})
		})
	})
	return staged, panelStride, dim.Const(kernel.Panel)
}
