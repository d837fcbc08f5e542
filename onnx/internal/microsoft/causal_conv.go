package microsoft

import (
	"cmp"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"CausalConvWithState":       {1: causalConv},
		"VarlenCausalConvWithState": {1: packedCausalConv},
	})
}

// causalConv is the standard op with more layouts for its input and its state.
func causalConv(n *Node) {
	given, w, dilation := n.In(0), n.In(1), n.Int("dilation", 1)
	if n.Int("ndim", 1) != 1 || w.Rank() != 3 || given.Rank() < 3 {
		graph.Failf("it convolves along one axis only, but has an ndim of %d, and got %v and %v", n.Int("ndim", 1), given.Dense(), w.Dense())
	}
	isLast, x := n.Flag("channels_last", false), given
	if isLast {
		x = n.Reshape(x, x.Shape[0], x.Shape[1], dim.Product(x.Shape[2:]...))
		if offset, count := n.Int("input_channel_offset", 0), n.Int("input_channels", 0); offset != 0 || count != 0 {
			x = n.Slice(x, 2, dim.Const(offset), cmp.Or(dim.Const(count), x.Shape[2].Plus(-offset)))
			given = x
		}
		x = n.MoveAxis(x, 2, 1)
	}
	batch, channels, steps := x.Shape[0], x.Shape[1], x.Shape[2]
	reach := n.Size(w.Shape[2].Plus(-1).Times(dilation))
	held := cmp.Or(dim.Const(n.Int("state_length", 0)), reach)
	n.Require(graph.Exceeds(reach, held), "a state of {} positions is shorter than the {} that its kernel reaches", held, reach)

	// State is [batch, channels, positions] until it is given back.
	stateOrder, stateShape := []int{0, 1, 2}, []dim.Expr{batch, channels, held}
	if layout := n.Int("state_channels_last", -1); layout == 1 || layout < 0 && isLast {
		if stateOrder, stateShape = []int{0, 2, 1}, []dim.Expr{batch, held, channels}; isLast {
			stateShape = graph.With(given.Shape, 1, held)
		}
	}
	state := n.Full(x.Elem, 0, batch, channels, held)
	if past := latestState(n, n.Opt(3)); past != nil {
		state = n.Transpose(n.Reshape(n.Conform(past, "past_state", stateShape...), graph.Permute(state.Shape, stateOrder)...), stateOrder...)
	}
	attrs := importer.Attrs{"dilation": dilation, "activation": n.Text("activation", "none")}
	y := n.Emit("CausalConvWithState", attrs, x, w, n.Opt(2), n.Slice(state, 2, held.Sub(reach), reach))
	if isLast {
		y = n.Reshape(n.MoveAxis(y, 1, 2), given.Shape...)
	}
	joined := n.Concat(2, state, x)
	present := stateWindow(n, steps, func(count dim.Expr) *Value {
		return n.Reshape(n.Transpose(n.Slice(joined, 2, count, held), stateOrder...), stateShape...)
	})
	n.Return(y, present, n.Extend(n.MoveAxis(x, 1, 2), 1, dim.Const(n.Int("state_update_capacity", 0))))
}

// latestState picks the last of the states that an op with a state_window takes. past may be nil.
func latestState(n *Node, past *Value) *Value {
	if window := n.Int("state_window", 0); window > 0 && past != nil {
		return n.Squeeze(n.Slice(past, importer.Axis(0, past.Rank()), dim.Const(window-1), dim.One), 0)
	}
	return past
}

// stateWindow returns the state after all steps or, for an op with a state_window, a stack of those
// after each of the last few, from which a speculative decoder can resume. Missing ones are zeros.
func stateWindow(n *Node, steps dim.Expr, after func(count dim.Expr) *Value) *Value {
	const longest = 8 // that the ops' definitions allow
	window := n.Int("state_window", 0)
	if window == 0 {
		return after(steps)
	} else if window < 0 || window > longest {
		graph.Failf("its state_window is %d, but must be from 0 to %d", window, longest)
	}
	var states []*Value
	for back := window - 1; back >= 0; back-- {
		state := after(dim.Max(steps.Plus(-back), dim.Expr{}))
		if back > 0 {
			state = n.Where(n.Less(back, steps), state, 0)
		}
		states = append(states, n.Unsqueeze(state, 0))
	}
	return n.Concat(0, states...)
}

func packedCausalConv(n *Node) {
	x, w, dilation := n.In(0), n.In(1), n.Int("dilation", 1)
	if n.Opt(6) != nil || n.Opt(7) != nil {
		graph.Failf("its inputs kernel_delta and previous_mask are not supported")
	}
	if x.Rank() != 2 || w.Rank() != 3 || dilation < 1 {
		graph.Failf("it cannot convolve %v with %v at a dilation of %d", x.Dense(), w.Dense(), dilation)
	}
	p, channels, taps := packedBy(n, n.In(2), x.Shape[0]), x.Shape[1], w.Shape[2]
	history := n.MoveAxis(n.Conform(n.In(4), "initial_state", p.batch, channels, n.Size(taps.Plus(-1).Times(dilation))), 1, 2)
	windows := p.behind(history, x, n.Mul(n.Sub(taps.Plus(-1), n.Iota(taps)), dilation))
	w = n.Transpose(n.Squeeze(n.Conform(w, "the weight", channels, dim.One, taps), 1), 1, 0)
	y := n.Biased(n.Squeeze(n.Sum(n.Mul(windows, w), 1), 1), n.Opt(3))
	if n.Choice("activation", "none", "silu", "swish") != "none" {
		y = silu(n, y)
	}
	isCaptured := p.captured(n.Opt(5))
	rows := n.Where(isCaptured, n.Add(n.Unsqueeze(p.starts, 1), n.Index(isCaptured.Shape, 1)), p.tokens)
	n.Return(y, n.MoveAxis(p.historyAfter(history, x, p.lengths), 2, 1), n.Take(n.Extend(x, 0, p.tokens.Plus(1)), 0, rows))
}
