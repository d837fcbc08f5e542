package ml

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"LinearClassifier": {1: linearClassifier},
		"LinearRegressor":  {1: func(n *Node) { n.Return(regress(n, transformOf(n), affine(n, n.Int("targets", 1)))) }},
	})
}

// samplesFor returns the input, which must have as many features as each row of weights.
func samplesFor(n *Node, weights *Value) *Value {
	x, features := samples(n, n.In(0), dtype.Float32), weights.Shape[1]
	n.Require(x.Shape[1].Sub(features), "its input has {} features, but its parameters are for {}", x.Shape[1], features)
	return n.Slice(x, 1, dim.Expr{}, features)
}

// products multiplies each sample by each row of weights.
func products(n *Node, weights *Value) *Value {
	return n.MatMul(samplesFor(n, weights), n.Transpose(weights, 1, 0))
}

func affine(n *Node, targets int) *Value {
	scores := products(n, matrix(n, "coefficients", targets))
	if len(n.Floats("intercepts")) == 0 {
		return scores
	}
	return n.Add(scores, parameters(n, "intercepts", targets))
}

func linearClassifier(n *Node) {
	labels, rows := labelsOf(n), len(n.Floats("intercepts"))
	if rows == 0 {
		rows = labels.Len()
		if x := n.In(0); rows == 2 && x.Rank() > 0 && n.Static(x.Shape[x.Rank()-1]) == len(n.Floats("coefficients")) {
			rows = 1
		}
	}
	switch scores := affine(n, rows); {
	case rows == 1 && labels.Len() == 2:
		classify(n, labels, above(n, scores, 0), bothClasses(n, scores, true))
	case rows != labels.Len():
		graph.Failf("it has %d labels for %d intercepts", labels.Len(), rows)
	case rows == 1:
		n.Return(take(n, n.Const(noAndYes(labels.Elem)), above(n, scores, 0)), regress(n, transformOf(n), scores))
	default:
		classify(n, labels, best(n, scores), scores)
	}
}

// noAndYes are the labels that a model with only one class answers with.
func noAndYes(elem dtype.Type) *value.Value {
	if elem == dtype.String {
		return &value.Value{Elem: elem, Shape: []int{2}, Strings: []string{"0", "1"}}
	}
	return value.Of([]int64{0, 1}, 2)
}
