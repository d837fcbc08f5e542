package ops

import (
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"LinearAttention": {27: linearAttention}}) }

// linearAttention is a loop over positions, with a matrix for each head as its state.
func linearAttention(n *Node) {
	qHeads, heads := Heads(n, "q_num_heads"), Heads(n, "kv_num_heads")
	q, k := cutHeads(n, n.Widen(n.In(0)), qHeads), cutHeads(n, n.Widen(n.In(1)), heads)
	if n.Int("v_num_heads", 0) != 0 {
		heads = Heads(n, "v_num_heads")
		qHeads, q, k = heads, repeatHeads(n, q, 2, heads), repeatHeads(n, k, 2, heads)
	}
	v, group := cutHeads(n, n.Widen(n.In(2)), heads), qHeads.Div(heads)
	batch, steps, keySize, valueSize := q.Shape[0], q.Shape[1], q.Shape[3], v.Shape[3]
	n.Require(qHeads.Mod(heads), "{} heads cannot share {} evenly", qHeads, heads)
	q = n.Reshape(q, batch, steps, heads, group, keySize)
	k = n.Unsqueeze(n.Conform(k, "the key", batch, steps, heads, keySize), 3)
	v = n.Unsqueeze(n.Conform(v, "the value", batch, steps, heads, valueSize), 3)

	rule := n.Choice("update_rule", "gated_delta", "linear", "gated", "delta")
	perHead := func(input int, word, name string, heads func(x *Value) dim.Expr) *Value {
		x := n.Opt(input)
		if needed := strings.Contains(rule, word); needed != (x != nil) {
			graph.Failf("the update rule %q %s the input %s", rule, map[bool]string{true: "needs", false: "does not take"}[needed], name)
		} else if !needed {
			return nil
		}
		x = n.Conform(n.Cast(x, q.Elem), name, batch, steps, x.Shape[importer.Axis(2, x.Rank())])
		return n.Unsqueeze(cutHeads(n, x, heads(x)), 4)
	}
	decay := perHead(4, "gated", "decay", func(*Value) dim.Expr { return heads })
	beta := perHead(5, "delta", "beta", func(x *Value) dim.Expr { return x.Shape[2] })

	state, stateElem := n.Full(q.Elem, 0, batch, heads, keySize, valueSize), n.In(0).Elem
	if past := n.Opt(3); past != nil {
		state, stateElem = n.Conform(n.Cast(past, q.Elem), "past_state", state.Shape...), past.Elem
	}
	final, stacks := n.For(steps, []*Value{state}, func(t *Value, carried []*Value) (*Value, []*Value, []*Value) {
		state, key, written := carried[0], n.Take(k, 1, t), n.Take(v, 1, t)
		if decay != nil {
			state = n.Mul(state, n.Broadcast(n.Exp(n.Take(decay, 1, t)), state.Shape...))
		}
		if beta != nil { // write only what the state does not already recall
			written = n.Mul(n.Broadcast(n.Take(beta, 1, t), written.Shape...), n.Sub(written, n.MatMul(key, state)))
		}
		state = n.Add(state, n.Mul(n.MoveAxis(key, 3, 2), written))
		scanned := []*Value{n.Cast(scaledForHeads(n, n.MatMul(n.Take(q, 1, t), state), n.Float("scale", 0), keySize), n.In(0).Elem)}
		if n.Wants(2) {
			scanned = append(scanned, n.Cast(state, stateElem))
		}
		return nil, []*Value{state}, scanned
	})
	results := []*Value{n.Reshape(n.MoveAxis(stacks[0], 0, 1), batch, steps, qHeads.Mul(valueSize)), n.Cast(final[0], stateElem), nil}
	if n.Wants(2) {
		results[2] = n.MoveAxis(stacks[1], 0, 1)
	}
	n.Return(results...)
}
