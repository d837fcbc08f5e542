package ops

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"RNN":  {1: importer.Widened(rnn)},
		"GRU":  {1: importer.Widened(gru)},
		"LSTM": {1: importer.Widened(func(n *Node) { LSTM(n, plainWeights(n, 4)) })},
	})
}

// The inputs that the recurrent ops share.
const (
	InputWeights = iota + 1
	RecurrentWeights
	recurrentBias
	sequenceLengths
	initialStates
)

// Weights is how a recurrent op multiplies.
type Weights struct {
	Hidden dim.Expr
	// Product multiplies x by the given columns of one direction of InputWeights or RecurrentWeights.
	Product func(x *Value, input, direction int, start, size dim.Expr) *Value
}

func plainWeights(n *Node, gates int) Weights {
	r := n.In(RecurrentWeights)
	hidden := r.Shape[importer.Axis(2, r.Rank())]
	if n.Has("hidden_size") {
		hidden = dim.Const(n.Int("hidden_size", 0))
	}
	return Weights{hidden, func(x *Value, input, direction int, start, size dim.Expr) *Value {
		w := OfDirection(n, input, direction, hidden.Times(gates), x.Shape[x.Rank()-1])
		return n.MatMul(x, n.Transpose(n.Slice(w, 0, start, size), 1, 0))
	}}
}

// backward tells for each direction of a recurrent op whether it starts from the end.
func backward(n *Node) []bool {
	return map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}}[n.Choice("direction", "forward", "reverse", "bidirectional")]
}

// OfDirection returns one direction's part of an input, which must have the given shape, or nil.
func OfDirection(n *Node, input, direction int, shape ...dim.Expr) *Value {
	if n.Opt(input) == nil {
		return nil
	}
	return ofDirection(n, n.In(input), input, direction, shape...)
}

func ofDirection(n *Node, x *Value, input, direction int, shape ...dim.Expr) *Value {
	x = n.Conform(x, fmt.Sprintf("input %d", input), slices.Concat(dim.Consts(len(backward(n))), shape)...)
	return n.Reshape(n.Slice(x, 0, dim.Const(direction), dim.One), shape...)
}

// A cell builds one direction. It returns the bias that can join the product of the inputs, or nil,
// and a step from one row of that product and the states to the next states, the hidden one first.
type cell func(direction int) (bias *Value, step func(projected *Value, states []*Value) []*Value)

// recur runs a cell over time in each direction. What does not depend on the states is one matrix
// product before the loop.
func recur(n *Node, w Weights, gates, numStates int, build cell) {
	timeFirst := func(x *Value) *Value { // and back again
		if n.Flag("layout", false) {
			return n.MoveAxis(x, 0, 1)
		}
		return x
	}
	if n.In(0).Rank() != 3 {
		graph.Failf("its input is %v, but must have rank 3", n.In(0).Type)
	}
	x, lengths := timeFirst(n.In(0)), n.Opt(sequenceLengths)
	steps, batch := x.Shape[0], x.Shape[1]
	if lengths != nil {
		lengths = n.Unsqueeze(n.Conform(lengths, "sequence_lens", batch), 1)
		requireLengths(n, lengths, steps)
	}
	// As one matrix, since a batch is often a single row.
	x, width := n.Reshape(x, steps.Mul(batch), x.Shape[2]), w.Hidden.Times(gates)
	results := make([][]*Value, 1+numStates)
	for direction, fromEnd := range backward(n) {
		inOrder := func(x *Value) *Value {
			if fromEnd {
				return n.Flip(x, 0)
			}
			return x
		}
		bias, step := build(direction)
		projected := n.Reshape(n.Biased(w.Product(x, InputWeights, direction, dim.Expr{}, width), bias), steps, batch, width)
		initial := make([]*Value, numStates)
		for i := range initial {
			if initial[i] = n.Opt(initialStates + i); initial[i] == nil {
				initial[i] = n.Full(x.Elem, 0, batch, w.Hidden)
			} else {
				initial[i] = ofDirection(n, timeFirst(initial[i]), initialStates+i, direction, batch, w.Hidden)
			}
		}
		final, stacks := n.For(steps, initial, func(t *Value, states []*Value) (*Value, []*Value, []*Value) {
			next := step(n.Take(inOrder(projected), 0, t), states)
			y := next[0]
			if lengths != nil { // past its end, a sequence keeps its states and gives zeros
				live := n.Less(n.Take(inOrder(n.Iota(steps)), 0, t), n.Cast(lengths, t.Elem))
				y = n.Where(live, y, 0)
				for i := range next {
					next[i] = n.Where(live, next[i], states[i])
				}
			}
			if !n.Wants(0) {
				return nil, next, nil
			}
			return nil, next, []*Value{y}
		})
		for _, y := range stacks {
			results[0] = append(results[0], n.Unsqueeze(inOrder(y), 2))
		}
		for i, state := range final {
			if lengths != nil { // ONNX leaves the end of an empty sequence open; this is ONNX Runtime's
				state = n.Where(n.Less(0, lengths), state, 0)
			}
			results[1+i] = append(results[1+i], n.Unsqueeze(state, 0))
		}
	}
	out := make([]*Value, len(results))
	for i, states := range results[1:] {
		out[1+i] = timeFirst(n.Concat(0, states...))
	}
	if n.Wants(0) {
		// The directions are joined next to the hidden axis, since that is where exporters move them.
		if out[0] = n.Concat(2, results[0]...); n.Flag("layout", false) {
			out[0] = timeFirst(out[0])
		} else {
			out[0] = n.MoveAxis(out[0], 2, 1)
		}
	}
	n.Return(out...)
}

// biases returns one direction's bias of the inputs and that of the state, or nils.
func biases(n *Node, direction int, width dim.Expr) (input, state *Value) {
	both := OfDirection(n, recurrentBias, direction, width.Times(2))
	if both == nil {
		return nil, nil
	}
	return n.Slice(both, 0, dim.Expr{}, width), n.Slice(both, 0, width, width)
}

func summedBiases(n *Node, direction int, width dim.Expr) *Value {
	input, state := biases(n, direction, width)
	return n.Biased(input, state)
}

// chunks cuts the last axis of x into count equal pieces.
func chunks(n *Node, x *Value, count int) []*Value {
	last := x.Rank() - 1
	return n.Split(x, last, slices.Repeat([]dim.Expr{x.Shape[last].Div(dim.Const(count))}, count)...)
}

func rnn(n *Node) {
	w, f := plainWeights(n, 1), gateFunctions(n, "Tanh")
	recur(n, w, 1, 1, func(d int) (*Value, func(*Value, []*Value) []*Value) {
		return summedBiases(n, d, w.Hidden), func(x *Value, states []*Value) []*Value {
			return []*Value{f[d][0](clipped(n, n.Add(w.Product(states[0], RecurrentWeights, d, dim.Expr{}, w.Hidden), x)))}
		}
	})
}

func gru(n *Node) {
	w, functions := plainWeights(n, 3), gateFunctions(n, "Sigmoid", "Tanh")
	two, three := w.Hidden.Times(2), w.Hidden.Times(3)
	resetLast := n.Flag("linear_before_reset", false)
	recur(n, w, 3, 1, func(d int) (*Value, func(*Value, []*Value) []*Value) {
		f, g := functions[d][0], functions[d][1]
		bias, stateBias := biases(n, d, three)
		width := three
		if !resetLast { // the candidate's product must wait for the reset gate
			bias, stateBias, width = n.Biased(bias, stateBias), nil, two
		}
		return bias, func(projected *Value, states []*Value) []*Value {
			h := states[0]
			part := func(x *Value, i int) *Value { return n.Slice(x, 1, w.Hidden.Times(i), w.Hidden) }
			recurrent := n.Biased(w.Product(h, RecurrentWeights, d, dim.Expr{}, width), stateBias)
			var update, recalled *Value
			if resetLast {
				gate := func(i int) *Value { return f(clipped(n, n.Add(part(projected, i), part(recurrent, i)))) }
				update, recalled = gate(0), n.Mul(gate(1), part(recurrent, 2))
			} else {
				// Both gates, and the state that is reset, are then one epilogue of the first product.
				gates := f(clipped(n, n.Add(n.Slice(projected, 1, dim.Expr{}, two), recurrent)))
				gates = n.Mul(gates, n.PadAxis(h, 1, 1, w.Hidden, dim.Expr{}))
				update, recalled = part(gates, 0), w.Product(part(gates, 1), RecurrentWeights, d, two, w.Hidden)
			}
			candidate := g(clipped(n, n.Add(part(projected, 2), recalled)))
			return []*Value{n.Add(n.Mul(n.Sub(1, update), candidate), n.Mul(update, h))}
		}
	})
}

// LSTM builds that op, with weights in any form.
func LSTM(n *Node, w Weights) {
	const input, output, forget, candidate, peepholes = 0, 1, 2, 3, 7
	functions, width := gateFunctions(n, "Sigmoid", "Tanh", "Tanh"), w.Hidden.Times(4)
	recur(n, w, 4, 2, func(d int) (*Value, func(*Value, []*Value) []*Value) {
		f, g, h := functions[d][0], functions[d][1], functions[d][2]
		return summedBiases(n, d, width), func(x *Value, states []*Value) []*Value {
			sums := chunks(n, n.Add(w.Product(states[0], RecurrentWeights, d, dim.Expr{}, width), x), 4)
			gate := func(i int, c *Value) *Value {
				if p := OfDirection(n, peepholes, d, w.Hidden.Times(3)); p != nil {
					return f(clipped(n, n.Add(sums[i], n.Mul(chunks(n, p, 3)[i], c))))
				}
				return f(clipped(n, sums[i]))
			}
			admitted, kept := gate(input, states[1]), gate(forget, states[1])
			if n.Flag("input_forget", false) {
				kept = n.Sub(1, admitted)
			}
			c := n.Add(n.Mul(kept, states[1]), n.Mul(admitted, g(clipped(n, sums[candidate]))))
			return []*Value{n.Mul(gate(output, c), h(c)), c}
		}
	})
}
