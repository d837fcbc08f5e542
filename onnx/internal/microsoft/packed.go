package microsoft

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

// packedBatch is a batch of sequences of different lengths, whose tokens lie end to end along one axis.
type packedBatch struct {
	n               *Node
	tokens, batch   dim.Expr
	starts, lengths *Value // of each sequence
}

// packedBy reads the offset of each sequence, followed by the count of all tokens.
func packedBy(n *Node, offsets *Value, tokens dim.Expr) packedBatch {
	if offsets.Rank() != 1 {
		graph.Failf("the offsets of its sequences are %v, but must be a vector", offsets.Dense())
	}
	offsets, batch := n.Cast(offsets, dtype.Int64), n.Size(offsets.Len().Plus(-1))
	starts := n.Slice(offsets, 0, dim.Expr{}, batch)
	lengths := n.Sub(n.Slice(offsets, 0, dim.One, batch), starts)
	// Lengths that add up to the last offset leave 0 for the first.
	last := n.Slice(offsets, 0, batch, dim.One)
	isValid := n.And(n.Equal(last, tokens), n.And(n.Equal(n.Sum(n.Abs(lengths), 0), last), n.Equal(n.Sum(lengths, 0), last)))
	n.Require(n.OneSize(n.Not(isValid)), "the offsets of its sequences must rise from 0 to the count of tokens, {}", tokens)
	return packedBatch{n, tokens, batch, starts, lengths}
}

// packedEvenly is for sequences that have one length.
func packedEvenly(n *Node, batch, length dim.Expr) packedBatch {
	return packedBatch{n, batch.Mul(length), batch, n.Mul(n.Iota(batch), length), n.Full(dtype.Int64, length, batch)}
}

// at returns the tokens at positions within the given sequences; the two broadcast. x is [tokens, ...].
// A negative position lies in history, [batch, positions, ...], which holds what came before each sequence.
func (p packedBatch) at(history, x, sequences, positions *Value) *Value {
	n, held := p.n, history.Shape[importer.Axis(1, history.Rank())]
	history = n.Conform(history, "the state", slices.Concat([]dim.Expr{p.batch, held}, x.Shape[1:])...)
	joined := n.Concat(0, x, n.Reshape(history, graph.With(x.Shape, 0, p.batch.Mul(held))...))
	start := n.Where(n.Less(positions, 0), n.Add(n.Mul(n.Add(sequences, 1), held), p.tokens), n.Take(p.starts, 0, sequences))
	return n.Take(joined, 0, n.Add(start, positions))
}

// behind returns, for each token, those that lie the given distances before it: [tokens, distances, ...].
func (p packedBatch) behind(history, x, distances *Value) *Value {
	n, token := p.n, p.n.Iota(p.tokens)
	sequence := n.Sub(n.Search(graph.UpperBound, p.starts, token), 1)
	position := n.Sub(token, n.Take(p.starts, 0, sequence))
	return p.at(history, x, n.Unsqueeze(sequence, 1), n.Sub(n.Unsqueeze(position, 1), distances))
}

// historyAfter returns the history that follows so many tokens of each sequence. counts is [batch, ...].
func (p packedBatch) historyAfter(history, x, counts *Value) *Value {
	n, held := p.n, history.Shape[1]
	counts = n.Unsqueeze(counts, -1)
	return p.at(history, x, n.Index(counts.Shape, 0), n.Add(n.Sub(n.Iota(held), held), counts))
}

// captured tells which of the first tokens of each sequence a speculative decoder wants to have
// recorded, so that it can undo them: [batch, state_update_capacity]. counts is nil if it wants none.
func (p packedBatch) captured(counts *Value) *Value {
	n, capacity := p.n, stateUpdateCapacity(p.n, counts)
	if counts == nil {
		return n.Full(dtype.Bool, false, p.batch, capacity)
	}
	return n.Less(n.Iota(capacity), n.Unsqueeze(n.Min(n.Cast(n.Conform(counts, "capture_count", p.batch), dtype.Int64), p.lengths), 1))
}

func stateUpdateCapacity(n *Node, counts *Value) dim.Expr {
	capacity := n.Int("state_update_capacity", 0)
	if capacity < 0 || (capacity > 0) != (counts != nil) {
		graph.Failf("it needs the input capture_count if and only if its state_update_capacity, %d, is positive", capacity)
	}
	return dim.Const(capacity)
}

// concatEach calls body so many times. It returns the first results, which may differ in length, joined
// along their first axis, and then a stack of each of the others. none is such a first result of length 0.
func concatEach(n *Node, times dim.Expr, none *Value, body func(i *Value) (*Value, []*Value)) []*Value {
	pieces, stacks := n.For(times, []*Value{n.Emit("SequenceEmpty", importer.Attrs{"dtype": none.Elem})}, func(i *Value, pieces []*Value) (*Value, []*Value, []*Value) {
		piece, stacked := body(i)
		return nil, []*Value{n.Emit("SequenceInsert", nil, pieces[0], piece)}, stacked
	})
	joined := n.Emit("ConcatFromSequence", importer.Attrs{"axis": 0}, n.Emit("SequenceInsert", nil, pieces[0], none))
	return append([]*Value{n.Conform(joined, "the result", graph.With(none.Shape, 0, joined.Shape[0])...)}, stacks...)
}
