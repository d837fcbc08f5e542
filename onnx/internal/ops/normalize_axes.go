package ops

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"RMSNormalization":          {23: rmsNormalization},
		"LpNormalization":           {1: importer.Widened(lpNormalization)},
		"MeanVarianceNormalization": {9: importer.Widened(meanVarianceNormalization)},
	})
}

func rmsNormalization(n *Node) {
	x, scale := stashed(n, n.In(0)), n.In(1)
	y := n.Mul(x, n.InverseRMS(x, n.Float("epsilon", 1e-5), importer.Span(n.Axis(x, -1), x.Rank())...))
	n.Return(n.Mul(n.Cast(y, scale.Elem), n.Broadcast(scale, x.Shape...)))
}

// lpNormalization first divides by the largest element, so that no square overflows or vanishes.
func lpNormalization(n *Node) {
	x := n.In(0)
	axis := n.Axis(x, -1)
	if p := n.Int("p", 2); p != 1 && p != 2 {
		graph.Failf("its attribute \"p\" is %d, but must be 1 or 2", p)
	}
	largest := n.Reduce(graph.Maximum, n.Abs(x), axis)
	x = n.Div(x, n.Where(n.And(n.Less(0, largest), n.Less(largest, math.Inf(1))), largest, 1))
	n.Return(n.Over(x, lpNorm(n, x, axis)))
}

// meanVarianceNormalization had two flags in place of axes before opset 9. Both forms take their
// statistics across the batch, as in ONNX Runtime.
func meanVarianceNormalization(n *Node) {
	x, axes := n.In(0), n.Ints("axes")
	switch {
	case n.Flag("across_channels", false) || n.Has("axes") && len(axes) == 0:
		axes = nil
	case !n.Has("axes"):
		axes = slices.DeleteFunc(graph.Axes(x.Rank()), func(axis int) bool { return axis == 1 || axis > 3 && n.Opset >= 9 })
	}
	axes = axesOrAll(axes, x)
	y := n.Sub(x, n.Mean(x, axes...))
	if n.Flag("normalize_variance", true) {
		y = n.Div(y, n.Add(n.Sqrt(n.Mean(n.Square(y), axes...)), n.Float("epsilon", 1e-9)))
	}
	n.Return(y)
}
