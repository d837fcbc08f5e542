package lower

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// blockGEMM schedules a product by block-quantised weights. Nothing is staged, and the depth is not
// cut: a register tile reads a quarter of the bytes that it would of float32, so the second-level
// cache keeps up with it.
func (e *evaluator) blockGEMM(products ...*graph.Node) (tasks, work dim.Expr) {
	n := products[0]
	last := n.Out[0].Rank() - 1
	p := &gemm{Node: n, rows: graph.Axes(last), groups: 1, columns: n.Out[0].Shape[last], depth: n.In[0].Shape[last:]}
	e.machine.ColumnStep = 2 * kernel.Panel // the widest register tile; narrow tasks share one row evenly among threads
	return e.tileSiblings(p, products, dim.Const(e.machine.TileRows), e.multiplyBlocks)
}

// multiplyBlocks computes a tile of a graph.PackedMatMul, and returns where its sums lie.
func (e *evaluator) multiplyBlocks(n *graph.Node, t tile) kernel.Address {
	op, x, result := n.Op.(graph.PackedMatMul), graph.NamePacked(n.In, n.In[0].Elem), n.Out[0]
	last := result.Rank() - 1
	// from gives the address of a dense operand's element, whose first axes count as one.
	from := func(v *graph.Value, axes int, flat dim.Expr) kernel.Address {
		if v == nil {
			return kernel.Address{}
		}
		start := e.stored(v, make([]dim.Expr, v.Rank()))
		if slice, ok := graph.DefinedBy[graph.Slice](v); ok && slice.Axis == 0 && slice.Step == dim.One {
			v = v.Def.In[0] // some of its panels lie as all of them do
		}
		if v.Def != nil || !(graph.Strided{Strides: e.strided[start.Buffer].Strides}).IsDense(v.Type) {
			graph.Failf("a %s needs its operands row-major, but got %v", graph.Name(op), v.Type)
		}
		return e.address(plus(start, flat.Mul(dim.Product(v.Shape[axes:]...))))
	}
	panel := dim.Const(kernel.Panel)
	first, sums := e.let(t.column.Div(panel)), e.reserve(result.Elem, t.mostRows.Mul(t.mostColumns))
	c := &kernel.BlockContract{
		BlockFormat: op.Format(x.Left.Type), Left: x.Left.Elem, ScaleType: x.Scales.Elem, Blocks: int(x.Left.Shape[last].Offset()),
		A: from(x.Left, last, t.row), AScales: from(x.LeftScales, last, t.row), ASums: from(x.Sums, last, t.row),
		B: from(x.Words, 1, first), BScales: from(x.Scales, 1, first), BZeros: from(x.Zeros, 1, first),
		C: e.address(sums), CRow: e.local(t.mostColumns), Rows: e.local(t.rows), Panels: e.local(t.columns.CeilDiv(panel)),
	}
	if x.Zeros != nil {
		c.ZeroType = x.Zeros.Elem
	}
	e.top.add(c)
	return sums
}
