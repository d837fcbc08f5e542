package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/onnx/internal/importer"
)

// Exporters spell a list of tensors as a sequence, even where its length is fixed. The ops here see
// through those: they work on the list, so that its tensors keep their symbolic dims and fuse, and
// the call that would have made the sequence is left dead.

func init() {
	register(importer.Ops{
		"SequenceEmpty":      {11: func(n *Node) { n.Return(emptySequence(n, n.Elem("dtype", dtype.Float32))) }},
		"SequenceConstruct":  {11: sequenceConstruct},
		"SequenceLength":     {11: func(n *Node) { n.Return(sequenceLength(n, sequenceIn(n))) }},
		"SequenceAt":         {11: sequenceAt},
		"SequenceInsert":     {11: sequenceInsert},
		"SequenceErase":      {11: sequenceErase},
		"SplitToSequence":    {11: splitToSequence},
		"ConcatFromSequence": {11: concatFromSequence},
		"SequenceMap":        {17: sequenceMap},
	})
}

// maxListed is the most tensors in a list that grows or that a split makes. It keeps a graph from
// growing with the square of a chain of inserts, or with the size of a tensor.
const maxListed = 64

func sequenceIn(n *Node) *Value {
	if n.Any(0) == nil || n.Any(0).Kind != value.Sequence {
		graph.Failf("its first input must be a sequence")
	}
	return n.Any(0)
}

func emptySequence(n *Node, elem dtype.Type) *Value {
	return n.Call("SequenceOf", graph.Container(value.Sequence, graph.Type{Elem: elem, AnyRank: true}))
}

// sequenceOf makes a sequence of at least one item.
func sequenceOf(n *Node, items []*Value) *Value {
	t := items[0].Type
	for _, item := range items {
		t = importer.Join(t, item.Type)
	}
	return n.Call("SequenceOf", graph.Container(value.Sequence, t), items...)
}

// listed returns the items of a sequence, if the graph shows them.
func listed(sequence *Value) ([]*Value, bool) { return calledWith(sequence, "SequenceOf") }

// listedAt is like listed, and also returns a position counted from the start. That must be known,
// and lie at an item or past the last by beyond.
func listedAt(n *Node, sequence, position *Value, beyond int) (items []*Value, at int, ok bool) {
	items, isListed := listed(sequence)
	p, isKnown := scalar(n, position)
	if !isListed || !isKnown || p < -float64(len(items)) || p >= float64(len(items)+beyond) {
		return nil, 0, false
	}
	if p < 0 {
		return items, int(p) + len(items), true
	}
	return items, int(p), true
}

func positionIn(n *Node, i int) *Value { return n.Cast(n.Reshape(n.In(i)), dtype.Int64) }

func sequenceConstruct(n *Node) {
	n.Return(sequenceOf(n, append([]*Value{n.Given(0)}, n.AnyFrom(1)...)))
}

func sequenceLength(n *Node, sequence *Value) *Value {
	if items, ok := listed(sequence); ok {
		return n.Of(dtype.Int64, len(items))
	}
	return countItems(n, sequence)
}

func sequenceAt(n *Node) {
	sequence, position := sequenceIn(n), positionIn(n, 1)
	if items, at, ok := listedAt(n, sequence, position, 0); ok {
		n.Return(items[at])
		return
	}
	n.Return(n.Call("SequenceAt", *sequence.Item, sequence, position))
}

func sequenceInsert(n *Node) {
	sequence, item, position := sequenceIn(n), n.Given(1), n.Opt(2)
	if position == nil {
		position = sequenceLength(n, sequence)
	} else {
		position = positionIn(n, 2)
	}
	if items, at, ok := listedAt(n, sequence, position, 1); ok && len(items) < maxListed {
		n.Return(sequenceOf(n, slices.Insert(items, at, item)))
		return
	}
	t := item.Type
	if !n.IsEmpty(sequence) {
		t = importer.Join(*sequence.Item, t)
	}
	n.Return(n.Call("SequenceInsert", graph.Container(value.Sequence, t), sequence, position, item))
}

func sequenceErase(n *Node) {
	sequence, position := sequenceIn(n), n.Of(dtype.Int64, -1)
	if n.Opt(1) != nil {
		position = positionIn(n, 1)
	}
	if items, at, ok := listedAt(n, sequence, position, 0); ok && len(items) > 1 && len(items) <= maxListed {
		n.Return(sequenceOf(n, slices.Delete(items, at, at+1)))
		return
	}
	n.Return(n.Call("SequenceErase", sequence.Type, sequence, position))
}

func splitToSequence(n *Node) {
	x, lengths := n.In(0), n.Opt(1)
	axis, drop := n.Axis(x, 0), lengths == nil && !n.Flag("keepdims", true)
	extent, shape := x.Shape[axis], graph.With(x.Shape, axis, graph.AnySize)
	switch {
	case lengths == nil:
		lengths, shape[axis] = n.Full(dtype.Int64, 1, extent), dim.One
	case lengths.Rank() == 0:
		chunk := n.OneSize(lengths)
		n.Require(graph.Exceeds(dim.One, chunk), "it cannot split into pieces of {}", chunk)
		starts := n.Mul(n.Iota(n.Size(extent.CeilDiv(n.Size(chunk)))), chunk)
		lengths = n.Min(n.Sub(extent, starts), chunk)
	}
	if drop {
		shape = slices.Delete(shape, axis, axis+1)
	}
	if count, ok := lengths.Len().Const(); !ok || count == 0 || count > maxListed || !x.IsPlain() {
		n.Return(n.Call("SplitToSequence", graph.Container(value.Sequence, graph.Tensor(x.Elem, shape...)),
			x, n.Of(dtype.Int64, axis), n.Cast(lengths, dtype.Int64), n.Of(dtype.Bool, drop)))
		return
	}
	pieces := n.Split(x, axis, n.Sizes(lengths)...)
	for i, piece := range pieces {
		if drop {
			pieces[i] = n.Squeeze(piece, axis)
		}
	}
	n.Return(sequenceOf(n, pieces))
}

func concatFromSequence(n *Node) {
	n.Expect("axis")
	sequence, axis, stack := sequenceIn(n), n.Int("axis", 0), n.Flag("new_axis", false)
	if items, _ := listed(sequence); len(items) > 0 && sequence.Item.IsPlain() {
		for i, item := range items {
			if stack {
				items[i] = n.Unsqueeze(item, axis)
			}
		}
		n.Return(concat(n, axis, items))
		return
	}
	t := *sequence.Item
	if t.IsRanked() && stack {
		t.Shape = slices.Insert(slices.Clone(t.Shape), importer.Axis(axis, t.Rank()+1), graph.AnySize)
	} else if t.IsRanked() {
		t.Shape = graph.With(t.Shape, importer.Axis(axis, t.Rank()), graph.AnySize)
	}
	n.Return(n.Call("ConcatFromSequence", t, sequence, n.Of(dtype.Int64, axis), n.Of(dtype.Bool, stack)))
}

func sequenceMap(n *Node) {
	body, inputs, length := n.Subgraph("body"), n.AnyFrom(0), sequenceLength(n, sequenceIn(n))
	for _, v := range inputs[1:] {
		if v.Kind == value.Sequence {
			first, other := n.OneSize(length), n.OneSize(sequenceLength(n, v))
			n.Require(first.Sub(other), "it maps sequences of the lengths {} and {}", first, other)
		}
	}
	// A loop gives each of these the type of what its first iteration inserts.
	empty := slices.Repeat([]*Value{emptySequence(n, dtype.Float32)}, len(body.Outputs))
	results, _ := n.Loop(length, n.Of(dtype.Bool, true), empty, func(count *Value, mapped []*Value) (*Value, []*Value, []*Value) {
		items := slices.Clone(inputs)
		for i, v := range inputs {
			if v.Kind == value.Sequence {
				items[i] = n.Emit("SequenceAt", nil, v, count)
			}
		}
		next := body.Inline(items...)
		for i, item := range next {
			next[i] = n.Emit("SequenceInsert", nil, mapped[i], item)
		}
		return nil, next, nil
	})
	n.Return(results...)
}
