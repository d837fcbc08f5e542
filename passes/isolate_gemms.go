package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/dtype"
)

// mostIm2col bounds the bytes of a convolution's im2col matrix, which our own kernel does without.
const mostIm2col = 1 << 30

// isolateGEMMs gives each float32 matmul and convolution that cuBLAS may take a kernel to itself: a
// bare batch of matrix products, on operands that lie as BLAS wants them. cuBLAS multiplies large
// matrices faster than our kernel, but fuses nothing. Where only a run can tell whether a product is
// large, binding chooses between the two.
func isolateGEMMs(o *Optimizer, g *graph.Graph) *graph.Graph {
	if o.machine().LibraryWork == 0 {
		return g
	}
	p := packer{Optimizer: o, roots: constantRoots{}}
	return rewriteViews(g, func(b *viewer, n *graph.Node, in []*graph.Value) []*graph.Value {
		p.viewer = b
		conv, isConv := n.Op.(graph.Conv)
		if !isConv && (len(n.Out) != 1 || !graph.Is[graph.MatMul](n.Out[0])) || n.Out[0].Elem != dtype.Float32 || conv.Groups > 1 || isWidened(in[1]) {
			return nil
		}
		left, right, shape := in[0], in[1], n.Out[0].Shape
		batchAxes, last := right.Rank()-2, len(shape)-1
		if isConv {
			batchAxes = 0
		}
		size := plan.Product{
			Batch: dim.Product(shape[:batchAxes]...), Rows: dim.Product(shape[batchAxes:last]...),
			Depth: dim.Product(right.Shape[batchAxes : right.Rank()-1]...), Columns: shape[last],
		}
		if size.IsSmall(o.machine()) == dim.One || isConv && size.Rows.Mul(size.Depth).Times(4).Estimate() > mostIm2col {
			return nil
		}
		// The product's own constraints would be lost with it, and its operands' reshapes rely on them.
		for _, c := range n.Constraints {
			b.Node(graph.Require(c))
		}
		if isConv {
			left = im2col(b, conv, left, right.Type)
		}
		left, right = p.matrices(left, size.Batch, size.Rows, size.Depth), p.matrices(right, size.Batch, size.Depth, size.Columns)
		body := graph.Builder{Origins: n.Origins}
		product := body.Op(graph.MatMul{}, body.Input(left.Type), body.Input(right.Type))
		return one(b.reshape(b.Op(graph.Fused{Body: body.Finish(product)}, left, right), shape))
	}, nil)
}

// isWidened reports whether v is computed from narrow elements, which are not worth writing out wide.
func isWidened(v *graph.Value) bool {
	for v.Elem == dtype.Float32 && (graph.Is[graph.View](v) || graph.Is[graph.Pointwise](v)) {
		v = v.Def.In[0]
	}
	return v.Elem.Size() < dtype.Float32.Size()
}

// im2col returns the windows of x as [N, positions..., taps..., C].
func im2col(b *viewer, conv graph.Conv, x *graph.Value, weights graph.Type) *graph.Value {
	none, spatial := []dim.Expr{{}}, len(conv.Strides)
	x = b.Pad(x, b.Scalar(dtype.Float32, 0), slices.Concat(none, conv.Before, none), slices.Concat(none, conv.After, none))
	for i := range spatial {
		x = b.Op(conv.Window(weights, i), x)
	}
	axes := graph.Axes(x.Rank())
	return b.Transpose(x, slices.Concat(axes[:1+spatial], axes[2+spatial:], axes[1+spatial:2+spatial])...)
}

// matrices returns v as a batch of them. It is copied unless its rows or its columns are contiguous.
func (p *packer) matrices(v *graph.Value, shape ...dim.Expr) *graph.Value {
	reshaped := p.reshape(v, shape)
	if strided, ok := p.place(reshaped); ok {
		if _, ok := strided.AsMatrices(shape); ok {
			return reshaped
		}
	}
	if constant := p.plain(v); constant != v {
		return p.reshape(constant, shape)
	}
	return p.reshape(rowMajor(p.viewer, v), shape)
}
