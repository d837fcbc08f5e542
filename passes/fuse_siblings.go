package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// mostSiblings is the queries, keys and values of an attention.
const mostSiblings = 3

// fuseSiblings joins the kernels of products of one shape that share their left operand, such as the
// gate and the up projection of a decoder. Threads then meet once for all of them, and what one
// epilogue hands to the next is not stored. The weights stay where they are.
//
// The joined kernel runs where the first stood.
func fuseSiblings(o *Optimizer, g *graph.Graph) *graph.Graph {
	if o.machine().Routines {
		return g
	}
	type key struct {
		left    *graph.Value
		columns dim.Expr
	}
	open, families, position := map[key]*graph.Node{}, map[*graph.Node][]*graph.Node{}, map[*graph.Node]int{}
	follows := map[*graph.Node]bool{}
	for at, n := range g.Nodes {
		if position[n] = at; len(n.Binds()) > 0 {
			clear(open)
		}
		product := productByWeights(n)
		if product == nil {
			continue
		}
		k := key{n.In[slices.Index(body(n).Inputs, product.In[0])], product.Out[0].Shape[product.Out[0].Rank()-1]}
		first := open[k]
		isReady := func(i int) bool {
			v := n.In[i]
			return v.Def == nil || graph.Is[graph.Const](v) || position[v.Def] < position[first] ||
				slices.Contains(families[first], v.Def) && onlyInEpilogue(body(n), i)
		}
		if first != nil && len(families[first]) < mostSiblings && graph.Identity(productByWeights(first).Op) == graph.Identity(product.Op) &&
			!slices.ContainsFunc(graph.Axes(len(n.In)), func(i int) bool { return !isReady(i) }) {
			families[first], follows[n] = append(families[first], n), true
		} else {
			open[k], families[n] = n, []*graph.Node{n}
		}
	}
	uses := g.Uses()
	return graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
		if family := families[n]; len(family) > 1 {
			var outputs []*graph.Value
			for _, member := range slices.Backward(family) {
				outputs = append(slices.DeleteFunc(slices.Clone(member.Out), func(v *graph.Value) bool { return uses[v] == 0 }), outputs...)
				for _, v := range member.In {
					if uses[v]--; r.New(v) == nil && graph.Is[graph.Const](v) {
						r.Keep(v.Def)
					}
				}
			}
			if len(outputs) == 0 { // only if dead code is kept
				outputs = n.Out
			}
			r.Replace(outputs, joinGiving(r, outputs, family))
		} else if !follows[n] {
			return nil
		}
		return r.All(n.Out)
	})
}

// productByWeights returns the contraction of a kernel, if that is one product of an operand as it
// lies in memory by one matrix.
func productByWeights(kernel *graph.Node) *graph.Node {
	product := soleContraction(kernel)
	if product == nil || product.In[0].Def != nil || !graph.Is[graph.PackedMatMul](product.Out[0]) && (!graph.Is[graph.MatMul](product.Out[0]) || product.In[1].Rank() != 2) {
		return nil
	}
	return product
}

// onlyInEpilogue reports whether a kernel takes input i element for element, after its product.
func onlyInEpilogue(body *graph.Graph, i int) bool {
	derived := map[*graph.Value]bool{body.Inputs[i]: true}
	for _, n := range body.Nodes {
		if slices.ContainsFunc(n.In, func(v *graph.Value) bool { return derived[v] }) {
			if derived[n.Out[0]] = true; !graph.Is[graph.Pointwise](n.Out[0]) && !graph.Is[graph.Store](n.Out[0]) {
				return false
			}
		}
	}
	return true
}
