package microsoft

import (
	"cmp"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

func init() {
	register(importer.Ops{
		"MurmurHash3":            {1: murmurHash3},
		"NGramHashMapping":       {1: nGramHashMapping},
		"VarlenNGramHashMapping": {1: packedNGramHashMapping},
	})
}

// murmurHash3 is how scikit-learn's FeatureHasher begins.
func murmurHash3(n *Node) {
	x := n.In(0)
	y := n.Call("MurmurHash3", graph.Tensor(dtype.Uint32, x.Shape...), x, n.Cast(n.Of(dtype.Int64, n.Int("seed", 0)), dtype.Uint32))
	if !n.Flag("positive", true) {
		y = n.Cast(y, dtype.Int32)
	}
	n.Return(y)
}

// nGrams hashes the n-grams that end at each token, for looking them up in a table of embeddings.
type nGrams struct {
	packedBatch
	ids, past              *Value // [tokens] and [batch, longest-1]
	segments, pastSegments *Value // likewise, or nil
	eos                    *Value // or nil
	blank                  *Value // stands for a token before the start
}

func nGramsOf(p packedBatch, ids, past, eos, segments, pastSegments *Value) nGrams {
	n := p.n
	n.Expect("pad_id", "max_ngram_size", "n_head_per_ngram")
	if n.Int("max_ngram_size", 0) < 2 || n.Int("n_head_per_ngram", 0) < 1 {
		graph.Failf("it needs a max_ngram_size of 2 or more, and a positive n_head_per_ngram")
	}
	g := nGrams{p, ids, past, segments, pastSegments, eos, n.Of(ids.Elem, n.Int("pad_id", 0))}
	if eos != nil {
		g.blank = n.Reshape(eos)
	}
	shape := []dim.Expr{p.batch, dim.Const(n.Int("max_ngram_size", 0) - 1)}
	g.past = n.Conform(cmp.Or(past, n.Broadcast(g.blank, shape...)), "past_ids", shape...)
	if segments != nil && pastSegments == nil { // the past is in the segment of the first token
		g.pastSegments = n.Broadcast(n.Unsqueeze(n.Take(n.Extend(segments, 0, p.tokens.Plus(1)), 0, p.starts), 1), shape...)
	}
	return g
}

// hashes returns [tokens, heads]. offsets may be nil.
func (g nGrams) hashes(offsets *Value) *Value {
	n, longest := g.n, g.past.Shape[1].Plus(1)
	distances := n.Iota(longest)
	window := g.behind(g.past, g.ids, distances)
	isCut := n.Full(dtype.Bool, false, window.Shape...)
	if n.Flag("reset_on_eos", false) && g.eos != nil {
		isCut = n.And(n.Equal(window, g.blank), n.Less(0, distances))
	}
	if g.segments != nil {
		isCut = n.Or(isCut, n.Not(n.Equal(g.behind(g.pastSegments, g.segments, distances), n.Unsqueeze(g.segments, 1))))
	}
	window = n.Where(n.Less(0, n.Op(graph.Scan{By: graph.Sum, Axis: 1}, n.Cast(isCut, dtype.Int32))), g.blank, window)
	terms := n.Mul(window, n.Slice(n.In(1), 0, dim.Expr{}, longest))

	const limit = 64 // each order is a node
	if n.Static(longest) > limit {
		graph.FailPastLimit("its max_ngram_size is %v, past the limit of %d", longest, limit)
	}
	mix, mixes := n.Slice(terms, 1, dim.Expr{}, dim.One), []*Value{}
	for j := 1; j < n.Static(longest); j++ {
		mix = n.Apply("xor", mix, n.Slice(terms, 1, dim.Const(j), dim.One))
		mixes = append(mixes, mix)
	}
	each := n.Int("n_head_per_ngram", 0)
	heads := dim.Const(len(mixes)).Times(each)
	return n.Biased(n.Apply("mod", ops.Stretch(n, n.Concat(1, mixes...), 1, each, heads), n.Conform(n.In(2), "vocab_sizes", heads)), offsets)
}

func nGramHashMapping(n *Node) {
	ids, segments := n.In(0), n.Opt(6)
	if ids.Rank() != 2 {
		graph.Failf("its input_ids are %v, but must be [batch, sequence]", ids.Dense())
	}
	if segments != nil {
		segments = n.Reshape(segments, ids.Len())
	}
	g := nGramsOf(packedEvenly(n, ids.Shape[0], ids.Shape[1]), n.Reshape(ids, ids.Len()), n.Opt(3), n.Opt(5), segments, nil)
	y := g.hashes(n.Opt(4))
	n.Return(n.Reshape(y, ids.Shape[0], ids.Shape[1], y.Shape[1]), g.historyAfter(g.past, g.ids, g.lengths))
}

func packedNGramHashMapping(n *Node) {
	ids, segments := n.Conform(n.In(0), "input_ids", n.In(0).Len()), n.Opt(7)
	if segments != nil || n.Wants(2) {
		segments = n.Conform(n.In(7), "segment_ids", ids.Shape...)
	}
	g := nGramsOf(packedBy(n, n.In(3), ids.Len()), ids, n.Opt(4), n.Opt(6), segments, n.Opt(8))
	var presentSegments *Value
	if segments != nil {
		presentSegments = g.historyAfter(g.pastSegments, segments, g.lengths)
	}
	isCaptured := g.captured(n.Opt(9))
	updates := g.historyAfter(g.past, ids, n.Where(isCaptured, n.Add(n.Index(isCaptured.Shape, 1), 1), 0))
	n.Return(g.hashes(n.Opt(5)), g.historyAfter(g.past, ids, g.lengths), presentSegments, n.Where(n.Unsqueeze(isCaptured, 2), updates, n.Int("pad_id", 0)))
}
