package ops

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"Einsum": {12: importer.Widened(einsum)}}) }

// A label names an axis in an equation: a letter, or -1, -2, ... for those of an ellipsis, from its end.
type label = rune

// labelled is a tensor with a label for each axis.
type labelled struct {
	*Value
	labels []label
}

func (x labelled) has(l label) bool { return slices.Contains(x.labels, l) }

func (x labelled) axes(labels []label) []int {
	axes := make([]int, len(labels))
	for i, l := range labels {
		axes[i] = slices.Index(x.labels, l)
	}
	return axes
}

// einsum contracts its operands from left to right, and sums over each label as soon as it can.
func einsum(n *Node) {
	operands, output := parseEquation(n)
	last := map[label]int{} // the last operand that has each label; the output counts as one more
	for i, x := range append(slices.Clone(operands), labelled{labels: output}) {
		for _, l := range x.labels {
			last[l] = i
		}
	}
	var y labelled
	for i, x := range operands {
		isNeeded := func(l label) bool { return last[l] > i }
		x = diagonal(n, x)
		alone, others := partition(x.labels, func(l label) bool { return !isNeeded(l) && !y.has(l) })
		x = labelled{n.Squeeze(n.Sum(x.Value, x.axes(alone)...), x.axes(alone)...), others}
		if i > 0 {
			x = contract(n, labelled{n.Shorten(y.Value), y.labels}, x, isNeeded)
		}
		y = x
	}
	n.Return(n.Transpose(y.Value, y.axes(output)...))
}

func partition(labels []label, test func(label) bool) (yes, no []label) {
	return slices.DeleteFunc(slices.Clone(labels), func(l label) bool { return !test(l) }), slices.DeleteFunc(slices.Clone(labels), test)
}

// diagonal leaves each label of x on one axis.
func diagonal(n *Node, x labelled) labelled {
	for axis := len(x.labels) - 1; axis > 0; axis-- {
		if first := slices.Index(x.labels, x.labels[axis]); first < axis {
			n.Require(x.Shape[first].Sub(x.Shape[axis]), "it takes the diagonal of axes of the sizes {} and {}", x.Shape[first], x.Shape[axis])
			shape := graph.With(x.Shape, axis, dim.One)
			x.Value = n.Squeeze(n.TakeAlong(x.Value, axis, n.Broadcast(n.Index(shape, first), shape...)), axis)
			x.labels = slices.Delete(slices.Clone(x.labels), axis, axis+1)
		}
	}
	return x
}

// contract multiplies a by b, and sums over the labels that they share and that are not needed.
func contract(n *Node, a, b labelled, isNeeded func(label) bool) labelled {
	shared, rows := partition(a.labels, b.has)
	_, columns := partition(b.labels, a.has)
	batch, summed := partition(shared, isNeeded)
	sizes := func(x labelled, labels []label) []dim.Expr { return graph.Permute(x.Shape, x.axes(labels)) }
	rowSizes, columnSizes, depth := sizes(a, rows), sizes(b, columns), graph.Joint(sizes(a, summed), sizes(b, summed))
	matrices := func(x labelled, down, across []label, height, width []dim.Expr) *Value {
		m := n.Transpose(x.Value, x.axes(slices.Concat(batch, down, across))...)
		m = n.Broadcast(m, slices.Concat(sizes(x, batch), height, width)...)
		return n.Reshape(m, append(sizes(x, batch), dim.Product(height...), dim.Product(width...))...)
	}
	left, right := matrices(a, rows, summed, rowSizes, depth), matrices(b, summed, columns, depth, columnSizes)
	var y *Value
	if len(summed) == 0 {
		y = n.Mul(left, right)
	} else {
		y = n.MatMul(left, right)
	}
	return labelled{n.Reshape(y, slices.Concat(y.Shape[:len(batch)], rowSizes, columnSizes)...), slices.Concat(batch, rows, columns)}
}

var equationTerm = regexp.MustCompile(`^([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)$`)

// parseEquation labels the inputs, and returns the labels of the output.
func parseEquation(n *Node) (operands []labelled, output []label) {
	n.Expect("equation")
	equation := n.Text("equation", "")
	parse := func(term string, dots int) []label {
		parts := equationTerm.FindStringSubmatch(term)
		if parts == nil {
			graph.Failf("%q in the equation %q is not letters with at most one ellipsis", term, equation)
		}
		labels := []label(parts[1])
		for i := dots; i > 0 && parts[2] != ""; i-- {
			labels = append(labels, label(-i))
		}
		return append(labels, []label(parts[3])...)
	}
	left, right, isExplicit := strings.Cut(strings.ReplaceAll(equation, " ", ""), "->")
	terms, counts, dots := strings.Split(left, ","), map[label]int{}, 0
	if len(terms) != n.NumInputs() {
		graph.Failf("the equation %q has %d operands, but there are %d inputs", equation, len(terms), n.NumInputs())
	}
	for i, x := range n.From(0) {
		unnamed := x.Rank() - len(parse(terms[i], 0))
		labels := parse(terms[i], unnamed)
		if len(labels) != x.Rank() {
			graph.Failf("%q in the equation %q does not fit %v", terms[i], equation, x.Dense())
		}
		for _, l := range labels {
			counts[l]++
		}
		operands, dots = append(operands, labelled{x, labels}), max(dots, unnamed)
	}
	if !isExplicit {
		return operands, slices.DeleteFunc(slices.Sorted(maps.Keys(counts)), func(l label) bool { return l > 0 && counts[l] > 1 })
	}
	output = parse(right, dots)
	for i, l := range output {
		if counts[l] == 0 || slices.Contains(output[:i], l) {
			graph.Failf("the output of the equation %q repeats %q, or no operand has it", equation, l)
		}
	}
	return operands, output
}
