package ml

import (
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/onnx/internal/importer"
)

// transforms are the values of post_transform, in the order in which TreeEnsemble numbers them.
var transforms = []string{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}

func transformOf(n *Node) string { return n.Choice("post_transform", transforms...) }

// transform applies a post_transform to each row of scores.
func transform(n *Node, name string, scores *Value) *Value {
	switch name {
	case "SOFTMAX":
		return n.Softmax(scores, 1)
	case "LOGISTIC":
		return n.Apply("sigmoid", scores)
	case "SOFTMAX_ZERO": // a score of zero keeps that probability
		e := n.Where(n.LessEqual(n.Abs(scores), 1e-7), 0, n.Exp(n.Sub(scores, n.Reduce(graph.Maximum, scores, 1))))
		return n.Div(e, n.Sum(e, 1))
	case "PROBIT":
		return probit(n, scores)
	}
	return scores
}

// probit inverts the normal distribution with Winitzki's approximation of erf. That is good to only
// 2e-3, but both ONNX's reference and ONNX Runtime use it.
func probit(n *Node, p *Value) *Value {
	const a = 0.147
	x := n.Sub(n.Mul(p, 2), 1)
	log := n.Log(n.Mul(n.Sub(1, x), n.Add(1, x)))
	b := n.Add(n.Mul(log, 0.5), 2/(math.Pi*a))
	root := n.Sqrt(n.Sub(n.Sqrt(n.Sub(n.Square(b), n.Div(log, a))), b))
	return n.Mul(root, n.Where(n.Less(x, 0), n.Of(p.Elem, -math.Sqrt2), math.Sqrt2))
}

// regress is transform for a regressor. To a single target ONNX Runtime applies only PROBIT.
func regress(n *Node, name string, scores *Value) *Value {
	if scores.Shape[1] == dim.One && name != "PROBIT" {
		return scores
	}
	return transform(n, name, scores)
}

// bothClasses turns the one column of scores for the second of two classes into two columns. Those
// that are shares of 1 get their complement, and margins their negative. What goes through an
// exponential is always a margin.
func bothClasses(n *Node, second *Value, isShare bool) *Value {
	first := n.Neg(second)
	if isShare && !exponential(n) {
		first = n.Sub(1, second)
	}
	return n.Where(n.Equal(n.Iota(dim.Const(2)), 0), first, second)
}

func exponential(n *Node) bool { return transformOf(n) != "NONE" && transformOf(n) != "PROBIT" }

// best returns the first column of each row that has the highest score.
func best(n *Node, scores *Value) *Value {
	return n.Emit("ArgMax", importer.Attrs{"axis": 1, "keepdims": false}, scores)
}

// above returns 1 for each row whose one score passes the threshold, and else 0.
func above(n *Node, score *Value, threshold float64) *Value {
	return n.Cast(n.Less(threshold, n.Squeeze(score, 1)), dtype.Int64)
}

func labelsOf(n *Node) *value.Value {
	return oneOf(n, "classlabels_strings", "classlabels_int64s", "classlabels_ints")
}

// classify returns the outputs of a classifier: the label of each row's class, and its scores.
func classify(n *Node, labels *value.Value, class, scores *Value) {
	n.Return(take(n, n.Const(labels), class), transform(n, transformOf(n), n.Cast(scores, dtype.Float32)))
}

// take returns the element of a vector of any type for each of indices, which are not negative.
func take(n *Node, table, indices *Value) *Value {
	if table.Elem == dtype.String {
		return n.TakeStrings(indices, table)
	}
	return n.Take(table, 0, indices)
}
