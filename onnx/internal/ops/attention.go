package ops

import (
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{"Attention": {23: attention}})
	importer.Register("ai.onnx.preview", importer.Ops{"FlexAttention": {1: flexAttention}})
}

func attention(n *Node) {
	q, k, v := n.In(0), n.In(1), n.In(2)
	merged := q.Rank() == 3
	if merged {
		q, k, v = SplitHeads(n, q, Heads(n, "q_num_heads")), SplitHeads(n, k, Heads(n, "kv_num_heads")), SplitHeads(n, v, Heads(n, "kv_num_heads"))
	}
	if (n.Opt(4) == nil) != (n.Opt(5) == nil) {
		graph.Failf("it needs both past_key and past_value, or neither")
	}
	k, v = Appended(n, n.Opt(4), k), Appended(n, n.Opt(5), v)
	var stages []*Value // in the order of qk_matmul_output_mode
	y := Attend(n, q, k, v, n.Float("scale", 0), func(scores *Value) *Value {
		capped := SoftCapped(n, scores)
		masked := attentionMasks(n, capped)
		precise := n.Widen(n.Cast(masked, n.Elem("softmax_precision", scores.Elem)))
		if masked == capped {
			precise = n.Softmax(precise, 3)
		} else {
			precise = SoftmaxOfVisible(n, precise, nil)
		}
		stages = []*Value{scores, capped, masked, n.Cast(precise, scores.Elem)}
		return stages[3]
	})
	if merged {
		y = MergeHeads(n, y)
	}
	mode := n.Int("qk_matmul_output_mode", 0)
	if mode < 0 || mode >= len(stages) {
		graph.Failf("its qk_matmul_output_mode is %d, but must be from 0 to 3", mode)
	}
	n.Return(y, k, v, n.Cast(stages[mode], q.Elem))
}

func attentionMasks(n *Node, scores *Value) *Value {
	if mask := n.Opt(3); mask != nil {
		var missing importer.Term = false
		if mask.Elem != dtype.Bool {
			mask, missing = n.Cast(mask, scores.Elem), math.Inf(-1)
		}
		if last := mask.Rank() - 1; last >= 0 { // it may stop short of the last keys
			n.Require(graph.Exceeds(mask.Shape[last], scores.Shape[3]), "its mask covers {} keys, but there are {}", mask.Shape[last], scores.Shape[3])
			mask = n.PadAxis(mask, last, missing, dim.Expr{}, scores.Shape[3].Sub(mask.Shape[last]))
		}
		if mask.Elem != dtype.Bool { // -inf hides even an infinite score
			scores, mask = n.Add(scores, n.Broadcast(mask, scores.Shape...)), n.Apply("not_equal", mask, missing)
		}
		scores = Hidden(n, scores, mask)
	}
	var first importer.Term = 0
	if lengths := n.Opt(6); lengths != nil {
		lengths = PerBatch(n, lengths, "nonpad_kv_seqlen", scores.Shape[0])
		scores, first = Hidden(n, scores, n.Less(n.Index(scores.Shape, 3), lengths)), n.Sub(lengths, scores.Shape[2])
	}
	if past := n.Opt(4); past != nil {
		first = past.Shape[2]
	}
	right := n.Int("right_window_size", -1)
	if n.Flag("is_causal", false) {
		right = 0
	}
	return Windowed(n, scores, first, n.Int("left_window_size", -1), right)
}

func flexAttention(n *Node) {
	modified := func(attribute string, x *Value) *Value {
		if !n.Has(attribute) {
			return x
		}
		out := n.Subgraph(attribute).Inline(x)
		if len(out) != 1 {
			graph.Failf("its %s gives %d values, but must give one", attribute, len(out))
		}
		return n.Conform(n.Cast(n.WithRank(out[0], x.Rank()), x.Elem), "the result of "+attribute, x.Shape...)
	}
	n.Return(Attend(n, n.In(0), n.In(1), n.In(2), n.Float("scale", 0), func(scores *Value) *Value {
		scores = modified("score_mod", n.Cast(scores, n.Elem("softmax_precision", scores.Elem)))
		return n.Widen(modified("prob_mod", n.Softmax(scores, 3)))
	}))
}
