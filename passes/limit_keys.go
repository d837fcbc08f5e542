package passes

import (
	"encoding/binary"
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
)

// A score that has this added is lost in it, and its weight is exactly 0 beside that of a key that is seen.
// Exporters write the lowest float32 for that.
const hiddenPenalty = -1e30

// limitKeys tells each attention from which key to which a query can see any, so that its kernel can
// skip the others. Those are graph.KeyLimits on the scores, which fusion leaves in that kernel.
//
// A mask that compares positions is such a limit already, and then is never stored. Any other gets
// its limits from one pass over it, which all heads and layers share.
func limitKeys(o *Optimizer, g *graph.Graph) *graph.Graph {
	if !o.machine().LoopsOnData {
		return g
	}
	scores, uses := map[*graph.Node]bool{}, g.Uses()
	for _, n := range g.Nodes {
		if _, ok := n.Op.(graph.MatMul); ok && uses[n.In[0]] == 1 {
			if s, ok := graph.SoftmaxOf(n.In[0]); ok && s.Scores.Rank() >= 3 && uses[s.Scores] == 2 && followsMatMul(s.Scores, deepestMasking) {
				scores[s.Scores.Def] = true
			}
		}
	}
	l := limiter{ids: map[*graph.Value]int{}, ranges: map[string][]*graph.Value{}}
	return graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
		if !scores[n] {
			return nil
		}
		l.Builder = &r.Builder
		kept := r.Keep(n)[0]
		if limited := l.compared(kept); limited != kept {
			return one(limited)
		}
		return one(l.scanned(kept))
	})
}

// deepestMasking is more ops than stand between a product and its softmax in any model.
const deepestMasking = 8

func followsMatMul(v *graph.Value, depth int) bool {
	for i := 0; depth > 0 && graph.Is[graph.Pointwise](v) && i < len(v.Def.In); i++ {
		if followsMatMul(v.Def.In[i], depth-1) {
			return true
		}
	}
	return graph.Is[graph.MatMul](v)
}

type limiter struct {
	*graph.Builder
	ids    map[*graph.Value]int
	ranges map[string][]*graph.Value // by the masks that they are of
}

func unbroadcast(v *graph.Value) *graph.Value {
	for graph.Is[graph.Broadcast](v) {
		v = v.Def.In[0]
	}
	return v
}

func (l *limiter) hide(scores *graph.Value, comparison graph.Op, a, b *graph.Value) *graph.Value {
	visible := l.Op(comparison, l.Broadcast(a, scores.Shape...), l.Broadcast(b, scores.Shape...))
	return l.Apply("where", visible, scores, l.Scalar(scores.Elem, scores.Elem.FromFloat(math.Inf(-1))))
}

// compared gives scores their own copy of the comparisons by which they are masked last.
func (l *limiter) compared(scores *graph.Value) *graph.Value {
	visible, inner := graph.Hides(scores)
	if visible == nil {
		return scores
	}
	visible = unbroadcast(visible)
	if _, ok := graph.KeyLimitOf(visible); !ok || visible.Shape[visible.Rank()-1] != scores.Shape[scores.Rank()-1] {
		return scores
	}
	return l.hide(l.compared(inner), visible.Def.Op, visible.Def.In[0], visible.Def.In[1])
}

// A mask hides a key where it is false, where it is true, or where it is a penalty.
type mask struct {
	*graph.Value
	hidesIfTrue bool
}

// masksOf lists those that are applied to scores last, and are the same for all heads.
func masksOf(scores *graph.Value) (masks []mask) {
	hides := func(v *graph.Value) bool {
		fill, _ := graph.SoleNumber(v)
		return fill <= hiddenPenalty
	}
	for range deepestMasking {
		var m mask
		switch choice, sum := graph.Applied(scores, "where"), graph.Applied(scores, "add"); {
		case choice != nil && hides(choice[2]):
			m.Value, scores = choice[0], choice[1]
		case choice != nil && hides(choice[1]):
			m, scores = mask{choice[0], true}, choice[2]
		case sum != nil && followsMatMul(sum[0], deepestMasking):
			m.Value, scores = sum[1], sum[0]
		case sum != nil:
			m.Value, scores = sum[0], sum[1]
		default:
			return masks
		}
		last := scores.Rank() - 1
		if m.Value = unbroadcast(m.Value); m.Shape[last-2] != dim.One || m.Shape[last] != scores.Shape[last] || followsMatMul(m.Value, deepestMasking) {
			return masks
		}
		masks = append(masks, m)
	}
	return masks
}

// scanned limits scores to the keys from the first that their masks let through to the last.
func (l *limiter) scanned(scores *graph.Value) *graph.Value {
	masks := masksOf(scores)
	if masks == nil {
		return scores
	}
	var name []byte
	for _, m := range masks {
		if l.ids[m.Value] == 0 {
			l.ids[m.Value] = len(l.ids) + 1
		}
		if name = binary.AppendUvarint(name, uint64(l.ids[m.Value])); m.hidesIfTrue {
			name = append(name, 0)
		}
	}
	keys := l.Op(graph.Iota{Size: scores.Shape[scores.Rank()-1]})
	if _, known := l.ranges[string(name)]; !known {
		l.ranges[string(name)] = l.visibleRange(masks)
	}
	first, last, atMost := l.ranges[string(name)][0], l.ranges[string(name)][1], graph.Pointwise{Op: graph.Row("less_equal")}
	return l.hide(l.hide(scores, atMost, first, keys), atMost, keys, last)
}

// visibleRange adds a kernel that gives the first and the last key that each query sees. One that sees
// none gets all, since its weights then come from the hidden keys.
func (l *limiter) visibleRange(masks []mask) []*graph.Value {
	b := &graph.Builder{Origins: l.Origins}
	var operands []*graph.Value
	visible := b.Scalar(dtype.Bool, 1)
	for _, m := range masks {
		seen := b.Input(m.Type)
		if operands = append(operands, m.Value); m.Elem != dtype.Bool {
			seen, m.hidesIfTrue = b.Apply("less_equal", seen, b.Scalar(m.Elem, m.Elem.FromFloat(hiddenPenalty))), true
		}
		if m.hidesIfTrue {
			seen = b.Apply("not", seen)
		}
		visible = b.Apply("and", visible, seen)
	}
	axis := visible.Rank() - 1
	keys := b.Op(graph.Iota{Size: visible.Shape[axis]})
	extreme := func(by graph.Combiner) *graph.Value {
		return b.Op(graph.Reduce{By: by, Axes: []int{axis}}, b.Apply("where", visible, keys, b.Scalar(dtype.Int64, by.Identity(dtype.Int64))))
	}
	// With no key, the first is the highest integer and the last the lowest: they change places.
	first, last := extreme(graph.Minimum), extreme(graph.Maximum)
	return l.Node(graph.Fused{Body: b.Finish(b.Apply("min", first, last), b.Apply("max", first, last))}, operands...)
}
