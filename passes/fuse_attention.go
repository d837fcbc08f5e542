package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// fuseAttention joins three kernels: a matmul, reductions along its rows, and a matmul by the result.
// That is attention however it was spelled, and the joined kernel stores no matrix of scores.
func fuseAttention(o *Optimizer, g *graph.Graph) *graph.Graph {
	uses := g.Uses()
	// producer returns the kernel that makes operand i of n for it alone.
	producer := func(n *graph.Node, i int) *graph.Node {
		if v := n.In[i]; graph.Is[graph.Fused](v) && uses[v] == 1 && len(v.Def.Out) == 1 {
			return v.Def
		}
		return nil
	}
	joined := graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
		second := soleMatMul(n)
		// The scores would be computed again for each further tile of the values' columns.
		if second == nil || second.In[0].Def != nil || !second.Out[0].Shape[second.Out[0].Rank()-1].AtMost(dim.Const(o.machine().AttentionWidth)) ||
			body(n).Uses()[second.In[0]] > 1 {
			return nil
		}
		rows := producer(n, slices.Index(body(n).Inputs, second.In[0]))
		if rows != nil && o.machine().Routines {
			if _, _, _, isSoftmax := graph.SoftmaxIn(body(rows)); !isSoftmax {
				return nil // a GPU has no room for whole rows of scores
			}
		}
		for i := 0; rows != nil && i < len(rows.In); i++ {
			scores := producer(rows, i)
			if first := soleMatMul(scores); first != nil && first.Out[0].Equal(second.In[0].Dense()) && staysInRows(body(rows), i) {
				return join(r, scores, rows, n)
			}
		}
		return nil
	})
	return inlineMasks(o, joined)
}

func body(n *graph.Node) *graph.Graph { return n.Op.(graph.Fused).Body }

// soleContraction returns that of a kernel, if it has just one.
func soleContraction(kernel *graph.Node) *graph.Node {
	if kernel == nil || len(kernel.Out) == 0 || !graph.Is[graph.Fused](kernel.Out[0]) {
		return nil
	}
	found := slices.DeleteFunc(slices.Clone(body(kernel).Nodes), func(n *graph.Node) bool { return !graph.IsContraction(n.Op) })
	if len(found) != 1 {
		return nil
	}
	return found[0]
}

// soleMatMul returns the contraction of a kernel, if that is one matmul of operands of equal rank.
func soleMatMul(kernel *graph.Node) *graph.Node {
	if n := soleContraction(kernel); n != nil && graph.Is[graph.MatMul](n.Out[0]) && n.In[0].Rank() == n.In[1].Rank() {
		return n
	}
	return nil
}

// staysInRows reports whether a kernel reduces, and makes each row of its output from only the same
// row of input i.
func staysInRows(body *graph.Graph, i int) bool {
	derived, reduces := map[*graph.Value]bool{body.Inputs[i]: true}, false
	for _, n := range body.Nodes {
		if graph.IsContraction(n.Op) {
			return false
		}
		if !slices.ContainsFunc(n.In, func(v *graph.Value) bool { return derived[v] }) {
			continue
		}
		switch op := n.Op.(type) {
		case graph.Pointwise, graph.Store:
		case graph.Broadcast:
			if !onlyRepeats(n.In[0].Shape, op.Shape) {
				return false
			}
		case graph.Reduce:
			if reduces = true; !slices.Equal(op.Axes, []int{n.In[0].Rank() - 1}) {
				return false
			}
		default:
			return false
		}
		derived[n.Out[0]] = true
	}
	return reduces && slices.Equal(body.Inputs[i].Shape, body.Outputs[0].Shape)
}

// join makes one kernel of several, each of which feeds only the next.
func join(r *graph.Rewriter, kernels ...*graph.Node) []*graph.Value {
	return joinGiving(r, kernels[len(kernels)-1].Out, kernels)
}

// joinGiving makes one kernel of several, which gives some of their results.
func joinGiving(r *graph.Rewriter, results []*graph.Value, kernels []*graph.Node) []*graph.Value {
	var b graph.Builder
	var operands, out []*graph.Value
	inner := map[*graph.Value]*graph.Value{}
	for _, n := range kernels {
		in := make([]*graph.Value, len(n.In))
		for i, v := range n.In {
			if inner[v] == nil {
				operands, inner[v] = append(operands, r.New(v)), b.Input(r.New(v).Type)
			}
			in[i] = inner[v]
		}
		for i, v := range b.Inline(body(n), in) {
			inner[n.Out[i]] = v
		}
	}
	for _, v := range results {
		out = append(out, inner[v])
	}
	r.Origins = (&graph.Graph{Nodes: kernels}).Origins()
	return r.Node(graph.Fused{Body: b.Finish(out...)}, operands...)
}
