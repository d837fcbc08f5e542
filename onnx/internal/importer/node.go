package importer

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Node is an ONNX node, and all that an op needs to turn it into primitives. Its methods panic with
// a graph.Failure, and so does an op that finds something wrong, through graph.Failf.
type Node struct {
	*graph.Builder
	Name  string // of the op
	Opset int    // of its domain

	im      *importer
	attrs   map[string]attribute
	inputs  []*graph.Value // nil where one is left out
	outputs []string
	results []*graph.Value
	onAsk   func(what any) // as Options.Asked, or nil
}

func (n *Node) ask(what any) {
	if n.onAsk != nil {
		n.onAsk(what)
	}
}

// NumInputs counts the inputs, with those that are left out.
func (n *Node) NumInputs() int { return len(n.inputs) }

// NumOutputs counts the outputs, with those that are left out.
func (n *Node) NumOutputs() int { return len(n.outputs) }

// Wants reports whether the node has output i.
func (n *Node) Wants(i int) bool { return i < len(n.outputs) && n.outputs[i] != "" }

// Return gives the node's outputs. There may be more than it wants, and those may be nil.
func (n *Node) Return(results ...*graph.Value) { n.results = results }

// Any returns input i, which may be a container or a tensor of unknown rank, or nil if it is left out.
func (n *Node) Any(i int) *graph.Value {
	if n.ask(i); i >= len(n.inputs) {
		return nil
	}
	return n.inputs[i]
}

// Given is Any for an input that may not be left out.
func (n *Node) Given(i int) *graph.Value {
	if n.Any(i) == nil {
		graph.Failf("it lacks input %d", i)
	}
	return n.inputs[i]
}

// AnyFrom returns Given for input i and all after it.
func (n *Node) AnyFrom(i int) []*graph.Value {
	var values []*graph.Value
	for ; i < len(n.inputs); i++ {
		values = append(values, n.Given(i))
	}
	return values
}

// Opt returns the tensor that is input i, or nil if it is left out.
func (n *Node) Opt(i int) *graph.Value {
	if n.Any(i) == nil {
		return nil
	}
	return n.Ranked(n.inputs[i])
}

// In returns the tensor that is input i.
func (n *Node) In(i int) *graph.Value { return n.Ranked(n.Given(i)) }

// From returns In for input i and all after it.
func (n *Node) From(i int) []*graph.Value { return convert(n.AnyFrom(i), n.Ranked) }

// Operand returns what older opsets gave as an attribute and newer ones as input i, or nil.
func (n *Node) Operand(i int, attribute string) *graph.Value {
	if n.Has(attribute) && n.Any(i) == nil {
		return n.Const(n.Tensor(attribute))
	}
	return n.Opt(i)
}

// Widened makes an op compute in float32 where its inputs are narrower floats, and casts each
// float32 result to the type of the first of them.
func Widened(build Build) Build {
	return func(n *Node) {
		narrow := dtype.Float32
		for i, v := range slices.Backward(n.inputs) {
			if v != nil && v.Kind == value.Tensor && v.Elem.IsFloat() && v.Elem.Compute() != v.Elem {
				narrow, n.inputs[i] = v.Elem, n.Widen(n.Ranked(v))
			}
		}
		build(n)
		for i, v := range n.results {
			if v != nil && v.Elem == dtype.Float32 {
				n.results[i] = n.Cast(v, narrow)
			}
		}
	}
}
