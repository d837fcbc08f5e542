package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
)

// mostMaskCost is what an element of a mask may cost, which each head of each layer then computes again.
const mostMaskCost = 16

// inlineMasks has attention on a GPU compute its masks from their few inputs. A stored mask has an
// element for each query and key, so it would undo what storing no scores has saved.
func inlineMasks(o *Optimizer, g *graph.Graph) *graph.Graph {
	if !o.machine().Routines {
		return g
	}
	return graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
		if !graph.Is[graph.Fused](firstResult(n)) {
			return nil
		}
		softmax, _, _, ok := graph.SoftmaxIn(body(n))
		if !ok || !slices.ContainsFunc(body(n).Nodes, func(n *graph.Node) bool { return graph.IsContraction(n.Op) }) {
			return nil
		}
		var kernels []*graph.Node
		for i, v := range n.In {
			if !onlyMasks(body(n), body(n).Inputs[i], softmax.Scores) {
				continue
			}
			if makers, cost := maskKernels(v, v); cost <= mostMaskCost {
				kernels = append(kernels, slices.DeleteFunc(makers, func(k *graph.Node) bool { return slices.Contains(kernels, k) })...)
			}
		}
		if len(kernels) == 0 {
			return nil
		}
		return join(r, append(kernels, n)...)
	})
}

func firstResult(n *graph.Node) *graph.Value {
	if len(n.Out) == 0 {
		return &graph.Value{}
	}
	return n.Out[0]
}

// onlyMasks reports whether all that read v, through views, are pointwise ops on the shape of the scores.
func onlyMasks(body *graph.Graph, v, scores *graph.Value) bool {
	return !slices.ContainsFunc(body.Nodes, func(n *graph.Node) bool {
		out := n.Out[0]
		if !slices.Contains(n.In, v) || graph.Is[graph.Pointwise](out) && slices.Equal(out.Shape, scores.Shape) {
			return false
		}
		return !graph.Is[graph.View](out) && !graph.Is[graph.Pointwise](out) || !onlyMasks(body, out, scores)
	})
}

// maskKernels lists the pointwise kernels that make v from values far smaller than mask, in their order.
// Their cost is past all bounds if there are no such kernels.
func maskKernels(v, mask *graph.Value) (kernels []*graph.Node, cost int) {
	const length, farSmaller, tooMuch = 4096, 16, mostMaskCost + 1
	if farSmaller*v.Len().EstimateAt(length) <= mask.Len().EstimateAt(length) {
		return nil, 0
	}
	if !graph.Is[graph.Fused](v) || len(v.Def.Out) > 1 || !slices.Equal(v.Shape, mask.Shape) {
		return nil, tooMuch
	}
	for _, n := range body(v.Def).Nodes {
		switch n.Op.(type) {
		case graph.Pointwise, graph.Store:
			cost += max(n.Cost(), 1)
		case graph.View, graph.Const, graph.Dims, graph.Iota:
		default:
			return nil, tooMuch
		}
	}
	for _, operand := range v.Def.In {
		if cost <= mostMaskCost {
			earlier, more := maskKernels(operand, mask)
			kernels, cost = append(kernels, earlier...), cost+more
		}
	}
	return append(kernels, v.Def), cost
}
