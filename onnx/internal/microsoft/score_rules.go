package microsoft

import (
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"NGramRepeatBlock": {1: nGramRepeatBlock}}) }

// scoreRules are the inputs by which a search adjusts the scores of the next token. Any may be nil.
type scoreRules struct {
	g                            *generator
	minLength, repetitionPenalty *Value
	vocabulary, firstVocabulary  *Value // 0 for a token that is forbidden: always, or right after each prompt
	temperature                  *Value
	timestamps                   *Value // 1 to hold Whisper to its rules for them
}

// forbid gives tokens the lowest score that is finite.
func forbid(n *Node, scores, isForbidden *Value) *Value {
	return n.Where(n.Broadcast(isForbidden, scores.Shape...), -math.MaxFloat32, scores)
}

// apply takes scores of [rows, vocabulary].
func (r scoreRules) apply(sequences, scores *Value) *Value {
	n, length, words := r.g.n, sequences.Shape[1], scores.Shape[1]
	if r.repetitionPenalty != nil {
		penalty, isUsed := n.Widen(n.Reshape(r.repetitionPenalty)), among(n, sequences, n.Of(dtype.Bool, true), words)
		scores = n.Where(isUsed, n.Where(n.Less(scores, 0), n.Mul(scores, penalty), n.Div(scores, penalty)), scores)
	}
	if size := n.Int("no_repeat_ngram_size", 0); size > 0 {
		scores = forbid(n, scores, repeatsNGram(n, sequences, size, words))
	}
	if r.vocabulary != nil {
		scores = forbid(n, scores, n.Equal(n.Conform(r.vocabulary, "vocab_mask", words), 0))
	}
	if prompt := r.g.prompt; r.firstVocabulary != nil && length == prompt.Shape[1] {
		scores = forbid(n, scores, n.Equal(r.g.forBeams(n.Conform(r.firstVocabulary, "prefix_vocab_mask", prompt.Shape[0], words), 0), 0))
	}
	if r.minLength != nil {
		scores = forbid(n, scores, n.And(n.Less(length, n.Reshape(r.minLength)), n.Equal(n.Iota(words), n.Int("eos_token_id", 0))))
	}
	if r.temperature != nil {
		temperature := n.Widen(n.Reshape(r.temperature))
		scores = n.Div(scores, n.Where(n.Less(0, temperature), temperature, 1))
	}
	if r.timestamps != nil {
		scores = n.Where(n.Equal(n.Reshape(r.timestamps), 1), timestampRules(n, sequences, scores), scores)
	}
	return scores
}

// among tells which words of the vocabulary stand in each row of tokens, at a place where counts holds.
func among(n *Node, tokens, counts *Value, words dim.Expr) *Value {
	none := n.Full(dtype.Bool, false, tokens.Shape[0], words)
	return n.Emit("ScatterElements", importer.Attrs{"axis": 1, "reduction": "max"}, none, tokens, n.Broadcast(counts, tokens.Shape...))
}

// repeatsNGram tells which next tokens would complete an n-gram that a sequence already has.
func repeatsNGram(n *Node, sequences *Value, size int, words dim.Expr) *Value {
	if size == 1 {
		return among(n, sequences, n.Of(dtype.Bool, true), words)
	}
	length, before := sequences.Shape[1], dim.Const(size-1)
	contexts := n.Op(graph.Window{Axis: 1, Size: before, Stride: 1, Dilation: 1}, n.PadAxis(sequences, 1, -1, before, dim.Expr{}))
	isSame := n.Equal(n.Slice(contexts, 1, dim.Expr{}, length), n.Slice(contexts, 1, length, dim.One))
	return among(n, sequences, n.Squeeze(n.Reduce(graph.Minimum, isSame, 2), 2), words)
}

func nGramRepeatBlock(n *Node) {
	ids, scores, size := n.In(0), n.In(1), n.Int("ngram_size", 0)
	if ids.Rank() != 2 || scores.Rank() != 2 || size < 1 {
		graph.Failf("it needs two matrices and a positive ngram_size, but got %v, %v and %d", ids.Dense(), scores.Dense(), size)
	}
	ids = n.Conform(ids, "input_ids", scores.Shape[0], ids.Shape[1])
	n.Return(n.Where(repeatsNGram(n, ids, size, scores.Shape[1]), math.Inf(-1), scores))
}

// timestampRules makes Whisper's timestamps, which are the last words of its vocabulary, come in pairs
// around the text and never go back.
func timestampRules(n *Node, sequences, scores *Value) *Value {
	const latestStart = 50 // one second
	word, length := n.Index(scores.Shape, 1), sequences.Shape[1]
	isAny := func(attributes ...string) *Value {
		is := n.Of(dtype.Bool, false)
		for _, name := range attributes {
			is = n.Or(is, n.Equal(word, n.Int(name, -1)))
		}
		return is
	}
	zero := n.Int("beginning_timestamp_token_id", -1)
	sequences, place := n.Cast(sequences, dtype.Int64), n.Index(sequences.Shape, 1)
	isStamp, wasStamp := n.LessEqual(zero, word), n.LessEqual(zero, sequences)
	stampAt := func(is *Value) *Value { return n.Reduce(graph.Maximum, n.And(wasStamp, is), 1) }
	hasBegun := stampAt(n.Less(place, length.Plus(-1))) // there is a token after the first timestamp
	endsInStamp := stampAt(n.Equal(place, length.Plus(-1)))
	closesText := n.And(endsInStamp, n.And(hasBegun, n.Not(stampAt(n.Equal(place, length.Plus(-2))))))
	latest := n.TakeAlong(sequences, 1, n.Reduce(graph.Maximum, n.Where(wasStamp, place, 0), 1))

	for _, isForbidden := range []*Value{
		isAny("no_timestamps_token_id", "start_of_lm_token_id"),
		n.And(hasBegun, isAny("decoder_start_token_id", "translate_token_id", "transcribe_token_id")),
		n.Where(closesText, n.Less(word, n.Int("eos_token_id", 0)), n.And(endsInStamp, isStamp)),
		n.And(isStamp, n.Less(word, n.Where(closesText, latest, n.Add(latest, 1)))),
		n.And(n.Not(hasBegun), n.Less(zero+latestStart, word)),
	} {
		scores = forbid(n, scores, isForbidden)
	}
	// Where a timestamp of any kind is likelier than each word of text, there must be one.
	anyStamp := n.Emit("ReduceLogSumExp", nil, forbid(n, scores, n.Not(isStamp)), n.Vector(dim.One))
	return forbid(n, scores, n.And(n.Not(isStamp), n.Less(n.Reduce(graph.Maximum, forbid(n, scores, isStamp), 1), anyStamp)))
}
