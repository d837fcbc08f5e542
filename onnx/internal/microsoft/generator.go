package microsoft

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

// generator runs the subgraphs of a search for text: those of GPT-2, or of an encoder and a decoder
// such as T5's and Whisper's. Each step takes the sequences so far and a KV cache, with a row for each
// beam of each prompt, and gives the logits of the next token and the next cache.
type generator struct {
	n         *Node
	beams     dim.Expr
	maxLength dim.Expr
	decoder   importer.Subgraph
	isGPT     bool
	prompt    *Value            // the first tokens of each sequence: [batch, length]
	fixed     map[string]*Value // inputs of the decoder that no step changes, by name
	cross     []*Value          // the keys and values of the encoder's result
	counted   *Value            // for GPT-2, the position of the token that follows the prompt
}

// startGenerator reads the prompts once, whatever the count of beams. mask and forced may be nil.
func startGenerator(n *Node, modelType int, beams dim.Expr, mask, forced *Value) (g *generator, logits *Value, cache []*Value) {
	g = &generator{n: n, beams: beams, maxLength: n.Size(n.OneSize(n.In(1))), decoder: n.Subgraph("decoder"), isGPT: modelType == 0}
	if modelType < 0 || modelType > 2 {
		graph.Failf("its model_type is %d, but must be 0 for GPT-2, 1 for T5 or 2 for Whisper", modelType)
	}
	if g.isGPT {
		logits, cache = g.readPrompt(mask)
	} else {
		logits, cache = g.encode(mask, forced)
	}
	length := g.prompt.Shape[1]
	n.Require(graph.Exceeds(length.Plus(1), g.maxLength), "its max_length of {} leaves no room after a prompt of {} tokens", g.maxLength, length)
	for _, name := range slices.Sorted(maps.Keys(g.fixed)) {
		g.fixed[name] = g.forBeams(g.fixed[name], 0)
	}
	for i, x := range g.cross {
		g.cross[i] = g.forBeams(x, 0)
	}
	for i, x := range cache {
		if x = g.forBeams(x, g.rowAxis()); g.sharesBuffers() {
			x = n.Extend(x, g.rowAxis()+2, g.maxLength)
		}
		cache[i] = x
	}
	return g, g.forBeams(logits, 0), cache
}

// rowAxis is where the cache has its sequences. GPT-2 stacks keys and values on an axis before that.
func (g *generator) rowAxis() int {
	if g.isGPT {
		return 1
	}
	return 0
}

// sharesBuffers reports whether the decoder's cache has room for max_length positions from the start.
func (g *generator) sharesBuffers() bool {
	return slices.ContainsFunc(g.decoder.Inputs, func(input onnxpb.ValueInfo) bool { return input.Name == "past_sequence_length" })
}

// forBeams repeats each prompt's part of x for each of its beams.
func (g *generator) forBeams(x *Value, axis int) *Value {
	n, batch := g.n, g.prompt.Shape[0]
	x = n.Conform(x, "the result of a subgraph", graph.With(x.Shape, importer.Axis(axis, x.Rank()), batch)...)
	repeated := n.Broadcast(n.Unsqueeze(x, axis+1), slices.Insert(slices.Clone(x.Shape), axis+1, g.beams)...)
	return n.Reshape(repeated, graph.With(x.Shape, axis, batch.Mul(g.beams))...)
}

// readPrompt starts GPT-2, whose prompts may be padded anywhere.
func (g *generator) readPrompt(mask *Value) (logits *Value, cache []*Value) {
	n, first := g.n, g.decoder
	g.prompt = tokenMatrix(n, n.In(0), "input_ids")
	isToken := n.Cast(n.Not(n.Equal(g.prompt, n.Int("pad_token_id", 0))), dtype.Int32)
	mask, g.counted = cmp.Or(mask, isToken), n.Sum(isToken, 1)
	g.fixed = map[string]*Value{"attention_mask": n.Conform(mask, "attention_mask", g.prompt.Shape...)}
	if n.Has("init_decoder") {
		first = n.Subgraph("init_decoder")
	}
	for _, input := range first.Inputs {
		if strings.HasPrefix(input.Name, "past_") && input.Name != "past_sequence_length" {
			cache = append(cache, g.emptyPast(input))
		}
	}
	positions := n.Mul(isToken, n.Sub(n.Op(graph.Scan{By: graph.Sum, Axis: 1}, isToken), 1))
	named := g.bufferInputs(g.prompt.Shape[0], dim.One, dim.Expr{})
	named["input_ids"], named["position_ids"], named["attention_mask"] = g.prompt, positions, g.fixed["attention_mask"]
	return g.results(g.run(first, named, cache), len(cache))
}

// emptyPast is a layer of GPT-2's cache before the first token, in the sizes that its input declares.
func (g *generator) emptyPast(input onnxpb.ValueInfo) *Value {
	t := importer.DeclaredType(input)
	if t.Rank() != 5 || t.Shape[2] == graph.AnySize || t.Shape[4] == graph.AnySize {
		graph.Failf("its decoder's input %q must be declared as [2, batch, heads, positions, size], with numbers for heads and size", input.Name)
	}
	return g.n.Full(t.Elem, 0, dim.Const(2), g.prompt.Shape[0], t.Shape[2], g.capacity(), t.Shape[4])
}

// capacity is the count of positions in a cache that holds none yet.
func (g *generator) capacity() dim.Expr {
	if g.sharesBuffers() {
		return g.maxLength
	}
	return dim.Expr{}
}

// encode starts an encoder and a decoder. Most encoders also take the decoder's first step.
func (g *generator) encode(mask, forced *Value) (logits *Value, cache []*Value) {
	n, source, encoder := g.n, g.n.In(0), g.n.Subgraph("encoder")
	batch := source.Shape[importer.Axis(0, source.Rank())]
	if g.prompt = forced; forced == nil {
		n.Expect("decoder_start_token_id")
		g.prompt = n.Full(dtype.Int32, n.Int("decoder_start_token_id", -1), batch, dim.One)
	}
	g.prompt = tokenMatrix(n, g.prompt, "decoder_input_ids")
	g.prompt = n.Conform(g.prompt, "decoder_input_ids", batch, g.prompt.Shape[1])
	g.fixed = map[string]*Value{}
	if source.Elem.IsInt() {
		if mask == nil { // only leading padding is hidden, since a last token may be spelled as padding is
			isToken := n.Cast(n.Not(n.Equal(tokenMatrix(n, source, "input_ids"), n.Int("pad_token_id", 0))), dtype.Int32)
			mask = n.Op(graph.Scan{By: graph.Maximum, Axis: 1}, isToken)
		}
		g.fixed["encoder_input_ids"], g.fixed["encoder_attention_mask"] = source, n.Conform(mask, "attention_mask", source.Shape...)
	}
	named := maps.Clone(g.fixed)
	named["encoder_input_ids"], named["decoder_input_ids"] = source, g.prompt
	for i, x := range g.run(encoder, named, nil) {
		switch name := encoder.Outputs[i].Name; {
		case name == "logits":
			logits = g.lastLogits(x)
		case name == "encoder_hidden_states":
			g.fixed[name] = x
		default:
			cache = append(cache, x)
		}
	}
	if logits != nil {
		cache, g.cross = slices.Clip(cache[:len(cache)/2]), cache[len(cache)/2:]
		return logits, cache
	}
	g.cross, cache = cache, nil
	for _, x := range g.cross {
		cache = append(cache, n.Full(x.Elem, 0, graph.With(x.Shape, importer.Axis(2, x.Rank()), g.capacity())...))
	}
	named = g.bufferInputs(batch, dim.One, dim.Expr{})
	maps.Copy(named, g.fixed)
	named["input_ids"] = g.prompt
	return g.results(g.run(g.decoder, named, slices.Concat(cache, g.cross)), len(cache))
}

func tokenMatrix(n *Node, x *Value, what string) *Value {
	if x.Rank() != 2 || x.Elem != dtype.Int32 {
		graph.Failf("its %s are %v, but must be int32 [batch, sequence]", what, x.Dense())
	}
	return x
}

// step runs the decoder on the last token of each sequence.
func (g *generator) step(sequences *Value, cache []*Value) (logits *Value, next []*Value) {
	n, rows, length, time := g.n, sequences.Shape[0], sequences.Shape[1], g.rowAxis()+2
	// A loop gives each value's length a symbol of its own, which would hide that they are one.
	held := cache[0].Shape[time]
	if g.sharesBuffers() {
		held = g.maxLength
	} else if g.isGPT {
		held = n.Size(length.Plus(-1))
	}
	cache = slices.Clone(cache)
	for i, x := range cache {
		cache[i] = n.Conform(x, "the cache", graph.With(x.Shape, time, held)...)
	}
	named := g.bufferInputs(g.prompt.Shape[0], g.beams, length.Plus(-1))
	maps.Copy(named, g.fixed)
	named["input_ids"] = n.Slice(sequences, 1, length.Plus(-1), dim.One)
	if t := importer.DeclaredType(g.decoder.Inputs[0]); g.isGPT {
		added := length.Sub(g.prompt.Shape[1])
		named["position_ids"] = n.Add(g.forBeams(g.counted, 0), added.Plus(-1))
		named["attention_mask"] = n.PadAxis(named["attention_mask"], 1, 1, dim.Expr{}, added)
	} else if t.Rank() != 2 || t.Shape[1] != dim.One { // it takes whole sequences
		named["input_ids"] = sequences
	}
	logits, next = g.results(g.run(g.decoder, named, slices.Concat(cache, g.cross)), len(cache))
	for i, x := range next {
		if !g.sharesBuffers() {
			held = x.Shape[importer.Axis(time, x.Rank())]
		}
		next[i] = n.Conform(x, "the decoder's present", graph.With(cache[i].Shape, time, held)...)
	}
	return n.Conform(logits, "the logits", rows, logits.Shape[1]), next
}

// bufferInputs are those of a decoder that shares buffers. The search moves each beam's past into its
// own row, so the indirection changes nothing.
func (g *generator) bufferInputs(batch, beams, used dim.Expr) map[string]*Value {
	n, shape := g.n, []dim.Expr{batch, beams, g.maxLength}
	return map[string]*Value{
		"past_sequence_length": n.Full(dtype.Int32, used, dim.One),
		"beam_width":           n.Full(dtype.Int32, beams, dim.One),
		"cache_indirection":    n.Broadcast(n.Cast(n.Index(shape, 1), dtype.Int32), shape...),
	}
}

// run gives each input of a subgraph the value of its name, or else the next of rest.
func (g *generator) run(sub importer.Subgraph, named map[string]*Value, rest []*Value) []*Value {
	var in []*Value
	for _, input := range sub.Inputs {
		if x := named[input.Name]; x != nil {
			in = append(in, x)
		} else if len(rest) > 0 {
			in, rest = append(in, rest[0]), rest[1:]
		} else if !slices.ContainsFunc(sub.Initializers, func(t *onnxpb.Tensor) bool { return t.Name == input.Name }) {
			graph.Failf("it has no value for its subgraph's input %q", input.Name)
		}
	}
	out := sub.Inline(in...)
	for i, x := range out {
		out[i] = g.n.Ranked(x)
	}
	return out
}

// results divides a decoder's outputs.
func (g *generator) results(out []*Value, cached int) (logits *Value, cache []*Value) {
	if cached == 0 || len(out) <= cached {
		graph.Failf("its decoder must take a past and give logits and a present, but takes %d past values and gives %d in all", cached, len(out))
	}
	return g.lastLogits(out[0]), out[1 : 1+cached]
}

// lastLogits returns those of the last position, without any columns that only pad the vocabulary.
func (g *generator) lastLogits(x *Value) *Value {
	n := g.n
	if x.Rank() != 3 {
		graph.Failf("its logits are %v, but must be [batch, sequence, vocabulary]", x.Dense())
	}
	if size := n.Int("vocab_size", -1); size > 0 {
		x = n.Slice(x, 2, dim.Expr{}, dim.Const(size))
	}
	return n.Widen(n.Squeeze(n.Slice(x, 1, x.Shape[1].Plus(-1), dim.One), 1))
}

// A strategy picks the next tokens.
type strategy func(sequences, logits *Value, state []*Value) choice

type choice struct {
	tokens  *Value   // [rows, 1]
	parents *Value   // the row that each token continues, or nil for its own
	isDone  *Value   // for each prompt
	state   []*Value // for the next choice
	scores  *Value   // to record, or nil
}

// generate extends the sequences until all are done or max_length long. It returns them, the last state
// of the strategy, and a stack of the scores that it recorded, if any.
func (g *generator) generate(logits *Value, cache, state []*Value, choose strategy) (sequences *Value, final []*Value, scores *Value) {
	n, states := g.n, len(state)
	advance := func(sequences, logits *Value, state, cache []*Value) (more *Value, carried, recorded []*Value) {
		c := choose(sequences, logits, state)
		if c.parents != nil {
			sequences, cache = n.Take(sequences, 0, c.parents), slices.Clone(cache)
			for i, x := range cache {
				cache[i] = n.Take(x, g.rowAxis(), c.parents)
			}
		}
		if c.scores != nil {
			recorded = append(recorded, c.scores)
		}
		more = n.Reshape(n.Reduce(graph.Maximum, n.Not(c.isDone), graph.Axes(c.isDone.Rank())...))
		return more, slices.Concat([]*Value{n.Concat(1, sequences, n.Cast(c.tokens, dtype.Int32))}, c.state, cache), recorded
	}
	more, carried, first := advance(g.forBeams(g.prompt, 0), logits, state, cache)
	steps := g.maxLength.Sub(carried[0].Shape[1])
	carried, stacks := n.Loop(n.Of(dtype.Int64, steps), more, carried, func(_ *Value, carried []*Value) (*Value, []*Value, []*Value) {
		next, cache := g.step(carried[0], carried[1+states:])
		return advance(carried[0], n.Conform(next, "the logits", logits.Shape...), carried[1:1+states], cache)
	})
	if len(first) > 0 {
		scores = n.Extend(n.Concat(0, n.Unsqueeze(first[0], 0), stacks[0]), 0, n.Size(steps.Plus(1)))
	}
	return carried[0], carried[1 : 1+states], scores
}

// padded fills sequences up to max_length.
func (g *generator) padded(sequences *Value) *Value {
	return g.n.PadAxis(sequences, 1, g.n.Int("pad_token_id", 0), dim.Expr{}, g.maxLength.Sub(sequences.Shape[1]))
}
