package microsoft

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

func init() {
	register(importer.Ops{
		"Attention":          {1: attention},
		"MultiHeadAttention": {1: multiHeadAttention},
		"RotaryEmbedding":    {1: rotaryEmbedding},

		"LinearAttention":     {1: without(ops.LinearAttention, "state_window")},
		"CausalConvWithState": {1: without(importer.Widened(ops.CausalConvWithState), convVariants...)},
	})
}

var convVariants = []string{
	"channels_last", "input_channel_offset", "input_channels",
	"state_channels_last", "state_length", "state_update_capacity", "state_window",
}

// without is build for nodes that set none of the given attributes.
func without(build importer.Build, attributes ...string) importer.Build {
	return func(n *Node) {
		refuse(n, attributes...)
		build(n)
	}
}

func refuse(n *Node, attributes ...string) {
	for _, name := range attributes {
		if n.Int(name, 0) != 0 {
			graph.Failf("its attribute %q is not supported", name)
		}
	}
}

func attention(n *Node) {
	selfAttention(n, n.Biased(n.MatMul(n.In(0), n.In(1)), n.Opt(2)), n.Opt(3), n.Opt(4), n.Opt(5))
}

// selfAttention attends within the product that holds the queries, keys and values side by side.
func selfAttention(n *Node, projected, mask, past, bias *Value) {
	refuse(n, "do_rotary", "past_present_share_buffer")
	last := projected.Rank() - 1
	sizes := slices.Repeat([]dim.Expr{projected.Shape[last].Div(dim.Const(3))}, 3)
	if len(n.Ints("qkv_hidden_sizes")) > 0 {
		sizes = dim.Consts(n.IntsOf("qkv_hidden_sizes", 3, 0)...)
	}
	qkv := n.Split(projected, last, sizes...)
	for i, x := range qkv {
		qkv[i] = ops.SplitHeads(n, x, ops.Heads(n, "num_heads"))
	}
	q, k, v := qkv[0], qkv[1], qkv[2]
	if past != nil {
		both := n.Split(past, importer.Axis(0, past.Rank()), dim.One, dim.One)
		k, v = ops.Appended(n, n.Squeeze(both[0], 0), k), ops.Appended(n, n.Squeeze(both[1], 0), v)
	}
	y, _ := attendMasked(n, q, k, v, mask, bias, k.Shape[2].Sub(q.Shape[2]))
	var present *Value
	if n.Wants(1) {
		present = n.Concat(0, n.Unsqueeze(k, 0), n.Unsqueeze(v, 0))
	}
	n.Return(y, present)
}

func multiHeadAttention(n *Node) {
	if n.Opt(8) != nil || n.Opt(9) != nil {
		graph.Failf("its inputs past_sequence_length and cache_indirection are not supported")
	}
	heads, qkv := ops.Heads(n, "num_heads"), []*Value{n.In(0), n.Opt(1), n.Opt(2)}
	for i, x := range qkv[:2] {
		if x != nil && x.Rank() == 5 { // [batch, positions, heads, this and those after it, size]
			for j, part := range n.Split(x, 3, slices.Repeat([]dim.Expr{dim.One}, 3-i)...) {
				qkv[i+j] = n.Reshape(part, x.Shape[0], x.Shape[1], x.Shape[2].Mul(x.Shape[4]))
			}
		}
	}
	var start dim.Expr // within the bias
	for i, x := range qkv {
		if x == nil {
			graph.Failf("it lacks input %d", i)
		}
		if i > 0 && x.Rank() == 4 { // from a cache, and so already with its bias
			continue
		}
		if bias := n.Opt(3); bias != nil && x.Rank() == 3 {
			x, start = n.Add(x, n.Slice(n.Reshape(bias, bias.Len()), 0, start, x.Shape[2])), start.Add(x.Shape[2])
		}
		qkv[i] = ops.SplitHeads(n, x, heads)
	}
	k, v := ops.Appended(n, n.Opt(6), qkv[1]), ops.Appended(n, n.Opt(7), qkv[2])
	y, scores := attendMasked(n, qkv[0], k, v, n.Opt(4), n.Opt(5), k.Shape[2].Sub(qkv[1].Shape[2]))
	n.Return(y, k, v, scores)
}

// attendMasked returns the merged heads, and the scores that the softmax took. first is the position
// of the first query among the keys.
func attendMasked(n *Node, q, k, v, mask, bias *Value, first dim.Expr) (y, scores *Value) {
	y = ops.Attend(n, q, k, v, n.Float("scale", 0), func(s *Value) *Value {
		if bias != nil {
			s = n.Add(s, n.Broadcast(n.Cast(bias, s.Elem), s.Shape...))
		}
		if mask != nil { // a finite penalty, so a query that sees no key takes them all
			penalty := n.Where(unpadded(n, mask, s.Shape), n.Of(s.Elem, 0), n.Float("mask_filter_value", -10000))
			s = n.Add(s, n.Broadcast(penalty, s.Shape...))
		}
		if n.Flag("unidirectional", false) { // a lone query sees every key, even with no past
			isLone := dim.One.Sub(dim.NonZero(s.Shape[2].Plus(-1)))
			s = ops.Windowed(n, s, first.Add(isLone.Mul(s.Shape[3])), -1, 0)
		}
		scores = n.Cast(s, q.Elem)
		return n.Softmax(s, 3)
	})
	return ops.MergeHeads(n, y), scores
}

// unpadded tells which keys a mask lets each query see, in a shape that broadcasts to that of the scores.
func unpadded(n *Node, mask *Value, scores []dim.Expr) *Value {
	switch mask.Rank() {
	case 1:
		// It holds where each sequence ends. Twice as many numbers also tell where each starts, and
		// 3*batch+2 add offsets that only serve to pack a batch.
		batch, count := scores[0], mask.Shape[0]
		differs := func(d dim.Expr) dim.Expr { return dim.NonZero(count.Sub(d)) }
		n.Require(differs(batch).Mul(differs(batch.Times(2))).Mul(differs(batch.Times(3).Plus(2))), "a mask of {} numbers does not fit a batch of {}", count, batch)
		mask = n.Extend(mask, 0, count.Add(batch))
		ends := ops.PerBatch(n, n.Slice(mask, 0, dim.Expr{}, batch), "the mask", batch)
		starts := n.Mul(ops.PerBatch(n, n.Slice(mask, 0, batch, batch), "the mask", batch), dim.One.Sub(differs(batch.Times(2))))
		return n.And(n.LessEqual(starts, n.Index(scores, 3)), n.Less(n.Index(scores, 3), ends))
	case 2:
		return n.Less(0, n.Unsqueeze(mask, 1, 2))
	case 3:
		return n.Less(0, n.Unsqueeze(mask, 1))
	}
	graph.Failf("its mask is %v, but must have rank 1, 2 or 3", mask.Dense())
	return nil
}

func rotaryEmbedding(n *Node) {
	refuse(n, "is_packed_batching")
	x, positions := n.In(0), n.In(1)
	if positions.Rank() < 2 { // that of the first token
		positions = n.Unsqueeze(n.Add(n.Iota(x.Shape[importer.Axis(-2, x.Rank())]), n.Reshape(positions)), 0)
	}
	cos, sin := ops.RowsAt(n, n.In(2), positions), ops.RowsAt(n, n.In(3), positions)
	width, heads := dim.Const(n.Int("rotary_embedding_dim", 0)), x.Shape[x.Rank()-1].Div(dim.Max(n.In(2).Shape[1].Times(2), dim.One))
	if n.Int("num_heads", 0) != 0 {
		heads = ops.Heads(n, "num_heads")
	}
	n.Return(ops.Rotate(n, x, cos, sin, heads, width, n.Flag("interleaved", false)))
}
