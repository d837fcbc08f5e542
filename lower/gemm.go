package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
)

// A tile is the part of a product's result that one task computes.
type tile struct {
	index                 []dim.Expr // on the batch axes
	group                 dim.Expr
	row, rows, mostRows   dim.Expr
	column, columns, most dim.Expr // column counts from the start of the result's axis; most is a multiple of a panel
}

// contraction schedules a matmul or convolution with its prologues and epilogue. A task sums a
// tile into scratch memory, and then an ordinary loop computes the outputs from it while it is in
// cache. That costs a store and a load for each sum, and in return the register tile knows nothing
// of epilogues, and an epilogue has all the registers.
func (e *evaluator) contraction(n *graph.Node) (tasks, work dim.Expr) {
	p, result := newProduct(n), n.Out[0]
	e.checkEpilogue(result)
	last, rows := result.Rank()-1, p.extent(p.rows)
	height := e.machine.TileRows
	if p.feeder(e.body) != nil { // each task transposes all the keys
		height += height / 2
	} else if dim.Product(p.depth...).Estimate()*p.columns.Estimate() <= float64(e.machine.NearWeights) {
		height /= 4 // the weights cost nothing to read again, and the sums now stay beside them
	}
	t := tile{mostRows: evenly(rows, height, e.machine.RowStep)}
	counts := append(graph.Permute(result.Shape, p.batch), dim.Const(p.groups), rows.CeilDiv(t.mostRows))
	t.most = e.tileColumns(p, dim.Product(counts...))
	// Columns count fastest, so that neighbouring tasks find the left operand in cache.
	counts = append(counts, p.columns.CeilDiv(t.most))
	place := digits(kernel.Task, counts, e.let)

	t.index, t.group = make([]dim.Expr, result.Rank()), place[len(p.batch)]
	copy(t.index, place[:len(p.batch)])
	t.row, t.rows = e.piece(place[len(p.batch)+1], t.mostRows, rows)
	t.column, t.columns = e.piece(place[len(p.batch)+2], t.most, p.columns)
	t.column = t.column.Add(t.group.Mul(p.columns))
	sums := e.multiply(p, t)

	counters := graph.Counters(result.Rank())
	touched := e.newTrace()
	touched.followOutputs(counters)
	e.loop(e.top, t.rows, false, func(s *scope, r dim.Expr) {
		index := e.spread(t.index, runs(p.rows, result.Shape, counters, touched.exprs), t.row.Add(r))
		index[last] = t.column
		e.epilogue(s, result, index, t.columns, plus(sums, r.Mul(t.most)))
	})
	// Even one row pays for bringing each weight from memory.
	const fetch = 4
	work = dim.Min(t.mostRows, rows).Plus(fetch).Mul(t.most).Mul(dim.Product(p.depth...).Plus(weight(e.body)))
	return dim.Product(counts...), work
}

func (e *evaluator) checkEpilogue(result *graph.Value) {
	for _, v := range e.body.Outputs {
		if !slices.Equal(v.Shape, result.Shape) {
			graph.Failf("one kernel cannot write %v from a product of %v", v.Type, result.Type)
		}
	}
}

// epilogue writes the outputs along some columns from index on, where the result of a product lies at sums.
func (e *evaluator) epilogue(s *scope, result *graph.Value, index []dim.Expr, columns dim.Expr, sums kernel.Address) {
	e.keep(s, result, index, sums)
	e.loops(s, []run{{result.Rank() - 1, columns}}, index, true, func(s *scope, index []dim.Expr) {
		for i, v := range e.body.Outputs {
			e.store(s, e.output(i, index), e.at(v, index))
		}
	})
}

// keep notes that the row of v along its last axis, from index on, lies at start.
func (e *evaluator) keep(s *scope, v *graph.Value, index []dim.Expr, start kernel.Address) {
	_, index = e.visit(v, index)
	e.rows[v] = row{index, v.Rank() - 1, start, s}
}

// evenly returns the size, a multiple of step, of the fewest equal pieces up to most that cover extent.
func evenly(extent dim.Expr, most, step int) dim.Expr {
	pieces := dim.Max(extent.CeilDiv(dim.Const(most)), dim.One)
	return dim.Max(extent.CeilDiv(pieces.Times(step)), dim.One).Times(step)
}

// tileColumns picks the width of a tile, given how many tasks there are for each. Wide tiles use
// the left operand more often once it is staged, and write longer runs of memory.
func (e *evaluator) tileColumns(p *product, tasks dim.Expr) dim.Expr {
	width := e.machine.TileColumns
	if p.feeder(e.body) == nil {
		for width > e.machine.ColumnStep && tasks.Estimate()*p.columns.Estimate() < float64(e.machine.Tasks*width) {
			width -= e.machine.ColumnStep
		}
	}
	if _, known := p.columns.Const(); !known {
		return dim.Const(width)
	}
	return dim.Max(dim.Min(evenly(p.columns, width, e.machine.ColumnStep), roundUp(p.columns, kernel.Panel)), dim.Const(kernel.Panel))
}

// A slab is the terms of a product that one Contract sums: a piece of the outermost axis of its depth.
type slab struct {
	start       []dim.Expr
	extents     []dim.Expr
	terms, most dim.Expr
}

// newSlab returns the piece of depth that has the given start and length on one axis, and at most size.
func newSlab(depth []dim.Expr, axis int, start, length, size dim.Expr) slab {
	within := dim.Product(depth[axis+1:]...)
	return slab{graph.With(make([]dim.Expr, len(depth)), axis, start), graph.With(depth, axis, length), length.Mul(within), size.Mul(within)}
}

// multiply computes a tile, and returns where its sums lie, in rows of t.most.
func (e *evaluator) multiply(p *product, t tile) kernel.Address {
	elem := p.Out[0].Elem
	sums := e.reserve(elem, t.mostRows.Mul(t.most))

	axis := max(slices.IndexFunc(p.depth, func(d dim.Expr) bool { return d != dim.One }), 0)
	extent, within := p.depth[axis], dim.Product(p.depth[axis+1:]...)
	size, count := extent, dim.One
	if p.feeder(e.body) == nil {
		size = evenly(extent, max(e.machine.TileDepth/int(max(within.Estimate(), 1)), 1), 1)
		if within == dim.One && !extent.AtMost(size) {
			size = roundUp(size, kernel.Panel)
		}
		count = dim.Max(extent.CeilDiv(size), dim.One)
	}
	few := e.dotProducts(p, t, sums)
	// A Contract needs a panel, and a feeder's tile may have none.
	e.loop(e.top, count.Mul(dim.Positive(p.columns)).Mul(dim.One.Sub(few)), false, func(s *scope, i dim.Expr) {
		start, length := e.piece(i, size, extent)
		k, unit := newSlab(p.depth, axis, start, length, size), p.quads.Terms()
		c := kernel.Contract{Type: p.In[0].Elem, C: sums, CRow: t.most, Rows: t.rows, Depth: k.terms.Times(unit), Resume: i, Small: p.quads == graph.SmallQuads}
		c.A, c.ARow = e.leftOperand(s, p, t, k)
		c.B, c.BPanel, c.BDepth = e.rightOperand(s, p, t, k)
		c.B.Offset, c.BPanel, c.BDepth = c.B.Offset.Times(unit), c.BPanel.Times(unit), c.BDepth.Times(unit)
		e.contract(s, c, t.columns)
	})
	return sums
}

func (w *writer) contract(s *scope, c kernel.Contract, columns dim.Expr) {
	c.A, c.B, c.C, c.Panels = w.address(c.A), w.address(c.B), w.address(c.C), columns.CeilDiv(dim.Const(kernel.Panel))
	for _, field := range []*dim.Expr{&c.Rows, &c.Panels, &c.Depth, &c.CRow, &c.ARow, &c.BPanel, &c.BDepth} {
		*field = w.local(*field)
	}
	s.add(&c)
}

// mostDotRows is the most rows for which summing across lanes is quicker than transposing the right operand.
const mostDotRows = 4

// dotProducts computes a tile of few rows whose columns each lie along the depth, as the keys do
// when a decoder attends from one token. It returns 1 where that applies, and else 0.
func (e *evaluator) dotProducts(p *product, t tile, sums kernel.Address) dim.Expr {
	a, b := p.In[0], p.In[1]
	if !graph.Is[graph.MatMul](p.Out[0]) || p.quads != "" || len(p.rows) != 1 || !isStored(a) || !isStored(b) {
		return dim.Expr{}
	}
	term := e.fresh()
	if step, _, _ := e.stored(b, p.right(t.index, []dim.Expr{term}, e.fresh())).Offset.Linear(term); step != dim.One {
		return dim.Expr{}
	}
	few := dim.Positive(dim.Const(mostDotRows + 1).Sub(p.extent(p.rows)))
	e.loop(e.top, few, false, func(s *scope, _ dim.Expr) {
		e.loops(s, []run{{0, t.rows}, {1, t.columns}}, make([]dim.Expr, 2), false, func(s *scope, at []dim.Expr) {
			sum := e.accumulate(s, graph.Sum, a.Elem, []run{{0, p.depth[0]}}, make([]dim.Expr, 2), func(_ *scope, k []dim.Expr) kernel.Reg {
				left, _ := p.left(graph.With(t.index, p.rows[0], t.row.Add(at[0])), k, t.group)
				return e.apply(point.Mul, a.Elem, e.at(a, left), e.at(b, p.right(t.index, k[:1], t.column.Add(at[1]))))
			})
			e.store(s, plus(sums, at[0].Mul(t.most).Add(at[1])), sum)
		})
	})
	return few
}
