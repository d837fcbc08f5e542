package ml

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{"SVMClassifier": {1: svmClassifier}, "SVMRegressor": {1: svmRegressor}})
}

// kernels returns the kernel function of each sample and each of count support vectors.
func kernels(n *Node, count int) *Value {
	supports, params := matrix(n, "support_vectors", count), append(n.Floats("kernel_params"), 0, 0, 0)
	gamma, offset, degree := params[0], params[1], params[2]
	switch n.Choice("kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID") {
	case "POLY":
		return power(n, n.Add(n.Mul(products(n, supports), gamma), offset), degree)
	case "SIGMOID":
		return n.Apply("tanh", n.Add(n.Mul(products(n, supports), gamma), offset))
	case "RBF":
		// The distance is not expanded into a matrix product, which would cancel far from the origin.
		apart := n.Sub(n.Unsqueeze(samplesFor(n, supports), 2), n.Transpose(supports, 1, 0))
		return n.Exp(n.Mul(n.Squeeze(n.Sum(n.Square(apart), 1), 1), -gamma))
	}
	return products(n, supports)
}

// power multiplies out the degrees that are used in practice.
func power(n *Node, x *Value, degree float64) *Value {
	if degree < 1 || degree > 4 || degree != math.Trunc(degree) {
		return n.Apply("pow", x, degree)
	}
	product := x
	for range int(degree) - 1 {
		product = n.Mul(product, x)
	}
	return product
}

// primal returns the scores of a machine that has no support vectors, but a row of weights for each.
func primal(n *Node, rows int) *Value {
	return n.Add(products(n, matrix(n, "coefficients", rows)), n.ConstFloats(n.Const(oneOf(n, "rho")))[0])
}

func svmRegressor(n *Node) {
	var score *Value
	if count := n.Int("n_supports", 0); count > 0 {
		score = n.Add(n.Sum(n.Mul(kernels(n, count), parameters(n, "coefficients", count)), 1), parameters(n, "rho", 1))
	} else {
		score = primal(n, 1)
	}
	if n.Flag("one_class", false) {
		score = n.Where(n.Less(0, score), n.Of(score.Elem, 1), -1)
	}
	n.Return(regress(n, transformOf(n), score))
}

func svmClassifier(n *Node) {
	labels, counts := labelsOf(n), n.Ints("vectors_per_class")
	classes := labels.Len()
	if !slices.ContainsFunc(counts, func(count int) bool { return count != 0 }) {
		scores := primal(n, classes)
		classify(n, labels, best(n, scores), scores)
		return
	}
	if len(counts) != classes || classes < 2 {
		graph.Failf("it has %d labels and support vectors for %d classes, but needs two or more of both", classes, len(counts))
	}
	pairs := int(min(int64(classes)*int64(classes-1)/2, math.MaxInt32))
	rho := parameters(n, "rho", pairs)
	duels := newDuels(classes)
	margins := n.Add(duels.margins(n, counts), rho)
	scores := margins
	if len(n.Floats("prob_a")) > 0 { // Platt's scaling, kept from 0 and 1 as in LIBSVM
		odds := n.Add(n.Mul(margins, parameters(n, "prob_a", pairs)), parameters(n, "prob_b", pairs))
		shares := n.Clip(n.Apply("sigmoid", n.Neg(odds)), 1e-7, 1-1e-7)
		scores = n.Call("CouplePairs", graph.Tensor(dtype.Float32, margins.Shape[0], dim.Const(classes)), shares)
	} else if classes == 2 {
		scores = bothClasses(n, margins, false)
	}
	classify(n, labels, best(n, duels.wins(n, margins)), scores)
}

// duels numbers the pairs of classes in two ways: as pairs i < j in order, and as seats, of which
// each class has one for each other class.
type duels struct {
	classes       int
	first, second []int64 // for each pair, the seats of its two classes
	pair          []int64 // for each seat
	isFirst       []bool
}

func newDuels(classes int) duels {
	d := duels{classes: classes, pair: make([]int64, classes*(classes-1)), isFirst: make([]bool, classes*(classes-1))}
	for i := range classes {
		for j := i + 1; j < classes; j++ {
			first, second, pair := i*(classes-1)+j-1, j*(classes-1)+i, int64(len(d.first))
			d.first, d.second = append(d.first, int64(first)), append(d.second, int64(second))
			d.pair[first], d.pair[second], d.isFirst[first] = pair, pair, true
		}
	}
	return d
}

// margins scores each pair with the support vectors of its two classes. The coefficients of a
// vector are a column, with a row for each seat of its class.
func (d duels) margins(n *Node, counts []int) *Value {
	coefficients := n.Transpose(matrix(n, "coefficients", d.classes-1), 1, 0)
	all, sizes := kernels(n, n.Static(coefficients.Shape[0])), dim.Consts(counts...)
	if slices.Min(counts) < 0 || slices.Max(counts) > n.Static(coefficients.Shape[0]) {
		graph.Failf("it has coefficients for %v support vectors, but vectors_per_class is %v", coefficients.Shape[0], counts)
	}
	weights, seats := n.Split(coefficients, 0, sizes...), n.Split(all, 1, sizes...)
	if d.classes == 2 {
		return n.Sum(n.Mul(all, n.Squeeze(coefficients, 1)), 1)
	}
	for class := range seats {
		seats[class] = n.MatMul(seats[class], weights[class])
	}
	joined := n.Concat(1, seats...)
	return n.Add(n.Take(joined, 1, importer.List(n, d.first)), n.Take(joined, 1, importer.List(n, d.second)))
}

// wins counts the pairs that each class wins. A positive margin is for the first of the two.
func (d duels) wins(n *Node, margins *Value) *Value {
	shape := dim.Consts(d.classes, d.classes-1)
	seated := n.Take(margins, 1, n.Reshape(importer.List(n, d.pair), shape...))
	won := n.Equal(n.Less(0, seated), n.Reshape(importer.List(n, d.isFirst), shape...))
	return n.Squeeze(n.Sum(n.Cast(won, dtype.Int32), 2), 2)
}
