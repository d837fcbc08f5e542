package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/dtype"
)

// withCuBLAS leaves a launch to cuBLAS where that pays, if its body is a bare batch of float32 GEMMs,
// as the pass isolate_gemms makes them. places has its two operands and its result.
func (b *block) withCuBLAS(l *plan.Launch, body *graph.Graph, places []place) *plan.Launch {
	if b.machine.LibraryWork == 0 || len(body.Nodes) != 1 {
		return l
	}
	n := body.Nodes[0]
	if !graph.Is[graph.MatMul](n.Out[0]) || n.Out[0].Elem != dtype.Float32 || !slices.Equal(n.In, body.Inputs) || n.In[1].Rank() != 3 {
		return l
	}
	shape := n.Out[0].Shape
	p := &plan.Product{Batch: shape[0], Rows: shape[1], Depth: n.In[0].Shape[2], Columns: shape[2]}
	for i, v := range slices.Concat(n.In, n.Out) {
		at, ok := places[i].AsMatrices(v.Shape)
		if !ok || v == n.Out[0] && at.Strides[2] != dim.One {
			return l
		}
		p.Matrices[i] = plan.Matrices{Offset: at.Offset, Batch: at.Strides[0], Row: at.Strides[1], Column: at.Strides[2]}
	}
	small := p.IsSmall(b.machine)
	if small == dim.One {
		return l
	}
	library := *l
	library.Product, library.Variants = p, nil
	if small != (dim.Expr{}) {
		for _, v := range l.Variants {
			library.Variants = append(library.Variants, plan.Variant{Name: "small, " + v.Name, When: small.Mul(v.When), Launches: v.Launches})
		}
		l.Variants = nil
		library.Variants = append(library.Variants, plan.Variant{Name: "small", When: small, Launches: []*plan.Launch{l}})
	}
	return &library
}
