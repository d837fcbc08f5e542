package passes

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/weights"
	"github.com/smelt/smelt/internal/support/dtype"
)

// A direct convolution often has exact results: a count of a mask's ones, a sum of signs, or 0.
// Winograd's method adds noise to those, and models that were written to rely on them go wrong.

// fewValues is the most magnitudes that the weights of a filter take, if they were designed or
// coarsely quantised. Trained ones have hundreds.
const fewValues = 32

// hasCoarseFilter reports whether the weights of some filter are whole numbers, or take few values.
// It looks at each alone, since a batch norm may have given each its own scale.
func hasCoarseFilter(elem dtype.Type, source []byte, l weights.Layout) bool {
	for filter := range l.Shape[3] {
		var seen []float64
		whole := true
		for i := 0; i < 3*3*l.Shape[2] && (whole || len(seen) <= fewValues); i++ {
			w := math.Abs(elem.Float(elem.Load(source, l.Offset+i%3*l.Strides[0]+i/3%3*l.Strides[1]+i/9*l.Strides[2]+filter*l.Strides[3])))
			if whole = whole && w == math.Trunc(w); w != 0 && len(seen) <= fewValues && !slices.Contains(seen, w) {
				seen = append(seen, w)
			}
		}
		if len(seen) > 0 && (whole || len(seen) <= fewValues) {
			return true
		}
	}
	return false
}

// errorSensitive returns the values of g that are compared, rounded, divided by, or given to a root, a power
// or a logarithm. The least error in one can change a result by any amount, or make a NaN of it. The search
// looks through whatever keeps elements apart, and stops at sums.
func errorSensitive(g *graph.Graph) map[*graph.Value]bool {
	sensitive := map[*graph.Value]bool{}
	for _, n := range slices.Backward(g.Nodes) {
		passes := slices.ContainsFunc(n.Out, func(v *graph.Value) bool { return sensitive[v] })
		for i, v := range n.In {
			switch op := n.Op.(type) {
			case graph.Pointwise:
				sensitive[v] = sensitive[v] || passes || magnifiesErrors(op, i, n.Out[0].Elem)
			case graph.Reduce:
				sensitive[v] = sensitive[v] || passes && op.By != graph.Sum
			case graph.MatMul, graph.Conv, graph.Winograd, graph.BlockMatMul, graph.PackedMatMul, graph.Scan:
			case graph.Call, graph.Search, graph.If, graph.Loop: // they sort, or may do anything
				sensitive[v] = true
			default:
				sensitive[v] = sensitive[v] || passes
			}
		}
	}
	return sensitive
}

func magnifiesErrors(op graph.Pointwise, operand int, result dtype.Type) bool {
	switch op.Op.Name() {
	case "div":
		return operand == 1
	case "rem", "mod", "reciprocal", "sign", "floor", "ceil", "round", "trunc", "log", "sqrt", "pow", "thresholded_relu", "shrink":
		return true
	}
	return !result.IsFloat() // a comparison, or a cast to an integer
}
