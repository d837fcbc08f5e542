package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"NegativeLogLikelihoodLoss": {12: importer.Widened(func(n *Node) { n.Return(likelihoodLoss(n, n.In(0))) })},
		"SoftmaxCrossEntropyLoss":   {12: importer.Widened(crossEntropyLoss)},
	})
}

func crossEntropyLoss(n *Node) {
	logs := logSoftmax(n, n.In(0), importer.Axis(1, n.In(0).Rank()))
	n.Return(likelihoodLoss(n, logs), logs)
}

// likelihoodLoss takes logs of probabilities, whose axis 1 runs over the classes, with the node's
// labels and weights.
func likelihoodLoss(n *Node, logs *Value) *Value {
	classes := importer.Axis(1, logs.Rank())
	shape := slices.Delete(slices.Clone(logs.Shape), classes, classes+1)
	labels, ignored := n.Conform(n.In(1), "the tensor of labels", shape...), n.Of(dtype.Bool, false)
	if n.Has("ignore_index") {
		ignored = n.Equal(n.Cast(labels, dtype.Int64), n.Int("ignore_index", 0))
		labels = n.Where(ignored, 0, labels)
	}
	weights := n.Full(logs.Elem, 1, shape...)
	if n.Opt(2) != nil {
		weights = n.Take(n.Conform(n.In(2), "the tensor of weights", logs.Shape[classes]), 0, labels)
	}
	picked := n.Squeeze(n.TakeAlong(logs, classes, n.Unsqueeze(labels, classes)), classes)
	losses := n.Where(ignored, 0, n.Neg(n.Mul(picked, weights)))
	total := func(x *Value) *Value { return n.Reshape(n.Sum(x, graph.Axes(x.Rank())...)) }
	switch n.Choice("reduction", "mean", "sum", "none") {
	case "mean":
		return n.Div(total(losses), total(n.Where(ignored, 0, weights)))
	case "sum":
		return total(losses)
	}
	return losses
}
