package microsoft

import (
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"MoEGroupRouter": {1: groupRouter}}) }

// ranked returns the k largest or smallest elements along the last axis of x, and their places. Of
// equal ones, the earlier comes first.
func ranked(n *Node, x *Value, k dim.Expr, largest bool) []*Value {
	return n.EmitAll("TopK", 2, importer.Attrs{"largest": largest}, x, n.Vector(k))
}

// route returns the experts that each token goes to, and their shares in its result: both [tokens, k].
// The shares are those of a softmax over all experts, unless weights gives them.
func route(n *Node, normalize bool, weights *Value) (chosen, shares *Value) {
	scores, k := n.Widen(n.In(1)), n.Int("k", 1)
	if scores.Rank() != 2 || k < 1 {
		graph.Failf("it needs router_probs of [tokens, experts] and a positive k, but got %v and %d", n.In(1).Dense(), k)
	}
	best := ranked(n, n.Flip(scores, 1), dim.Const(k), true) // a tie goes to the later expert, as in ONNX Runtime
	chosen = n.Sub(scores.Shape[1].Plus(-1), best[1])
	switch {
	case n.Flag("use_sparse_mixer", false):
		return chosen, sparseMixer(n, scores, best[0], chosen)
	case weights == nil && normalize:
		return chosen, n.Softmax(best[0], 1)
	case weights == nil:
		return chosen, n.TakeAlong(n.Softmax(scores, 1), 1, chosen)
	}
	if shares = n.TakeAlong(n.Conform(n.Widen(weights), "router_weights", scores.Shape...), 1, chosen); normalize {
		shares = n.Over(shares, n.Sum(shares, 1))
	}
	return chosen, shares
}

// sparseMixer is the routing of Phi-3.5-MoE. Each of the two best experts gets its share of a softmax
// over the experts whose scores are nearly its own, and the second leaves the first out.
func sparseMixer(n *Node, scores, best, chosen *Value) *Value {
	const jitter = 0.01
	n.Require(chosen.Shape[1].Plus(-2), "its sparse mixer needs a k of 2, but that is {}", chosen.Shape[1])
	scores, best = n.Unsqueeze(scores, 1), n.Unsqueeze(best, 2)
	isFar := n.Less(2*jitter, n.Div(n.Sub(best, scores), n.Max(n.Abs(scores), best)))
	isFirst := n.Equal(n.Index(scores.Shape, 2), n.Unsqueeze(n.Slice(chosen, 1, dim.Expr{}, dim.One), 2))
	isOut := n.Or(isFar, n.And(isFirst, n.Equal(n.Index(best.Shape, 1), 1)))
	return n.Squeeze(n.Div(1, n.Sum(n.Where(isOut, 0, n.Exp(n.Sub(scores, best))), 2)), 2)
}

// groupRouter is the routing of DeepSeek-V3: the best experts within the best groups. It gives scores
// from which MoE picks the same ones.
func groupRouter(n *Node) {
	n.Expect("top_k")
	x := n.In(0)
	last := importer.Axis(-1, x.Rank())
	logits := n.Widen(n.Reshape(x, dim.Product(x.Shape[:last]...), x.Shape[last]))
	if w := n.Opt(2); w != nil {
		logits = n.MatMul(logits, n.Widen(n.MoveAxis(w, 0, 1)))
	}
	tokens, experts, groups := logits.Shape[0], logits.Shape[1], dim.Const(max(n.Int("n_group", 1), 1))
	n.Require(experts.Mod(groups), "{} experts do not divide into {} groups", experts, groups)
	weights := n.Apply("sigmoid", logits)
	biased := n.Add(weights, n.Conform(n.In(1), "expert_bias", experts))

	isAmongBest := func(x *Value, k int) *Value {
		places := ranked(n, x, dim.Min(dim.Const(k), x.Shape[1]), true)[1]
		return n.Emit("ScatterElements", importer.Attrs{"axis": 1}, n.Full(dtype.Bool, false, x.Shape...), places, n.Full(dtype.Bool, true, places.Shape...))
	}
	grouped := n.Reshape(biased, tokens, groups, experts.Div(groups))
	merit := n.Sum(ranked(n, grouped, dim.Min(dim.Const(n.Int("group_topk", 2)), grouped.Shape[2]), true)[0], 2)
	isOpen := n.Unsqueeze(isAmongBest(n.Squeeze(merit, 2), n.Int("topk_group", 1)), 2)
	isChosen := isAmongBest(n.Reshape(n.Where(isOpen, grouped, math.Inf(-1)), tokens, experts), n.Int("top_k", 0))
	n.Return(n.Cast(n.Where(isChosen, n.Log(n.Max(weights, 1e-20)), n.Float("router_sentinel", -10000)), x.Elem), biased, weights)
}
