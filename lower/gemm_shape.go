package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// A gemm is a matmul or a convolution, seen as a batch of matrix products (GEMMs). The result's axes
// are those of the batch, those of the rows, and last the columns of one group after the other. A
// convolution's left matrix is its im2col matrix, which is never stored whole.
type gemm struct {
	*graph.Node
	batch, rows []int
	groups      int
	columns     dim.Expr   // in each group
	depth       []dim.Expr // the extents that the sum runs over

	quads graph.Quads

	// left returns the index in the first operand of term k of the result's row at index. k has one
	// more axis than depth, for the place within a quad.
	left func(index, k []dim.Expr, group dim.Expr) ([]dim.Expr, []kernel.Guard)
}

func asGEMM(n *graph.Node) *gemm {
	a, b, out := n.In[0], n.In[1], n.Out[0]
	last := out.Rank() - 1
	p := &gemm{Node: n, rows: graph.Axes(last), groups: 1, columns: out.Shape[last], quads: graph.QuadsOf(n.Op)}
	unit := p.quads.Terms()
	conv, ok := n.Op.(graph.Conv)
	if !ok {
		p.batch, p.rows, p.depth = p.rows[:b.Rank()-2], p.rows[b.Rank()-2:], b.Shape[b.Rank()-2:b.Rank()-1]
		p.left = func(index, k []dim.Expr, _ dim.Expr) ([]dim.Expr, []kernel.Guard) {
			return graph.With(index, last, k[0].Times(unit).Add(k[1])), nil
		}
		return p
	}
	p.groups, p.columns, p.depth = conv.Groups, p.columns.Div(dim.Const(conv.Groups)), b.Shape[:last]
	channels, none := p.depth[last-1].Times(unit), []dim.Expr{{}}
	p.left = func(index, k []dim.Expr, group dim.Expr) ([]dim.Expr, []kernel.Guard) {
		channel := k[last-1].Times(unit).Add(k[last])
		padded := graph.With(index, last, group.Mul(channels).Add(channel))
		for i := range last - 1 {
			padded[1+i] = conv.Window(b.Type, i).At(index[1+i], k[i])
		}
		source, guards := unpad(a.Shape, padded, slices.Concat(none, conv.Before, none), slices.Concat(none, conv.After, none))
		// A guard that counts channels lets a few of them share a vector with those of the next taps.
		if g := len(guards) - 1; g >= 0 && channels.AtMost(dim.Const(kernel.Panel-1)) {
			guards[g] = kernel.Guard{Index: guards[g].Index.Mul(channels).Add(channel), Extent: guards[g].Extent.Mul(channels)}
		}
		return source, guards
	}
	return p
}

// right returns the index in the second operand of term k of a column.
func (p *gemm) right(index, k []dim.Expr, column dim.Expr) []dim.Expr {
	return slices.Concat(index[:len(p.batch)], k, []dim.Expr{column})
}

func (p *gemm) extent(axes []int) dim.Expr {
	return dim.Product(graph.Permute(p.Out[0].Shape, axes)...)
}
