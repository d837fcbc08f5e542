package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// fewestToSplit is about how many elements one thread reduces in the time of a second launch.
const fewestToSplit = 1 << 14

// splitReductions takes the reduction of a whole tensor in two steps, along its rows and then over
// them. Threads can then share the first, and it can join the kernel that makes the rows.
func splitReductions(_ *Optimizer, g *graph.Graph) *graph.Graph {
	return graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
		op, ok := n.Op.(graph.Reduce)
		if !ok || n.Out[0].Len() != dim.One {
			return nil
		}
		if isLongRow(n.In[0]) {
			return one(r.Reshape(inPieces(&r.Builder, op.By, r.New(n.In[0])), n.Out[0].Shape...))
		}
		if n.In[0].Len().Estimate() < fewestToSplit {
			return nil
		}
		// Rows are as many of the inner axes as fill some vectors.
		x, rest := r.New(n.In[0]), slices.Clone(n.In[0].Order())
		var row []int
		for len(rest) > 0 && dim.Product(graph.Permute(x.Shape, row)...).Estimate() < 128 {
			row, rest = append(row, rest[len(rest)-1]), rest[:len(rest)-1]
		}
		if dim.Product(graph.Permute(x.Shape, rest)...) == dim.One {
			return nil
		}
		slices.Sort(row)
		slices.Sort(rest)
		return r.Node(graph.Reduce{By: op.By, Axes: rest}, r.Op(graph.Reduce{By: op.By, Axes: row}, x))
	})
}

// piece is how many elements of one long row a task reduces: some tens of microseconds' worth.
const piece = 1 << 16

// isLongRow reports whether x is a single row, and may be so long that one task for all of it would
// hold up a cancellation. Pieces need it in memory, which only a row that is sure to be long is worth.
func isLongRow(x *graph.Value) bool {
	length, known := x.Len().Const()
	return slices.Contains(x.Shape, x.Len()) && (length > 16*piece && known || !known && !graph.Is[graph.Pointwise](x))
}

// inPieces reduces a row as a matrix, whose last row is filled up with what changes no result.
func inPieces(b *graph.Builder, by graph.Combiner, x *graph.Value) *graph.Value {
	length := x.Len()
	width := dim.Max(dim.Min(length, dim.Const(piece)), dim.One)
	count := length.CeilDiv(width)
	x = b.Pad(b.Reshape(x, length), b.Scalar(x.Elem, by.Identity(x.Elem)), []dim.Expr{{}}, []dim.Expr{count.Mul(width).Sub(length)})
	return b.Op(graph.Reduce{By: by, Axes: []int{0}}, b.Op(graph.Reduce{By: by, Axes: []int{1}}, b.Reshape(x, count, width)))
}
