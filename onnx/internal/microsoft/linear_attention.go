package microsoft

import (
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

func init() {
	register(importer.Ops{
		"LinearAttention":     {1: linearAttention},
		"GatedDeltaNet":       {1: gatedDeltaNet},
		"LinearAttentionGate": {1: linearAttentionGate},
	})
}

// recurrence is the operands of the standard LinearAttention, with their heads apart.
type recurrence struct {
	q, k, v     *Value // [batch, steps, heads, size]; q and k may have fewer heads than v
	decay, beta *Value // [batch, steps, ...], or nil
	state       *Value // [batch, heads, key size, value size], or nil
}

// run returns the output, [batch, steps, heads*size], the last state and, if asked, that after each step.
func (r recurrence) run(n *Node, withStates bool) []*Value {
	heads := r.v.Shape[2]
	qHeads, outputs := dim.Max(r.q.Shape[2], heads), 2
	merged := func(x *Value) *Value {
		if x == nil {
			return nil
		}
		return n.Reshape(x, x.Shape[0], x.Shape[1], dim.Product(x.Shape[2:]...))
	}
	if withStates {
		outputs++
	}
	attrs := importer.Attrs{
		"q_num_heads": n.Static(qHeads), "kv_num_heads": n.Static(heads),
		"update_rule": n.Text("update_rule", "gated_delta"), "scale": n.Float("scale", 0),
	}
	return n.EmitAll("LinearAttention", outputs, attrs,
		merged(sharedHeads(n, r.q, qHeads)), merged(sharedHeads(n, r.k, heads)), merged(r.v), r.state, merged(r.decay), merged(r.beta))
}

// sharedHeads repeats each head of x, [batch, steps, heads, size], until there are so many.
func sharedHeads(n *Node, x *Value, heads dim.Expr) *Value {
	n.Require(heads.Mod(x.Shape[2]), "{} heads cannot share {} evenly", heads, x.Shape[2])
	return ops.Stretch(n, x, 2, n.Static(heads.Div(x.Shape[2])), heads)
}

// linearAttention differs from the standard op in that queries and keys may have fewer heads than values.
func linearAttention(n *Node) {
	cut := func(x *Value, heads dim.Expr) *Value { return n.MoveAxis(ops.SplitHeads(n, x, heads), 1, 2) }
	r := recurrence{decay: n.Opt(4), beta: n.Opt(5), state: latestState(n, n.Opt(3))}
	r.q, r.v = cut(n.In(0), ops.Heads(n, "q_num_heads")), cut(n.In(2), ops.Heads(n, "kv_num_heads"))
	r.k = cut(n.In(1), n.In(1).Shape[importer.Axis(2, n.In(1).Rank())].Div(r.q.Shape[3]))
	steps, out := r.q.Shape[1], r.run(n, n.Int("state_window", 0) > 1)
	n.Return(out[0], stateWindow(n, steps, func(count dim.Expr) *Value {
		if count == steps {
			return out[1]
		}
		return n.Squeeze(n.Slice(n.PadAxis(out[2], 1, 0, dim.One, dim.Expr{}), 1, count, dim.One), 1)
	}))
}

// The inputs of GatedDeltaNet.
const (
	deltaQuery = iota
	deltaKey
	deltaValue
	deltaOffsets
	deltaDecay
	deltaBeta
	deltaState
	deltaLogRate
	deltaGateBias
	deltaCaptureCount
	deltaCaptureActive
)

// gatedDeltaNet is LinearAttention with its gates and norms built in, on sequences that may be packed.
func gatedDeltaNet(n *Node) {
	tokens, leading := deltaOperands(n)
	heads, keySize, valueSize := tokens.v.Shape[1], tokens.k.Shape[2], tokens.v.Shape[2]
	var p packedBatch
	switch offsets := n.Opt(deltaOffsets); {
	case offsets != nil:
		p = packedBy(n, offsets, tokens.q.Shape[0])
	case len(leading) == 2:
		p.batch = leading[0]
	default:
		p.batch = n.In(deltaState).Shape[0]
		leading = []dim.Expr{p.batch, leading[0].Div(dim.Max(p.batch, dim.One))}
	}
	state := n.Full(dtype.Float32, 0, p.batch, heads, valueSize, keySize)
	if given := n.Opt(deltaState); given != nil {
		state = n.Conform(given, "initial_state", state.Shape...)
	}
	state = n.MoveAxis(state, 2, 3)

	// run takes the sequences that one slice of the batch picks, given a view of their tokens.
	run := func(pick, view func(x *Value) *Value) []*Value {
		r := tokens.each(view)
		r.state = pick(state)
		out := r.run(n, false)
		return append(out, deltaUpdates(n, r, pick))
	}
	var out []*Value
	if p.starts == nil {
		out = run(func(x *Value) *Value { return x }, func(x *Value) *Value { return n.Reshape(x, slices.Concat(leading, x.Shape[1:])...) })
	} else {
		out = concatEach(n, p.batch, n.Full(dtype.Float32, 0, dim.Expr{}, heads.Mul(valueSize)), func(i *Value) (*Value, []*Value) {
			start, length := n.Size(n.OneSize(n.Take(p.starts, 0, i))), n.Size(n.OneSize(n.Take(p.lengths, 0, i)))
			one := run(func(x *Value) *Value { return n.Take(x, 0, n.Unsqueeze(i, 0)) },
				func(x *Value) *Value { return n.Unsqueeze(n.Slice(x, 0, start, length), 0) })
			return n.Squeeze(one[0], 0), []*Value{n.Squeeze(one[1], 0), n.Squeeze(one[2], 0)}
		})
		out[0] = n.Conform(out[0], "the output", p.tokens, heads.Mul(valueSize))
	}
	shape := append(slices.Clone(tokenAxes(n)), heads, valueSize)
	n.Return(n.Cast(n.Reshape(out[0], shape...), n.In(deltaQuery).Elem), n.MoveAxis(out[1], 3, 2), out[2])
}

// each applies f to the operands that have a row for each token.
func (r recurrence) each(f func(x *Value) *Value) recurrence {
	for _, x := range []**Value{&r.q, &r.k, &r.v, &r.decay, &r.beta} {
		if *x != nil {
			*x = f(*x)
		}
	}
	return r
}

// tokenAxes returns the dims over which GatedDeltaNet's tokens lie: one, or a batch and a length.
func tokenAxes(n *Node) []dim.Expr {
	q, features := n.In(deltaQuery), 2
	if n.Opt(deltaKey) == nil {
		features = 1
	}
	if rank := q.Rank() - features; rank != 1 && rank != 2 {
		graph.Failf("its query is %v, but must have one or two axes of tokens before its heads", q.Dense())
	}
	return q.Shape[:q.Rank()-features]
}

// deltaOperands returns the operands of GatedDeltaNet in float32, with one axis of tokens and with
// their norms and activations applied.
func deltaOperands(n *Node) (r recurrence, leading []dim.Expr) {
	leading = tokenAxes(n)
	tokens, rule := dim.Product(leading...), n.Text("update_rule", "gated_delta")
	r = recurrence{q: n.In(deltaQuery), k: n.Opt(deltaKey), v: n.Opt(deltaValue)}
	if strings.Contains(rule, "gated") {
		r.decay = n.In(deltaDecay)
	}
	if strings.Contains(rule, "delta") {
		r.beta = n.In(deltaBeta)
	}
	r = r.each(func(x *Value) *Value {
		return n.Widen(n.Reshape(x, append([]dim.Expr{tokens}, x.Shape[len(leading):]...)...))
	})
	if r.k == nil { // the three are packed, and the state tells their sizes
		state := n.In(deltaState).Shape
		heads, valueSize, keySize := state[1], state[2], state[3]
		keyHeads := r.q.Shape[1].Sub(heads.Mul(valueSize)).Div(keySize.Times(2))
		qkv := n.Split(r.q, 1, keyHeads.Mul(keySize), keyHeads.Mul(keySize), heads.Mul(valueSize))
		r.q, r.k, r.v = n.Reshape(qkv[0], tokens, keyHeads, keySize), n.Reshape(qkv[1], tokens, keyHeads, keySize), n.Reshape(qkv[2], tokens, heads, valueSize)
	}
	if n.Flag("qk_l2_norm", false) {
		unit := func(x *Value) *Value { return n.Div(x, n.Sqrt(n.Add(n.Sum(n.Square(x), 2), 1e-12))) }
		r.q, r.k = unit(r.q), unit(r.k)
	}
	if n.Choice("beta_activation", "none", "sigmoid") == "sigmoid" && r.beta != nil {
		r.beta = n.Apply("sigmoid", r.beta)
	}
	if r.decay != nil && r.decay.Rank() == 2 {
		r.decay = n.Unsqueeze(r.decay, 2)
	}
	if kind := n.Choice("gate_activation", "none", "softplus", "qwen", "sigmoid", "kda"); kind != "none" && r.decay != nil {
		heads, bias := r.v.Shape[1], n.In(deltaGateBias)
		rate, biased := n.Exp(n.Reshape(n.In(deltaLogRate), heads, dim.One)), n.Add(r.decay, n.Reshape(bias, heads, bias.Len().Div(heads)))
		if kind == "softplus" || kind == "qwen" {
			r.decay = n.Neg(n.Mul(rate, n.Apply("softplus", biased)))
		} else {
			r.decay = n.Mul(n.Apply("sigmoid", n.Mul(rate, biased)), n.Float("gate_lower_bound", -5))
		}
	}
	return r, leading
}

// deltaUpdates records the first steps of each sequence, so that a speculative decoder can replay them:
// what each multiplies the state by, then each key, then what each writes under its key.
func deltaUpdates(n *Node, r recurrence, pick func(x *Value) *Value) *Value {
	counts, batch, steps := n.Opt(deltaCaptureCount), r.q.Shape[0], r.q.Shape[1]
	capacity := stateUpdateCapacity(n, counts)
	if counts == nil {
		return n.Full(dtype.Float32, 0, batch, capacity)
	}
	r = r.each(func(x *Value) *Value { return n.Extend(x, 1, capacity) })
	factors, written := n.Full(dtype.Float32, 1, graph.With(r.v.Shape, 3, dim.One)...), r.v
	if r.decay != nil {
		factors = n.Exp(r.decay)
	}
	if r.beta != nil {
		before := n.Slice(n.Concat(1, n.Unsqueeze(r.state, 1), r.run(n, true)[2]), 1, dim.Expr{}, capacity)
		recalled := n.MatMul(n.Unsqueeze(n.Mul(sharedHeads(n, r.k, r.v.Shape[2]), factors), 3), before)
		written = n.Mul(n.Unsqueeze(r.beta, 3), n.Sub(r.v, n.Squeeze(recalled, 3)))
	}
	isCaptured := n.Less(n.Index(r.v.Shape, 1), n.Min(ops.PerBatch(n, pick(counts), "capture_count", batch), steps))
	if active := n.Opt(deltaCaptureActive); active != nil {
		isCaptured = n.And(isCaptured, n.Cast(n.Reshape(active), dtype.Bool))
	}
	var fields []*Value
	for _, x := range []*Value{factors, r.k, written} {
		fields = append(fields, n.Reshape(n.Where(isCaptured, x, 0), batch, dim.Product(x.Shape[1:]...)))
	}
	return n.Concat(1, fields...)
}

func linearAttentionGate(n *Node) {
	a := n.In(0)
	var beta *Value
	if n.Wants(1) {
		beta = n.Apply("sigmoid", n.In(3))
	}
	n.Return(n.Cast(n.Mul(n.In(2), n.Apply("softplus", n.Add(n.Widen(a), n.In(1)))), a.Elem), beta)
}
