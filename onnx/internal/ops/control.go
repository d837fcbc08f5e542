package ops

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"If":   {1: ifElse},
		"Loop": {1: loop},
		"Scan": {8: scanBatches, 9: scan},
	})
}

func ifElse(n *Node) {
	branch := func(name string) func() []*Value {
		g := n.Subgraph(name)
		return func() []*Value { return g.Inline() }
	}
	n.Return(n.If(n.Given(0), branch("then_branch"), branch("else_branch"))...)
}

func loop(n *Node) {
	body, initial := n.Subgraph("body"), n.AnyFrom(2)
	if len(body.Inputs) < 2 || len(body.Outputs) < 1+len(initial) {
		graph.Failf("its body has too few inputs or outputs for %d carried values", len(initial))
	}
	limit, condition := n.Of(dtype.Int64, int64(math.MaxInt64)), n.Of(dtype.Bool, true)
	if v := n.Any(0); v != nil {
		limit = n.Single(v)
	}
	if v := n.Any(1); v != nil {
		condition = n.Single(v)
	}
	asDeclared := func(i int, scalar *Value) *Value {
		if t := body.Inputs[i].Type; t != nil && len(t.Dims) == 1 {
			return n.Unsqueeze(scalar, 0)
		}
		return scalar
	}
	// A carried value may start as an optional, and be what that holds from then on.
	wrapped := make([]bool, len(initial))
	final, stacks := n.Loop(limit, condition, initial, func(count *Value, carried []*Value) (*Value, []*Value, []*Value) {
		out := body.Inline(append([]*Value{asDeclared(0, count), asDeclared(1, n.Of(dtype.Bool, true))}, carried...)...)
		next := out[1 : 1+len(carried)]
		for i, v := range next {
			if wrapped[i] = carried[i].Kind == value.Optional && v.Kind != value.Optional; wrapped[i] {
				next[i] = n.Call("Wrap", graph.Container(value.Optional, v.Type), v)
			}
		}
		return out[0], next, out[1+len(carried):]
	})
	for i, v := range final {
		if wrapped[i] {
			final[i] = n.Call("Unwrap", *v.Item, v)
		}
	}
	n.Return(append(final, stacks...)...)
}

// scanOperands divides inputs into the initial states and the tensors to scan.
func scanOperands(n *Node, inputs []*Value) (states, scanned []*Value) {
	count := n.Int("num_scan_inputs", 0)
	if count < 1 || count > len(inputs) {
		graph.Failf("it cannot scan %d of its %d inputs", count, len(inputs))
	}
	return inputs[:len(inputs)-count], inputs[len(inputs)-count:]
}

// scanFirstAxis runs the body on each slice of the scanned tensors, from the end where backward is 1.
func scanFirstAxis(n *Node, states, scanned []*Value, backward []int) (final, stacks []*Value) {
	body, length := n.Subgraph("body"), scanned[0].Shape[0]
	for _, x := range scanned {
		n.Require(x.Shape[0].Sub(length), "it scans inputs of the lengths {} and {}", length, x.Shape[0])
	}
	return n.For(length, states, func(count *Value, carried []*Value) (*Value, []*Value, []*Value) {
		in := slices.Clone(carried)
		for i, x := range scanned {
			at := count
			if backward[i] != 0 {
				at = n.Sub(-1, count)
			}
			in = append(in, n.Take(x, 0, at))
		}
		out := body.Inline(in...)
		return nil, out[:len(carried)], out[len(carried):]
	})
}

func scan(n *Node) {
	states, scanned := scanOperands(n, n.From(0))
	for i, axis := range n.IntsOf("scan_input_axes", len(scanned), 0) {
		scanned[i] = n.MoveAxis(scanned[i], axis, 0)
	}
	final, stacks := scanFirstAxis(n, states, scanned, n.IntsOf("scan_input_directions", len(scanned), 0))
	backward := n.IntsOf("scan_output_directions", len(stacks), 0)
	for i, axis := range n.IntsOf("scan_output_axes", len(stacks), 0) {
		if backward[i] != 0 {
			stacks[i] = n.Flip(stacks[i], 0)
		}
		stacks[i] = n.MoveAxis(stacks[i], 0, axis)
	}
	n.Return(append(final, stacks...)...)
}

// scanBatches is the form of opset 8, in which every value has a batch axis and each batch a length.
func scanBatches(n *Node) {
	inputs, lengths := n.From(1), n.Opt(0)
	_, results := n.For(n.In(1).Shape[0], nil, func(batch *Value, _ []*Value) (*Value, []*Value, []*Value) {
		var picked []*Value
		for _, x := range inputs {
			picked = append(picked, n.Take(x, 0, batch))
		}
		states, scanned := scanOperands(n, picked)
		longest := scanned[0].Shape[0]
		if lengths != nil {
			length := n.Size(n.OneSize(n.Take(lengths, 0, batch)))
			for i, x := range scanned {
				scanned[i] = n.Slice(x, 0, dim.Expr{}, length)
			}
		}
		final, stacks := scanFirstAxis(n, states, scanned, n.IntsOf("directions", len(scanned), 0))
		for _, stack := range stacks {
			final = append(final, n.Extend(stack, 0, longest))
		}
		return nil, nil, final
	})
	n.Return(results...)
}
