package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
)

// Staging a right operand that is expanded from narrow weights, such as float16, pays only if many
// rows then use it. For a few, the evaluator expands each vector in registers, where it is multiplied.

const (
	// narrowTile is how many rows, or for one row panels, are summed side by side: 8 vectors on AVX2.
	narrowTile = 4
	// mostNarrowRows is where such tiles of float16 fall behind staging, on a Zen 3.
	mostNarrowRows = 16
)

// hasFewNarrowRows is 1 for the sizes at which multiplyNarrow is right for p, and else 0.
func (e *evaluator) hasFewNarrowRows(p *gemm, t tile) dim.Expr {
	b := p.In[1]
	if !e.machine.BlockProducts || !graph.Is[graph.MatMul](p.Out[0]) || p.quads != "" || !b.Elem.IsFloat() || isStored(b) {
		return dim.Expr{}
	}
	// Only a packed weight can be read past its last column.
	isCast := graph.Applied(b, "cast") != nil && isStored(b.Def.In[0])
	if _, wholePanels := p.columns.DivExactly(dim.Const(kernel.Panel)); !wholePanels && !(isCast && graph.Is[graph.Unpack](b.Def.In[0])) {
		return dim.Expr{}
	}
	touched, lane := e.newTrace(), e.fresh()
	e.lanes[lane] = true
	touched.follow(b, p.right(t.index, e.freshIndex(1), e.fresh().Times(kernel.Panel).Add(lane)))
	if slices.ContainsFunc(touched.exprs, func(offset dim.Expr) bool {
		step, _, linear := offset.Linear(lane)
		return !linear || !step.AtMost(dim.One)
	}) {
		return dim.Expr{}
	}
	if isCast {
		return atMost(p.extent(p.rows), mostNarrowRows)
	}
	return atMost(p.extent(p.rows), narrowTile) // each further tile would expand the weights again
}

// multiplyNarrow is multiply for few rows. A tile that reaches past the last row or panel repeats it.
func (e *evaluator) multiplyNarrow(p *gemm, t tile) kernel.Address {
	elem, depth := p.Out[0].Elem, p.depth[0]
	sums := e.reserve(elem, t.mostRows.Mul(t.mostColumns))
	left, rowStride := e.leftOperand(e.top, p, t, newDepthBlock(p.depth, 0, dim.Expr{}, depth, depth))
	tile := func(s *scope, rows, panels []dim.Expr) {
		e.loop(s, dim.Const(kernel.Panel), true, func(s *scope, lane dim.Expr) {
			e.lanes[lane] = true
			totals := make([]kernel.Reg, narrowTile)
			for i := range totals {
				totals[i] = e.accumulator(s, elem, 0)
			}
			column := func(i int) dim.Expr { return panels[i%len(panels)].Times(kernel.Panel).Add(lane) }
			e.loop(s, depth, false, func(s *scope, k dim.Expr) {
				var x kernel.Reg
				for i, total := range totals {
					if i < len(rows) {
						x = e.read(s, elem, plus(left, rows[i].Mul(rowStride).Add(k)))
					}
					weight := e.at(p.In[1], p.right(t.index, []dim.Expr{k}, t.column.Add(column(i))))
					s.add(&kernel.Accumulate{Acc: total, Leaf: point.Add, Src: e.apply(point.Mul, elem, x, weight)})
				}
			})
			for i, total := range totals {
				e.store(s, plus(sums, rows[i%len(rows)].Mul(t.mostColumns).Add(column(i))), total)
			}
		})
	}
	// several gives the members of the nth group of a count.
	several := func(n, count dim.Expr) (members []dim.Expr) {
		for i := range narrowTile {
			members = append(members, e.let(dim.Min(n.Times(narrowTile).Plus(i), count.Plus(-1))))
		}
		return members
	}
	panels, group := t.columns.CeilDiv(dim.Const(kernel.Panel)), dim.Const(narrowTile)
	tall := t.rows.Plus(narrowTile - 2).Div(group) // leaves one row, or none
	e.loop(e.top, panels, false, func(s *scope, panel dim.Expr) {
		e.loop(s, tall, false, func(s *scope, n dim.Expr) { tile(s, several(n, t.rows), []dim.Expr{panel}) })
	})
	e.loop(e.top, panels.CeilDiv(group).Mul(dim.Positive(t.rows.Sub(tall.Mul(group)))), false, func(s *scope, n dim.Expr) {
		tile(s, []dim.Expr{t.rows.Plus(-1)}, several(n, panels))
	})
	return sums
}
