package microsoft

import (
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

func init() { register(importer.Ops{"GroupQueryAttention": {1: groupQueryAttention}}) }

// The inputs of GroupQueryAttention.
const (
	gqaQuery = iota
	gqaKey
	gqaValue
	gqaPastKey
	gqaPastValue
	gqaLastPositions
	gqaTotalLength
	gqaCos
	gqaSin
	gqaPositions
	gqaBias
	gqaSink
	gqaKeyScale
	gqaValueScale
	gqaQueryNorm
	gqaKeyNorm
	gqaQueryLengths
)

// groupQueryAttention differs from the other attentions in that each sequence of the batch has a
// length of its own, and its new keys follow its own last one in the cache.
func groupQueryAttention(n *Node) {
	q, k, v := groupedHeads(n)
	batch, total := q.Shape[0], n.Size(n.OneSize(n.In(gqaTotalLength)))
	perBatch := func(input int, what string) *Value {
		return ops.PerBatch(n, n.Reshape(n.In(input), n.In(input).Len()), what, batch)
	}
	lengths := checked(n, n.Add(perBatch(gqaLastPositions, "seqlens_k"), 1), total)
	added := n.Min(lengths, q.Shape[2]) // a prompt may be padded
	if n.Opt(gqaQueryLengths) != nil {
		added = checked(n, perBatch(gqaQueryLengths, "query_seqlens"), q.Shape[2])
	}
	first := n.Sub(lengths, added)
	if n.Flag("do_rotary", false) {
		at := positions(n, q, first, lengths, total)
		rotate := func(x *Value) *Value {
			at := n.Slice(at, importer.Axis(1, at.Rank()), dim.Expr{}, x.Shape[2])
			cos, sin := ops.RowsAt(n, n.In(gqaCos), at), ops.RowsAt(n, n.In(gqaSin), at)
			return ops.Rotate(n, x, cos, sin, x.Shape[1], cos.Shape[cos.Rank()-1].Times(2), n.Flag("rotary_interleaved", false))
		}
		q, k = rotate(q), rotate(k)
	}
	kept := n.Sub(lengths, n.Min(added, k.Shape[2])) // a layer that shares another's cache adds no keys
	rows, bias := total, n.Opt(gqaBias)
	if bias != nil {
		bias = n.Slice(bias, importer.Axis(3, bias.Rank()), dim.Expr{}, total)
	}
	present := func(cache *Value) *Value { return cache }
	if n.Flag("sliding_window_cache", false) { // from here on, positions count from the first row of the past
		window := slidingWindowOf(n, kept, lengths)
		rows, present = window.capacity.Add(k.Shape[2]), window.present
		first, lengths, kept = n.Sub(first, window.start), n.Sub(lengths, window.start), n.Sub(kept, window.start)
		if bias != nil {
			bias = window.columns(bias, rows)
		}
	}
	keyCode, valueCode := cacheCodeOf(n, "k_quant_type", gqaKeyScale, gqaPastKey, k), cacheCodeOf(n, "v_quant_type", gqaValueScale, gqaPastValue, v)
	k, v = cached(n, n.Opt(gqaPastKey), keyCode.encode(k), kept, rows), cached(n, n.Opt(gqaPastValue), valueCode.encode(v), kept, rows)
	keys, values := keyCode.decode(n.Slice(k, 2, dim.Expr{}, rows)), valueCode.decode(n.Slice(v, 2, dim.Expr{}, rows))

	stages := make([]*Value, 3) // in the order of qk_output
	y := ops.Attend(n, q, keys, values, n.Float("scale", 0), func(s *Value) *Value {
		s = ops.SoftCapped(n, s)
		if bias != nil {
			s = n.Add(s, n.Broadcast(n.Cast(bias, s.Elem), s.Shape...))
		}
		if stages[1] = s; bias != nil { // exporters write the lowest float for "never"
			s = n.Where(n.Equal(s, -math.MaxFloat32), math.Inf(-1), s)
		}
		if n.Flag("causal", true) {
			s = ops.Windowed(n, s, first, max(n.Int("local_window_size", -1), 0)-1, 0)
		}
		s = ops.Hidden(n, s, n.Less(n.Index(s.Shape, 3), lengths))
		var sink *Value
		if n.Opt(gqaSink) != nil {
			sink = n.Along(n.Cast(n.Conform(n.In(gqaSink), "head_sink", s.Shape[1]), s.Elem), 1, 4)
		} else if n.Int("smooth_softmax", 0) == 1 {
			sink = n.Of(s.Elem, 0)
		}
		stages[2] = ops.SoftmaxOfVisible(n, s, sink)
		return stages[2]
	})
	var stage *Value
	if mode := n.Int("qk_output", 0); mode == 1 || mode == 2 {
		stage = n.Cast(stages[mode], q.Elem)
	}
	n.Return(ops.MergeHeads(n, y), present(k), present(v), stage)
}

// groupedHeads returns the queries, keys and values as [batch, heads, positions, size].
func groupedHeads(n *Node) (q, k, v *Value) {
	qHeads, kvHeads := ops.Heads(n, "num_heads"), ops.Heads(n, "kv_num_heads")
	if n.Opt(gqaKey) == nil {
		qkv := n.Split(ops.SplitHeads(n, n.In(gqaQuery), qHeads.Add(kvHeads.Times(2))), 1, qHeads, kvHeads, kvHeads)
		q, k, v = qkv[0], qkv[1], qkv[2]
	} else {
		q, k, v = ops.SplitHeads(n, n.In(gqaQuery), qHeads), ops.SplitHeads(n, n.In(gqaKey), kvHeads), ops.SplitHeads(n, n.In(gqaValue), kvHeads)
	}
	normalized := func(x, weight *Value, epsilon string) *Value {
		if weight == nil {
			return x
		}
		return n.Emit("RMSNormalization", importer.Attrs{"epsilon": n.Float(epsilon, float32(n.Float("qk_norm_epsilon", 1e-6)))}, x, weight)
	}
	return normalized(q, n.Opt(gqaQueryNorm), "q_norm_epsilon"), normalized(k, n.Opt(gqaKeyNorm), "k_norm_epsilon"), v
}

// positions returns those of the queries, as [batch, positions].
func positions(n *Node, q, first, lengths *Value, total dim.Expr) *Value {
	steps := n.Iota(q.Shape[2])
	if given := n.Opt(gqaPositions); given != nil { // of which a prompt takes only the first
		start := n.Slice(n.Reshape(given, given.Len()), 0, dim.Expr{}, dim.One)
		return n.Where(n.Equal(q.Shape[2], total), n.Add(steps, start), given)
	}
	// The padding of a later chunk could lie past the end of the tables.
	at := n.Add(steps, n.Squeeze(first, 2, 3))
	return n.Where(n.Less(at, n.Max(n.Squeeze(lengths, 2, 3), q.Shape[2])), at, 0)
}

// cached returns the rows that each sequence keeps of the past, then those of x, then zeros: at least
// total rows, and no fewer than the past has.
func cached(n *Node, past, x, kept *Value, total dim.Expr) *Value {
	if past == nil {
		past = n.Slice(x, 2, dim.Expr{}, dim.Expr{})
	}
	old := past.Shape[importer.Axis(2, past.Rank())]
	past, kept = n.Conform(past, "the past", graph.With(x.Shape, 2, old)...), checked(n, kept, old)
	return n.Op(graph.Splice{Axis: 2, Size: dim.Max(total, old)}, past, x, kept, n.Full(kept.Elem, 0, kept.Shape...))
}

// checked returns x, and makes a run fail unless it lies between 0 and limit. A lookup does that
// within a kernel, where a Require would stop every layer to read x.
func checked(n *Node, x *Value, limit dim.Expr) *Value {
	return n.Take(n.Iota(limit.Plus(1)), 0, n.Where(n.Less(x, 0), limit.Plus(1), x))
}
