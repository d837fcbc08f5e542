package ops

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

// Attend is attention, for every op that has it. q, k and v are [batch, heads, positions, size],
// and k and v may have fewer heads. weigh turns the scaled scores, which are at least float32, into
// weights. A scale of 0 is the usual one.
//
// Only pointwise ops and reductions over the keys stand between the two products, so that they
// become one kernel.
func Attend(n *Node, q, k, v *Value, scale float64, weigh func(scores *Value) *Value) *Value {
	if q.Rank() != 4 || k.Rank() != 4 || v.Rank() != 4 {
		graph.Failf("its query, key and value are %v, %v and %v, but must have rank 4", q.Dense(), k.Dense(), v.Dense())
	}
	batch, heads, size := q.Shape[0], q.Shape[1], q.Shape[3]
	k = n.Conform(k, "the key", batch, k.Shape[1], k.Shape[2], size)
	v = n.Conform(v, "the value", batch, k.Shape[1], k.Shape[2], v.Shape[3])
	scores := n.MatMul(n.Widen(q), n.MoveAxis(repeatHeads(n, n.Widen(k), 1, heads), 3, 2))
	weights := weigh(scaledForHeads(n, scores, scale, size))
	return n.Cast(n.MatMul(weights, repeatHeads(n, n.Cast(v, weights.Elem), 1, heads)), q.Elem)
}

// scaledForHeads multiplies x by scale or, if that is 0, divides it by the root of a head's size.
func scaledForHeads(n *Node, x *Value, scale float64, size dim.Expr) *Value {
	if scale != 0 {
		return n.Scaled(x, scale)
	}
	return n.Mul(x, n.Div(1, n.Sqrt(n.Of(x.Elem, size))))
}

// repeatHeads gives x so many heads along axis. Neighbours share one.
func repeatHeads(n *Node, x *Value, axis int, heads dim.Expr) *Value {
	own := x.Shape[axis]
	if own == heads {
		return x
	}
	group := heads.Div(dim.Max(own, dim.One))
	n.Require(group.Mul(own).Sub(heads), "{} heads cannot share {} evenly", heads, own)
	repeated := n.Broadcast(n.Unsqueeze(x, axis+1), slices.Insert(slices.Clone(x.Shape), axis+1, group)...)
	return n.Reshape(repeated, graph.With(x.Shape, axis, heads)...)
}

// Heads returns an attribute that counts heads, which the node must have.
func Heads(n *Node, attribute string) dim.Expr {
	n.Expect(attribute)
	if n.Int(attribute, 0) < 1 {
		graph.Failf("its attribute %q is %d, but must be positive", attribute, n.Int(attribute, 0))
	}
	return dim.Const(n.Int(attribute, 0))
}

// cutHeads turns [batch, positions, heads*size] into [batch, positions, heads, size].
func cutHeads(n *Node, x *Value, heads dim.Expr) *Value {
	if x.Rank() != 3 {
		graph.Failf("it needs [batch, sequence, hidden], but got %v", x.Dense())
	}
	size := x.Shape[2].Div(heads)
	n.Require(size.Mul(heads).Sub(x.Shape[2]), "a hidden size of {} does not divide into {} heads", x.Shape[2], heads)
	return n.Reshape(x, x.Shape[0], x.Shape[1], heads, size)
}

// SplitHeads turns [batch, positions, heads*size] into [batch, heads, positions, size].
func SplitHeads(n *Node, x *Value, heads dim.Expr) *Value {
	return n.MoveAxis(cutHeads(n, x, heads), 2, 1)
}

// MergeHeads undoes SplitHeads.
func MergeHeads(n *Node, x *Value) *Value {
	return n.Reshape(n.MoveAxis(x, 1, 2), x.Shape[0], x.Shape[2], x.Shape[1].Mul(x.Shape[3]))
}

// Appended returns the keys or values x after those of the past, which may be nil.
func Appended(n *Node, past, x *Value) *Value {
	if past == nil || x.Rank() != 4 {
		return x
	}
	past = n.Conform(past, "the past", graph.With(x.Shape, 2, past.Shape[importer.Axis(2, past.Rank())])...)
	if past.Layout.Packing != graph.Packed { // else x would decide the layout, and the cache be copied
		x = n.Op(graph.Store{Order: graph.Axes(4)}, x)
	}
	return n.Concat(2, past, x)
}

// SoftCapped bounds scores smoothly by the attribute "softcap", if that is set.
func SoftCapped(n *Node, scores *Value) *Value {
	if limit := n.Float("softcap", 0); limit > 0 {
		return n.Mul(n.Apply("tanh", n.Div(scores, limit)), limit)
	}
	return scores
}

// Hidden gives a score of -inf to each key that is not visible.
func Hidden(n *Node, scores, visible *Value) *Value {
	return n.Where(n.Broadcast(visible, scores.Shape...), scores, math.Inf(-1))
}

// Windowed hides the keys that lie more than left before a query or more than right after it, where
// a negative bound is none. first is the position of the first query among the keys.
func Windowed(n *Node, scores *Value, first importer.Term, left, right int) *Value {
	query, key := n.Add(n.Index(scores.Shape, 2), first), n.Index(scores.Shape, 3)
	if left >= 0 {
		scores = Hidden(n, scores, n.LessEqual(n.Sub(query, min(left, math.MaxInt32)), key))
	}
	if right >= 0 {
		scores = Hidden(n, scores, n.LessEqual(key, n.Add(query, min(right, math.MaxInt32))))
	}
	return scores
}

// PerBatch returns a vector of integers as int64, in a shape that broadcasts to scores.
func PerBatch(n *Node, x *Value, what string, batch dim.Expr) *Value {
	return n.Along(n.Cast(n.Conform(x, what, batch), dtype.Int64), 0, 4)
}

// SoftmaxOfVisible is a softmax over the keys that gives zeros to a query which sees none. sink, if
// not nil, is the score of one more key, which has no value.
func SoftmaxOfVisible(n *Node, scores, sink *Value) *Value {
	top := n.Reduce(graph.Maximum, scores, 3)
	if sink != nil {
		top = n.Max(top, sink)
	}
	top = n.Where(n.Equal(top, math.Inf(-1)), 0, top)
	e := n.Exp(n.Sub(scores, top))
	total := n.Sum(e, 3)
	if sink != nil {
		total = n.Add(total, n.Exp(n.Sub(sink, top)))
	}
	return n.Over(e, total)
}
