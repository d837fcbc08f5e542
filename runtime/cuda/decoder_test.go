package cuda

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/runtime/cuda/internal/gputest"
)

// lengths is how ONNX Runtime's builder gets the inputs of GroupQueryAttention from a mask.
const lengths = `one = Constant<value = int64[1] {1}>()  sum = ReduceSum<keepdims = 0>(mask, one)  less = Sub(sum, one)  last = Cast<to = 6>(less)
	total = Shape<start = 1>(mask)  length = Cast<to = 6>(total)`

// Each decoder takes x [1, N, 32], and keeps the caches k and v.
var decoders = map[string]string{
	"concat": `g(float[1,N,32] x, float[1,2,P,16] k, float[1,2,P,16] v, int64[1,T] mask) => (y, k2, v2) <float[32,32] w = noise(1024)> {
		q = MatMul(x, w)
		y, k2, v2 = Attention<q_num_heads = 2, kv_num_heads = 2, is_causal = 1>(q, x, q, "", k, v) }`,
	"splice": `g(float[1,N,32] x, float[1,2,P,16] k, float[1,2,P,16] v, int64[1,T] mask) => (y, k2, v2) <float[32,32] w = noise(1024)> {
		q = MatMul(x, w)
		` + lengths + `
		y, k2, v2 = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 2>(q, x, q, k, v, last, length) }`,
	"sliding": `g(float[1,N,32] x, float[1,2,24,16] k, float[1,2,24,16] v, int64[1,T] mask) => (y, k2, v2) {
		` + lengths + `
		y, k2, v2 = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 2, local_window_size = 16, sliding_window_cache = 1>(x, x, x, k, v, last, length) }`,
}

// The text outgrows its caches' first capacity, and several grids.
func TestDecoderReplaysOneGraphForEachToken(t *testing.T) {
	const prompt, warm, tokens = 9, 4, 150
	for name, text := range decoders {
		t.Run(name, func(t *testing.T) {
			if name == "sliding" && !*all {
				t.Skip("there is no -all")
			}
			traced, links := func() string { return "replay" }, map[string]string{"k": "k2", "v": "v2"}
			if !gputest.Real() {
				traced = gputest.Trace(t)
			}
			model := open(t, text)
			gpu, cpu := must[*smelt.Stream](t)(model.NewStream(links)), must[*smelt.Stream](t)(open(t, text, smelt.Target("auto")).NewStream(links))
			got, want, x := smelt.Values{}, smelt.Values{}, must[[]float32](t)(smelt.Data[float32](feed(model, map[string]int{"N": tokens})["x"]))
			captures, moves := 0, 0
			for from, length := 0, prompt; length <= tokens; from, length = length, length+1 {
				inputs := smelt.Values{
					"x": smelt.Tensor(x[32*from:32*length], 1, length-from, 32), "mask": smelt.Tensor(slices.Repeat([]int64{1}, length), 1, length),
				}
				must[any](t)(nil, errors.Join(gpu.Run(t.Context(), inputs, got), cpu.Run(t.Context(), inputs, want)))
				agree(t, got, want, 1e-5)
				lines := traced()
				if length <= prompt+warm {
					continue
				}
				// Launches show in the trace when they are captured.
				if strings.Contains(lines, "copy") {
					moves++
				} else if strings.Count(lines, "replay") != 1 || strings.Contains(lines[:strings.Index(lines, "replay")], "download") {
					t.Fatalf("token %d is not one graph:\n%s", length, lines)
				} else if strings.Contains(lines, "launch") {
					captures++
				}
			}
			if t.Logf("%d captures, %d moves", captures, moves); captures > 12 || name != "sliding" && moves != 1 {
				t.Errorf("%d tokens take %d captures, and move the caches %d times", tokens, captures, moves)
			}
		})
	}
}

// Outside a stream a splice copies the cache, a band of rows to a task.
func TestSpliceOutOfPlace(t *testing.T) {
	model, cpu := open(t, decoders["splice"]), open(t, decoders["splice"], smelt.Target("auto"))
	inputs := feed(model, map[string]int{"N": 3, "P": 600})
	inputs["mask"] = smelt.Tensor(slices.Repeat([]int64{1}, 258), 1, 258)
	agree(t, must[smelt.Values](t)(model.Run(t.Context(), inputs)), must[smelt.Values](t)(cpu.Run(t.Context(), inputs)), 1e-5)
}

func TestDecoderForksAndRewinds(t *testing.T) {
	const text = `g(int64[1,N] input_ids, float[1,2,P,1] past) => (logits, present) <int64[4] shape = {1, 1, -1, 1}, float[2,1,1] w = noise(2)> {
		f = Cast<to = 1>(input_ids)  r = Reshape(f, shape)  k = Mul(r, w)  present = Concat<axis = 2>(past, k)  logits = Neg(present) }`
	story := func(model *smelt.Model) smelt.Values {
		all, stream := smelt.Values{}, must[*smelt.Stream](t)(model.NewDecoder())
		step := func(name string, s *smelt.Stream, ids ...int64) {
			outputs := smelt.Values{}
			must[any](t)(nil, s.Run(t.Context(), smelt.Values{"input_ids": smelt.Tensor(ids, 1, len(ids))}, outputs))
			all[name] = outputs["logits"]
		}
		step("prompt", stream, 1, 2, 3)
		step("next", stream, 4)
		fork := must[*smelt.Stream](t)(stream.Fork())
		must[any](t)(nil, stream.Rewind(2))
		step("rewound", stream, 5)
		step("forked", fork, 6)
		all["cache"] = must[smelt.Values](t)(stream.Caches())["past"]
		return all
	}
	agree(t, story(open(t, text)), story(open(t, text, smelt.Target(settings.Reference))), 1e-6)
}
