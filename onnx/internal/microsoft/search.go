package microsoft

import (
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

// A search is a loop around its decoder, and is built of primitives like any other op.
func init() {
	register(importer.Ops{
		"GreedySearch":      {1: greedySearch},
		"Sampling":          {1: sampling},
		"BeamSearch":        {1: func(n *Node) { beamSearch(n, n.Int("model_type", 0), nil) }},
		"WhisperBeamSearch": {1: whisperBeamSearch},
	})
}

// searchOneBeam is a search in which pick takes one token from the scores of each sequence.
func searchOneBeam(n *Node, state func(logits *Value) []*Value, pick func(scores *Value, state []*Value) (*Value, []*Value)) (*Value, []*Value) {
	n.Expect("eos_token_id", "pad_token_id")
	g, logits, cache := startGenerator(n, n.Int("model_type", 0), dim.One, n.Opt(6), nil)
	rules := scoreRules{g: g, minLength: n.Opt(2), repetitionPenalty: n.Opt(3), vocabulary: n.Opt(4), firstVocabulary: n.Opt(5)}
	initial := append([]*Value{n.Full(dtype.Bool, false, logits.Shape[0], dim.One)}, state(logits)...)
	sequences, final, _ := g.generate(logits, cache, initial, func(sequences, logits *Value, state []*Value) choice {
		tokens, next := pick(rules.apply(sequences, logits), state[1:])
		isDone := n.Or(state[0], n.Equal(tokens, n.Int("eos_token_id", 0)))
		return choice{tokens: n.Where(isDone, n.Int("pad_token_id", 0), tokens), isDone: isDone, state: append([]*Value{isDone}, next...)}
	})
	return g.padded(sequences), final[1:]
}

func greedySearch(n *Node) {
	sequences, _ := searchOneBeam(n, func(*Value) []*Value { return nil }, func(scores *Value, _ []*Value) (*Value, []*Value) {
		return n.Emit("ArgMax", importer.Attrs{"axis": 1}, scores), nil
	})
	n.Return(sequences)
}

func sampling(n *Node) {
	initial := func(logits *Value) []*Value {
		seed := n.Of(dtype.Int64, 0)
		if given := n.Opt(8); given != nil {
			seed = n.Cast(n.Reshape(given), dtype.Int64)
		}
		return []*Value{n.Max(n.Apply("mod", seed, minStdModulus), 1), logits}
	}
	sequences, final := searchOneBeam(n, initial, func(scores *Value, state []*Value) (*Value, []*Value) {
		if temperature := n.Float("temperature", 1); temperature > 0 {
			scores = n.Div(scores, temperature)
		}
		if present := n.Opt(7); present != nil {
			scores = n.Sub(scores, n.Mul(n.Cast(n.Conform(present, "presence_mask", scores.Shape...), scores.Elem), n.Float("presence_penalty", 0)))
		}
		scores = nucleus(n, scores)
		fractions, seed := minStdFractions(n, state[0], scores.Shape[0])
		return ops.Draw(n, scores, n.Unsqueeze(fractions, 1)), []*Value{seed, scores}
	})
	n.Return(sequences, final[1])
}

// nucleus filters all but the likeliest tokens whose probabilities add up to top_p.
func nucleus(n *Node, scores *Value) *Value {
	best := ranked(n, scores, scores.Shape[1], true)
	ahead := n.Emit("CumSum", importer.Attrs{"exclusive": true}, n.Softmax(best[0], 1), n.Of(dtype.Int64, 1))
	isKept := n.LessEqual(ahead, n.Float("top_p", 0))
	if !n.Flag("custom", false) {
		isKept = n.Or(isKept, n.Less(n.Index(scores.Shape, 1), n.Int("min_tokens_to_keep", 0)))
	}
	return n.Emit("ScatterElements", importer.Attrs{"axis": 1}, scores, best[1], n.Where(isKept, best[0], n.Float("filter_value", -1e20)))
}

const minStdModulus = 1<<31 - 1

// minStdFractions draws numbers in [0, 1) from Park and Miller's minimal standard generator, two states
// to each, and returns its next state. GNU's C++ library does the same, so a seed gives the text that it
// gives in ONNX Runtime on Linux.
func minStdFractions(n *Node, state *Value, count dim.Expr) (fractions, next *Value) {
	final, stacks := n.For(count, []*Value{state}, func(_ *Value, carried []*Value) (*Value, []*Value, []*Value) {
		state, fraction := carried[0], n.Of(dtype.Float64, 0)
		for range 2 {
			state = n.Apply("rem", n.Mul(state, 16807), minStdModulus)
			fraction = n.Div(n.Add(fraction, n.Cast(n.Sub(state, 1), dtype.Float64)), minStdModulus-1)
		}
		return nil, []*Value{state}, []*Value{fraction}
	})
	return stacks[0], final[0]
}

func whisperBeamSearch(n *Node) {
	if n.Wants(3) || n.Opt(13) != nil {
		graph.Failf("its output cross_qk and its input extra_decoding_ids are not supported: export the model without them")
	}
	beamSearch(n, n.Int("model_type", 2), n.Opt(14))
}

// beamSearch keeps the likeliest open sequences of each prompt, and as many of the best that have ended.
func beamSearch(n *Node, modelType int, temperature *Value) {
	n.Expect("eos_token_id", "pad_token_id")
	beams, returned := n.Size(n.OneSize(n.In(3))), n.Size(n.OneSize(n.In(4)))
	n.Require(graph.Exceeds(dim.One, returned).Add(graph.Exceeds(returned, beams)), "it cannot return {} sequences from {} beams", returned, beams)
	g, logits, cache := startGenerator(n, modelType, beams, n.Opt(9), n.Opt(10))
	b := beam{g, scoreRules{g, n.Opt(2), n.Opt(6), n.Opt(7), n.Opt(8), temperature, nil}, n.Of(dtype.Float32, 1)}
	if processor := n.Opt(11); modelType == 2 { // only Whisper has one
		b.rules.timestamps = processor
	}
	if given := n.Opt(5); given != nil {
		b.lengthPenalty = n.Widen(n.Reshape(given))
	}
	shape := []dim.Expr{g.prompt.Shape[0], beams}
	initial := beamState{
		// The beams start alike, so all but one are handicapped, or they would pick the same tokens.
		totals: n.Broadcast(n.Where(n.Equal(n.Index(shape, 1), 0), n.Of(dtype.Float32, 0), -1e9), shape...),
		isDone: n.Full(dtype.Bool, false, shape[0], dim.One),
		merits: n.Full(dtype.Float32, math.Inf(-1), shape...),
		ended:  n.Full(dtype.Int32, 0, shape[0], beams, g.maxLength),
	}
	sequences, final, scores := g.generate(logits, cache, initial.values(), b.choose)
	last := beamStateOf(final)
	last = b.end(last, sequences, last.totals, n.Not(last.isDone))

	elem := importer.DeclaredType(g.decoder.Outputs[0]).Elem
	results := []*Value{n.Slice(last.ended, 1, dim.Expr{}, returned), n.Slice(last.merits, 1, dim.Expr{}, returned), scores, nil, nil}
	if n.Wants(4) {
		n.Expect("no_speech_token_id")
		first := n.Take(n.Softmax(logits, 1), 1, n.Of(dtype.Int64, n.Int("no_speech_token_id", 0)))
		results[4] = n.Take(first, 0, n.Mul(n.Iota(shape[0]), beams))
	}
	for i, x := range results {
		if i > 0 && x != nil && elem.IsFloat() {
			results[i] = n.Cast(x, elem)
		}
	}
	n.Return(results...)
}

type beam struct {
	*generator
	rules         scoreRules
	lengthPenalty *Value
}

type beamState struct {
	totals *Value // the sum of the log probabilities of each open sequence: [batch, beams]
	isDone *Value // [batch, 1]
	ended  *Value // the best sequences that have ended, in order: [batch, beams, max_length]
	merits *Value // of those, or -inf where there is none yet
}

func (s beamState) values() []*Value   { return []*Value{s.totals, s.isDone, s.ended, s.merits} }
func beamStateOf(v []*Value) beamState { return beamState{v[0], v[1], v[2], v[3]} }

// merit makes the totals of sequences of different lengths comparable.
func (b beam) merit(totals *Value, length dim.Expr) *Value {
	return b.n.Div(totals, b.n.Apply("pow", length, b.lengthPenalty))
}

// end ranks those of sequences for which isEnded holds among the ones that ended before.
func (b beam) end(s beamState, sequences, totals, isEnded *Value) beamState {
	n := b.n
	best := ranked(n, n.Concat(1, s.merits, n.Where(isEnded, b.merit(totals, sequences.Shape[1]), math.Inf(-1))), b.beams, true)
	all := n.Concat(1, s.ended, n.Reshape(b.padded(sequences), s.ended.Shape...))
	s.ended, s.merits = n.TakeAlong(all, 1, n.Broadcast(n.Unsqueeze(best[1], 2), s.ended.Shape...)), best[0]
	return s
}

func (b beam) choose(sequences, logits *Value, state []*Value) choice {
	n, s := b.n, beamStateOf(state)
	batch, rows, words := s.totals.Shape[0], logits.Shape[0], logits.Shape[1]
	scores := n.Reshape(b.rules.apply(sequences, n.Emit("LogSoftmax", nil, logits)), batch, b.beams, words)
	scores = n.Add(scores, n.Unsqueeze(s.totals, 2))

	// Each beam can end in one way, so twice as many candidates hold enough that go on.
	best := ranked(n, n.Reshape(scores, batch, b.beams.Mul(words)), b.beams.Times(2), true)
	totals, tokens := best[0], n.Apply("rem", best[1], words)
	parents := n.Add(n.Div(best[1], words), n.Mul(n.Index(totals.Shape, 0), b.beams))
	isEnd := n.Equal(tokens, n.Int("eos_token_id", 0))
	leading := func(x *Value) *Value { return n.Slice(x, 1, dim.Expr{}, b.beams) }
	next := b.end(s, n.Take(sequences, 0, n.Reshape(leading(parents), rows)), leading(totals), n.And(leading(isEnd), n.Not(s.isDone)))

	worst := n.Slice(next.merits, 1, b.beams.Plus(-1), dim.One)
	isSettled := n.Less(math.Inf(-1), worst)
	if !n.Flag("early_stopping", false) {
		isSettled = n.And(isSettled, n.LessEqual(b.merit(n.Slice(totals, 1, dim.Expr{}, dim.One), sequences.Shape[1]), worst))
	}
	open := ranked(n, n.Cast(isEnd, dtype.Int32), b.beams, false)[1]
	ofOpen := func(x *Value, onceDone int) *Value { return n.Where(s.isDone, onceDone, n.TakeAlong(x, 1, open)) }
	next.totals, next.isDone = ofOpen(totals, 0), n.Or(s.isDone, isSettled)
	c := choice{
		tokens: n.Reshape(ofOpen(tokens, n.Int("pad_token_id", 0)), rows, dim.One), parents: n.Reshape(ofOpen(parents, 0), rows),
		isDone: next.isDone, state: next.values(),
	}
	if n.Wants(2) {
		c.scores = scores
	}
	return c
}
