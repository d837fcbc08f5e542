package lower

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
)

// A Contract wants the columns of its right operand side by side. Where they lie along the depth
// instead, transposing them costs more than multiplying a few rows does, and these forms avoid it.

// mostDotRows is the most rows for which summing across lanes is quicker than transposing the right operand.
const mostDotRows = 4

// suitsDotProducts reports whether each column of p's right operand lies contiguous along the depth,
// as attention's keys do.
func (e *evaluator) suitsDotProducts(p *gemm, t tile) bool {
	if !graph.Is[graph.MatMul](p.Out[0]) || p.quads != "" || len(p.rows) != 1 || !isStored(p.In[0]) || !isStored(p.In[1]) {
		return false
	}
	termStride, columnStride := e.rightStrides(p, t)
	return termStride == dim.One && (isNotZero(columnStride) || p.columns == dim.One)
}

// rightStrides returns those of a matmul's stored right operand along the depth and the columns, or 0 for an uneven one.
func (e *evaluator) rightStrides(p *gemm, t tile) (termStride, columnStride dim.Expr) {
	index := e.freshIndex(2)
	offset := e.stored(p.In[1], p.right(t.index, index[:1], index[1])).Offset
	along := func(axis int) dim.Expr {
		if step, even := stride(offset, []loopDim{{axis: axis}}, index); even {
			return step
		}
		return dim.Expr{}
	}
	return along(0), along(1)
}

// dotProducts computes each element of a tile as a dot product of two contiguous vectors.
func (e *evaluator) dotProducts(p *gemm, t tile, sums kernel.Address) {
	a, b := p.In[0], p.In[1]
	e.loops(e.top, []loopDim{{0, t.rows}, {1, t.columns}}, make([]dim.Expr, 2), false, func(s *scope, at []dim.Expr) {
		sum := e.accumulate(s, graph.Sum, a.Elem, []loopDim{{0, p.depth[0]}}, make([]dim.Expr, 2), func(_ *scope, k []dim.Expr) kernel.Reg {
			left, _ := p.left(graph.With(t.index, p.rows[0], t.row.Add(at[0])), k, t.group)
			return e.apply(point.Mul, a.Elem, e.at(a, left), e.at(b, p.right(t.index, k[:1], t.column.Add(at[1]))))
		})
		e.store(s, plus(sums, at[0].Mul(t.mostColumns).Add(at[1])), sum)
	})
}

// hasSeveralRows is 1 where p has too many rows for dot products, and so few that the left operand and
// the sums are less to transpose than the right operand.
func (p *gemm) hasSeveralRows() dim.Expr {
	rows, depth := p.extent(p.rows), p.depth[0]
	return dim.Product(atLeast(rows, mostDotRows+1), atMost(rows, 2*kernel.Panel), atLeast(depth, 64), atMost(depth, 4096), atLeast(p.columns, 128))
}

// multiplyTransposed is multiply for what suitsDotProducts. It computes the transpose of the tile, so
// that the right operand's columns are rows of a left operand, and are read where they lie.
func (e *evaluator) multiplyTransposed(p *gemm, t tile) kernel.Address {
	a, b, depth, elem := p.In[0], p.In[1], p.depth[0], p.Out[0].Elem
	width := roundUp(t.mostRows, kernel.Panel)
	staged, transposed, sums := e.reserve(elem, depth.Mul(width)), e.reserve(elem, t.mostColumns.Mul(width)), e.reserve(elem, t.mostRows.Mul(t.mostColumns))
	e.loop(e.top, depth.Mul(width), true, func(s *scope, i dim.Expr) { e.store(s, plus(staged, i), e.constant(elem, 0)) })
	e.loops(e.top, []loopDim{{0, depth}, {1, t.rows}}, make([]dim.Expr, 2), true, func(s *scope, at []dim.Expr) {
		left, _ := p.left(graph.With(t.index, p.rows[0], t.row.Add(at[1])), []dim.Expr{at[0], {}}, t.group)
		e.store(s, plus(staged, at[0].Mul(width).Add(at[1])), e.at(a, left))
	})
	_, columnStride := e.rightStrides(p, t)
	e.contract(e.top, kernel.Contract{
		Type: elem, Rows: t.columns, Depth: depth, C: transposed, CRow: width, A: e.stored(b, p.right(t.index, make([]dim.Expr, 1), t.column)), ARow: columnStride,
		B: staged, BPanel: dim.Const(kernel.Panel), BDepth: width, Half: atMost(t.rows.Plus(-1).Mod(dim.Const(kernel.Panel)), kernel.Panel/2-1),
	}, t.rows)
	e.loops(e.top, []loopDim{{0, t.rows}, {1, t.columns}}, make([]dim.Expr, 2), true, func(s *scope, at []dim.Expr) {
		e.store(s, plus(sums, at[0].Mul(t.mostColumns).Add(at[1])), e.read(s, elem, plus(transposed, at[1].Mul(width).Add(at[0]))))
	})
	return sums
}
