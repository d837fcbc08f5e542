package microsoft

import (
	"cmp"
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

func init() {
	register(importer.Ops{
		"Attention":                       {1: attention},
		"MultiHeadAttention":              {1: multiHeadAttention},
		"DecoderMaskedMultiHeadAttention": {1: decoderMaskedMultiHeadAttention},
	})
}

// history says how an attention finds the keys and values of earlier steps.
type history struct {
	keys, values *Value // [batch, heads, positions, size], or nil
	// used, if not nil, makes them buffers of a fixed capacity, and counts the positions that are filled.
	used *Value
	// beams, if not nil, is [batch/width, width, capacity]. For each sequence of a beam search and each
	// position, it names the beam in whose buffer that position lies.
	beams *Value
}

// extend returns the keys or values of the past followed by x, and what the next step takes as its past.
func (h history) extend(n *Node, past, x *Value) (all, present *Value) {
	if past == nil || h.used == nil {
		all = ops.Appended(n, past, x)
		return all, all
	}
	capacity, used := past.Shape[importer.Axis(2, past.Rank())], n.Size(n.OneSize(h.used))
	total := used.Add(x.Shape[2])
	n.Require(graph.Exceeds(total, capacity), "{} positions do not fit in a buffer of {}", total, capacity)
	past = n.Conform(past, "the past", graph.With(x.Shape, 2, capacity)...)
	rows := n.Broadcast(n.Add(n.Index(x.Shape, 2), used), x.Shape...)
	present = n.Op(graph.Scatter{From: []int{0, 1, graph.Indexed, 3}}, past, x, rows)
	if h.beams == nil {
		return n.Slice(present, 2, dim.Expr{}, total), present
	}
	batch, width := x.Shape[0], h.beams.Shape[importer.Axis(1, h.beams.Rank())]
	beam := n.Cast(n.Slice(n.Reshape(h.beams, batch, dim.One, capacity, dim.One), 2, dim.Expr{}, used), dtype.Int64)
	filled := n.Slice(present, 2, dim.Expr{}, used)
	own := n.Index(filled.Shape, 0)
	from := n.Where(n.Equal(x.Shape[2], 1), n.Add(n.Mul(n.Div(own, width), width), beam), own) // a prompt has no beams yet
	return n.Concat(2, n.TakeAlong(filled, 0, n.Broadcast(from, filled.Shape...)), x), present
}

func attention(n *Node) {
	var used *Value
	if n.Flag("past_present_share_buffer", false) && n.Opt(4) != nil {
		used = n.In(6)
	}
	selfAttention(n, n.Biased(n.MatMul(n.In(0), n.In(1)), n.Opt(2)), n.Opt(3), n.Opt(4), used, n.Opt(5))
}

// selfAttention attends within the product that holds the queries, keys and values side by side.
func selfAttention(n *Node, projected, mask, past, used, bias *Value) {
	qkv := thirds(n, projected, n.Ints("qkv_hidden_sizes"))
	for i, x := range qkv {
		qkv[i] = ops.SplitHeads(n, x, ops.Heads(n, "num_heads"))
	}
	h, first := history{used: used}, dim.Expr{}
	if past != nil {
		both := n.Split(past, importer.Axis(0, past.Rank()), dim.One, dim.One)
		h.keys, h.values = n.Squeeze(both[0], 0), n.Squeeze(both[1], 0)
		if first = h.keys.Shape[importer.Axis(2, h.keys.Rank())]; used != nil {
			first = n.OneSize(used)
		}
	}
	if n.Flag("do_rotary", false) {
		qkv[0], qkv[1] = rotatedAsNeoX(n, qkv[0], first), rotatedAsNeoX(n, qkv[1], first)
	}
	out := attendMasked(n, qkv, h, mask, bias, false)
	var present *Value
	if n.Wants(1) {
		present = n.Concat(0, n.Unsqueeze(out[1], 0), n.Unsqueeze(out[2], 0))
	}
	n.Return(out[0], present)
}

// thirds cuts the last axis of x into queries, keys and values: of the given sizes, or else equal ones.
func thirds(n *Node, x *Value, sizes []int) []*Value {
	last := importer.Axis(-1, x.Rank())
	if len(sizes) == 0 {
		return n.Split(x, last, slices.Repeat([]dim.Expr{x.Shape[last].Div(dim.Const(3))}, 3)...)
	}
	if len(sizes) != 3 {
		graph.Failf("its qkv_hidden_sizes has %d entries, but must have 3", len(sizes))
	}
	return n.Split(x, last, dim.Consts(sizes...)...)
}

func multiHeadAttention(n *Node) {
	h := history{keys: n.Opt(6), values: n.Opt(7), used: n.Opt(8), beams: n.Opt(9)}
	n.Return(attendMasked(n, biasedHeads(n, n.Opt(3)), h, n.Opt(4), n.Opt(5), n.Wants(3))...)
}

// decoderMaskedMultiHeadAttention is MultiHeadAttention for one step of a beam search.
func decoderMaskedMultiHeadAttention(n *Node) {
	h := history{keys: n.Opt(5), values: n.Opt(6), beams: n.Opt(9)}
	if n.Flag("past_present_share_buffer", false) && h.keys != nil {
		h.used = n.In(7)
	}
	if given := n.Opt(8); given != nil && h.keys != nil {
		width := dim.One
		if h.beams != nil {
			width = h.beams.Shape[importer.Axis(1, h.beams.Rank())]
		}
		n.Require(n.OneSize(given).Sub(width), "its beam_width is {}, but its cache_indirection is for {}", n.OneSize(given), width)
	}
	n.Return(attendMasked(n, biasedHeads(n, n.Opt(10)), h, n.Opt(3), n.Opt(4), n.Flag("output_qk", false))...)
}

// biasedHeads returns the queries, keys and values as [batch, heads, positions, size], however the
// first three inputs pack them.
func biasedHeads(n *Node, bias *Value) []*Value {
	heads, qkv := ops.Heads(n, "num_heads"), []*Value{n.In(0), n.Opt(1), n.Opt(2)}
	if qkv[0].Rank() == 3 && qkv[1] == nil {
		qkv = thirds(n, qkv[0], nil)
	}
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
		if bias != nil && x.Rank() == 3 {
			x, start = n.Add(x, n.Slice(n.Reshape(bias, bias.Len()), 0, start, x.Shape[2])), start.Add(x.Shape[2])
		}
		qkv[i] = ops.SplitHeads(n, x, heads)
	}
	return qkv
}

// attendMasked returns the merged heads, the present keys and values and, if asked, the scores that
// the softmax took.
func attendMasked(n *Node, qkv []*Value, h history, mask, bias *Value, withScores bool) []*Value {
	k, presentKeys := h.extend(n, h.keys, qkv[1])
	v, presentValues := h.extend(n, h.values, qkv[2])
	first := k.Shape[2].Sub(qkv[1].Shape[2]) // the position of the first query among the keys
	padding, causal := n.Float("mask_filter_value", -10000), n.Flag("unidirectional", false)
	var scores *Value
	y := ops.Attend(n, qkv[0], k, v, n.Float("scale", 0), func(s *Value) *Value {
		// Penalties are finite, so a query that sees no key takes those that are penalised least.
		var penalty *Value
		if mask != nil {
			penalty = n.Where(unpadded(n, mask, s.Shape, first), n.Of(s.Elem, 0), padding)
		}
		isLone := dim.One.Sub(dim.NonZero(s.Shape[2].Plus(-1))) // such a query sees every key, even with no past
		reach := first.Add(isLone.Mul(s.Shape[3]))
		// Later keys can be among those only if a bias or the mask hides all the earlier ones for good.
		if causal && (bias != nil || withScores || padding <= -math.MaxFloat32) {
			isPast := n.LessEqual(n.Index(s.Shape, 3), n.Add(n.Index(s.Shape, 2), reach))
			penalty, causal = n.Where(isPast, cmp.Or(penalty, n.Of(s.Elem, 0)), -math.MaxFloat32), false
		}
		if bias != nil {
			penalty = n.Biased(n.Broadcast(n.Cast(bias, s.Elem), s.Shape...), penalty)
		}
		if penalty != nil {
			s = n.Add(s, n.Broadcast(penalty, s.Shape...))
		}
		if causal {
			s = ops.Windowed(n, s, reach, -1, 0)
		}
		if withScores {
			scores = n.Cast(s, qkv[0].Elem)
		}
		return n.Softmax(s, 3)
	})
	return []*Value{ops.MergeHeads(n, y), presentKeys, presentValues, scores}
}

// unpadded tells which keys a mask lets each query see, in a shape that broadcasts to that of the scores.
func unpadded(n *Node, mask *Value, scores []dim.Expr, first dim.Expr) *Value {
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
	case 4: // it covers every pair of positions up to the longest sequence
		return n.Less(0, n.Slice(n.Slice(mask, 2, first, scores[2]), 3, dim.Expr{}, scores[3]))
	}
	graph.Failf("its mask is %v, but must have a rank from 1 to 4", mask.Dense())
	return nil
}
