package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// A tile is the part of a GEMM's result that one task computes.
type tile struct {
	index                        []dim.Expr // on the batch axes
	group                        dim.Expr
	row, rows, mostRows          dim.Expr
	column, columns, mostColumns dim.Expr // column counts from the start of the result's axis; mostColumns is whole panels
	siblings                     []sibling
}

// gemm schedules a matmul or convolution with its prologues and epilogue. A task sums a tile into
// scratch memory, and then an ordinary loop computes the outputs from it while it is in cache. That
// costs a store and a load for each sum, and in return the register tile knows nothing of
// epilogues, and an epilogue has all the registers.
func (e *evaluator) gemm(products ...*graph.Node) (tasks, work dim.Expr) {
	p := asGEMM(products[0])
	// Weights that stay in the nearest cache cost nothing to read again. A lower tile then keeps the
	// sums there too.
	near := atMost(dim.Product(p.depth...).Mul(p.columns), e.machine.NearWeights)
	height := dim.Const(e.machine.TileRows).Sub(near.Times(e.machine.TileRows * 3 / 4))
	return e.tileSiblings(p, products, height, func(n *graph.Node, t tile) kernel.Address {
		p := asGEMM(n)
		if e.machine.Boxes && e.suitsDotProducts(p, t) && e.when("several rows", p.hasSeveralRows()) {
			return e.multiplyTransposed(p, t)
		} else if e.when("few rows", e.hasFewNarrowRows(p, t)) {
			return e.multiplyNarrow(p, t)
		}
		return e.multiply(p, t)
	})
}

// divide cuts p's result into tiles of up to height rows, narrow enough to make that many tasks if
// they can be. It returns the tile of the task at hand, and how many there are.
func (e *evaluator) divide(p *gemm, height dim.Expr, wanted int) (t tile, tasks dim.Expr) {
	result, rows := p.Out[0], p.extent(p.rows)
	e.checkEpilogue(result)
	t.mostRows = evenly(rows, height, e.machine.RowStep)
	counts := append(graph.Permute(result.Shape, p.batch), dim.Const(p.groups), rows.CeilDiv(t.mostRows))
	t.mostColumns = e.tileWidth(p, dim.Product(counts...), wanted)
	// Columns count fastest, so that neighbouring tasks find the left operand in cache.
	counts = append(counts, p.columns.CeilDiv(t.mostColumns))
	place := digits(kernel.Task, counts, e.let)

	t.index, t.group = make([]dim.Expr, result.Rank()), place[len(p.batch)]
	copy(t.index, place[:len(p.batch)])
	t.row, t.rows = e.piece(place[len(p.batch)+1], t.mostRows, rows)
	t.column, t.columns = e.piece(place[len(p.batch)+2], t.mostColumns, p.columns)
	t.column = t.column.Add(t.group.Mul(p.columns))
	return t, dim.Product(counts...)
}

// tileWidth picks the widest tile that gives the wanted number of tasks, when each column of tiles
// has some already. Wide tiles use the left operand more often once it is staged, and write longer
// runs of memory.
func (e *evaluator) tileWidth(p *gemm, tasks dim.Expr, wanted int) dim.Expr {
	step := e.machine.ColumnStep
	steps := dim.Const(e.machine.TileColumns / step)
	if wanted > 1 && !p.columns.AtMost(dim.Const(2*step-1)) {
		steps = dim.Max(dim.Min(tasks.Mul(p.columns).Div(dim.Const(wanted*step)), steps), dim.One)
	}
	width := steps.Times(step)
	if _, known := p.columns.Const(); !known {
		return width
	}
	panel := dim.Const(kernel.Panel)
	return dim.Max(dim.Min(evenly(p.columns, width, step).Div(panel), p.columns.CeilDiv(panel)), dim.One).Mul(panel)
}

// finishTile writes the outputs of a tile, whose sums lie in rows of t.mostColumns.
func (e *evaluator) finishTile(p *gemm, t tile, sums kernel.Address) {
	result := p.Out[0]
	counters := graph.Counters(result.Rank())
	touched := e.newTrace()
	touched.followOutputs(counters)
	rows, last := collapse(p.rows, result.Shape, counters, touched.exprs), result.Rank()-1
	if long := longAxes(e.body.Outputs[0]); e.machine.Boxes && t.siblings == nil && len(rows) == 1 &&
		len(long) > 0 && long[len(long)-1] == rows[0].axis && result.Shape[last] != dim.One {
		// The output is transposed. Vectors then run down the tile, since strided loads are quicker than strided stores.
		axis, ones := rows[0].axis, slices.Repeat([]dim.Expr{dim.One}, last+1)
		tile := box{origin: graph.With(graph.With(t.index, axis, t.row), last, t.column), start: sums, scope: e.top}
		tile.capacity, tile.strides = graph.With(graph.With(ones, axis, t.mostRows), last, t.mostColumns), graph.With(ones, axis, t.mostColumns)
		e.finishBox(e.top, result, tile, graph.With(graph.With(ones, axis, t.rows), last, t.columns))
		return
	}
	e.loop(e.top, t.rows, false, func(s *scope, r dim.Expr) {
		index := e.spread(t.index, rows, t.row.Add(r))
		index[result.Rank()-1] = t.column
		for _, other := range t.siblings {
			e.keep(s, other.result, index, plus(other.sums, r.Mul(t.mostColumns)))
		}
		e.epilogue(s, result, index, t.columns, plus(sums, r.Mul(t.mostColumns)))
	})
}

func (e *evaluator) tileWork(p *gemm, t tile) dim.Expr {
	// Even one row pays for bringing each weight from memory.
	const fetch = 4
	return dim.Min(t.mostRows, p.extent(p.rows)).Plus(fetch).Mul(t.mostColumns).Mul(dim.Product(p.depth...).Plus(cost(e.body)))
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
	e.loops(s, []loopDim{{result.Rank() - 1, columns}}, index, true, func(s *scope, index []dim.Expr) {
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
func evenly(extent, most dim.Expr, step int) dim.Expr {
	pieces := dim.Max(extent.CeilDiv(most), dim.One)
	return dim.Max(extent.CeilDiv(pieces.Times(step)), dim.One).Times(step)
}

// A depthBlock is the terms that one Contract sums. A long sum is taken a block at a time, so that
// the rows of the left operand stay in cache while all the tile's columns are multiplied by them.
type depthBlock struct {
	start       []dim.Expr
	extents     []dim.Expr
	terms, most dim.Expr
}

// newDepthBlock returns the block of depth that has the given start and length on one axis, and at most size.
func newDepthBlock(depth []dim.Expr, axis int, start, length, size dim.Expr) depthBlock {
	within := dim.Product(depth[axis+1:]...)
	return depthBlock{graph.With(make([]dim.Expr, len(depth)), axis, start), graph.With(depth, axis, length), length.Mul(within), size.Mul(within)}
}

// multiply computes a tile, and returns where its sums lie, in rows of t.mostColumns.
func (e *evaluator) multiply(p *gemm, t tile) kernel.Address {
	sums := e.reserve(p.Out[0].Elem, t.mostRows.Mul(t.mostColumns))
	if e.suitsDotProducts(p, t) && (graph.IsThin(p.In[1].Type) || e.when("few rows", atMost(p.extent(p.rows), mostDotRows))) {
		e.dotProducts(p, t, sums)
		return sums
	}
	axis := max(slices.IndexFunc(p.depth, func(d dim.Expr) bool { return d != dim.One }), 0)
	extent, within := p.depth[axis], dim.Product(p.depth[axis+1:]...)
	size := evenly(extent, dim.Max(dim.Const(e.machine.TileDepth).Div(dim.Max(within, dim.One)), dim.One), 1)
	if within == dim.One && !extent.AtMost(size) {
		size = roundUp(size, kernel.Panel)
	}
	// A Contract needs at least one column, and attention to no keys has none.
	blocks := dim.Max(extent.CeilDiv(size), dim.One).Mul(dim.Positive(p.columns))
	e.loop(e.top, blocks, false, func(s *scope, i dim.Expr) {
		start, length := e.piece(i, size, extent)
		k := newDepthBlock(p.depth, axis, start, length, size)
		c := kernel.Contract{C: sums, Resume: i}
		c.A, c.ARow = e.leftOperand(s, p, t, k)
		e.multiplyBlock(s, p, t, k, c)
	})
	return sums
}

// multiplyBlock completes and adds a Contract for one block, of which c has the left operand and the sums.
func (e *evaluator) multiplyBlock(s *scope, p *gemm, t tile, k depthBlock, c kernel.Contract) {
	unit := p.quads.Terms()
	c.Type, c.Small, c.CRow, c.Rows, c.Depth = p.In[0].Elem, p.quads == graph.SmallQuads, t.mostColumns, t.rows, k.terms.Times(unit)
	c.B, c.BPanel, c.BDepth = e.rightOperand(s, p, t, k)
	c.B.Offset, c.BPanel, c.BDepth = c.B.Offset.Times(unit), c.BPanel.Times(unit), c.BDepth.Times(unit)
	c.Half = halfPanel(t.columns, p.columns)
	e.contract(s, c, t.columns)
}

// halfPanel is the Half of a Contract for some of a GEMM's columns, of which each group has all.
func halfPanel(columns, all dim.Expr) dim.Expr {
	panel := dim.Const(kernel.Panel)
	if rest, known := all.Mod(panel).Const(); known && 0 < rest && rest <= kernel.Panel/2 {
		return dim.Positive(columns.Mod(panel))
	}
	return dim.Expr{}
}

func (w *writer) contract(s *scope, c kernel.Contract, columns dim.Expr) {
	c.A, c.B, c.C, c.Panels = w.address(c.A), w.address(c.B), w.address(c.C), columns.CeilDiv(dim.Const(kernel.Panel))
	for _, field := range []*dim.Expr{&c.Half, &c.Rows, &c.Panels, &c.Depth, &c.CRow, &c.ARow, &c.BPanel, &c.BDepth} {
		*field = w.local(*field)
	}
	s.add(&c)
}
