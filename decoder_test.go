package smelt_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/smelt/smelt"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestEmptyCachesTakeTheirShapesFromTheGraph(t *testing.T) {
	for name, c := range map[string]struct {
		model  string
		inputs smelt.Values
		want   []int // the shape of k after one step
	}{
		"a head size that the file leaves free": {cacheModel(strings.Replace(grouped, "%", "", 1)), nil, []int{2, 2, 3, 4}},
		"a sliding window":                      {cacheModel(strings.Replace(grouped, "%", sliding, 1)), nil, []int{2, 2, 5, 4}},
		"a batch with no name": {"g(float[?,3] x, float[2,?,3] k, float[1] v) => (keys, values) { keys = Add(k, x)  values = Neg(v) }",
			smelt.Values{"x": smelt.Tensor(make([]float32, 3), 1, 3)}, []int{2, 1, 3}},
	} {
		for _, target := range targets {
			if c.inputs == nil {
				c.inputs = step(seeded(), 0, 3, 0)
			}
			stream := must(compile(t, c.model, smelt.Target(target)).NewStream(map[string]string{"k": "keys", "v": "values"}))
			if err := stream.Run(t.Context(), c.inputs, smelt.Values{}); err != nil {
				t.Errorf("%s, %s: %v", name, target, err)
			} else if got := must(stream.Caches())["k"].Shape(); !slices.Equal(got, c.want) {
				t.Errorf("%s, %s: the cache has shape %v, want %v", name, target, got, c.want)
			}
		}
	}
}

func TestAStateOfUnknownSizeMustBeGiven(t *testing.T) {
	const text = "g(float x, float[room] state) => (next) { next = Add(state, x) }"
	stream := must(compile(t, text).NewStream(map[string]string{"state": "next"}))
	inputs := smelt.Values{"x": smelt.Tensor([]float32{1})}
	expectError(t, stream.Run(t.Context(), inputs, smelt.Values{}), "neither says how large room is")
	if inputs["state"] = floats(1, 2); stream.Run(t.Context(), inputs, smelt.Values{}) != nil {
		t.Error("a state that was given is refused")
	}
	expectError(t, stream.Rewind(0), "NewDecoder")
}

// echo is a decoder that caches 100*position + token, and gives its whole cache where the mask is 1.
const echo = `g(int64[B,S] input_ids, int64[B,T] attention_mask, int64[B,S] position_ids, int64[B,P,1] "past_key_values.0.key")
	=> (y, "present.0.key") <int64 hundred = {100}, int64[1] last = {2}> {
	place = Mul(position_ids, hundred)  sum = Add(place, input_ids)  rows = Unsqueeze(sum, last)
	"present.0.key" = Concat<axis=1>("past_key_values.0.key", rows)
	all = Squeeze("present.0.key", last)  y = Mul(all, attention_mask)
}`

// say runs a decoder on a batch of two, and compares what it gives.
func say(t *testing.T, stream *smelt.Stream, inputs smelt.Values, tokens []int64, want ...int64) {
	t.Helper()
	outputs := smelt.Values{}
	inputs["input_ids"] = smelt.Tensor(tokens, 2, len(tokens)/2)
	if err := stream.Run(t.Context(), inputs, outputs); err != nil {
		t.Error(err)
	} else if got := must(smelt.Data[int64](outputs["y"])); !slices.Equal(got, want) || stream.Position() != len(want)/2 {
		t.Errorf("got %v at position %d, want %v", got, stream.Position(), want)
	}
}

func TestADecoderIsForkedRewoundAndRestored(t *testing.T) {
	for _, target := range targets {
		model := compile(t, echo, smelt.Target(target))
		stream, padded := must(model.NewDecoder()), smelt.Tensor([]int64{0, 1, 1, 1}, 2, 2)
		say(t, stream, smelt.Values{"attention_mask": padded}, []int64{9, 1, 2, 3}, 0, 1, 2, 103)
		say(t, stream, smelt.Values{}, []int64{4, 5}, 0, 1, 104, 2, 103, 205)

		var forks sync.WaitGroup
		for token := range int64(3) {
			forks.Go(func() {
				say(t, must(stream.Fork()), smelt.Values{}, []int64{token, 0}, 0, 1, 104, 200+token, 2, 103, 205, 300)
			})
		}
		forks.Wait()

		saved := must(stream.Caches())
		expectError(t, stream.Rewind(4), "at position 3")
		if err := stream.Rewind(2); err != nil {
			t.Fatal(err)
		}
		expectError(t, stream.Run(t.Context(), smelt.Values{"input_ids": smelt.Tensor([]int64{1}, 1, 1)}, smelt.Values{}), "has 1 sequences")
		say(t, stream, smelt.Values{}, []int64{6, 7, 8, 9}, 0, 1, 106, 207, 2, 103, 208, 309)

		restored := must(model.NewDecoder())
		say(t, restored, saved, []int64{1, 2}, 9, 1, 104, 301, 2, 103, 205, 302) // a cache does not say what is padding
		if err := restored.Rewind(1); err != nil {
			t.Fatal(err)
		}
		say(t, restored, smelt.Values{}, []int64{1, 2}, 9, 101, 2, 102)

		stream.Reset()
		say(t, must(stream.Fork()), smelt.Values{}, []int64{1, 2}, 1, 2)
	}
}

func TestAWarmDecoderAllocatesNothing(t *testing.T) {
	stream := must(compile(t, echo).NewDecoder())
	inputs, outputs := smelt.Values{"input_ids": smelt.Tensor([]int64{1}, 1, 1)}, smelt.Values{}
	steps := func() {
		for range 20 {
			if err := stream.Run(t.Context(), inputs, outputs); err != nil {
				t.Fatal(err)
			}
		}
	}
	steps()
	steps()
	if n := testing.AllocsPerRun(2, func() { _ = stream.Rewind(1); steps() }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAMergedDecoderKeepsTheCacheOfItsEncoder(t *testing.T) {
	const text = `g(int64[B,S] input_ids, int64[B,E] source, int64[B,kept] "past_key_values.0.encoder.key", bool[1] use_cache_branch)
		=> (y, "present.0.encoder.key") {
		y, "present.0.encoder.key" = If<
			then_branch = a() => (old, none) { old = Identity("past_key_values.0.encoder.key")  none = Constant<value = int64[0,1] {}>() },
			else_branch = b() => (fresh, keys) { keys = Neg(source)  fresh = Identity(keys) }
		>(use_cache_branch)
	}`
	for _, target := range targets {
		stream, outputs := must(compile(t, text, smelt.Target(target)).NewDecoder()), smelt.Values{}
		for step, want := range []int64{-1, -1, -1, -1, -5} {
			if step >= 3 && stream.Rewind(4-step) != nil {
				t.Fatal("the stream cannot be rewound")
			}
			inputs := smelt.Values{"input_ids": smelt.Tensor([]int64{0}, 1, 1), "source": smelt.Tensor([]int64{int64(step + 1)}, 1, 1)}
			if err := stream.Run(t.Context(), inputs, outputs); err != nil {
				t.Fatal(err)
			}
			if got := must(smelt.Data[int64](outputs["y"])); !slices.Equal(got, []int64{want}) {
				t.Errorf("%s, step %d: got %v, want %d", target, step, got, want)
			}
		}
	}
}

func TestWhatADecoderCannotDoIsNamed(t *testing.T) {
	_, err := compile(t, sum).NewDecoder()
	expectError(t, err, `no input "past..."`)

	const recurrent = "g(int64[1,S] input_ids, int64[1,1] past_state) => (present_state) { n = ReduceSum(input_ids)  present_state = Add(past_state, n) }"
	stream := must(compile(t, recurrent).NewDecoder())
	expectError(t, stream.Run(t.Context(), nil, smelt.Values{}), `"input_ids" is missing`)
	for range 2 {
		if err := stream.Run(t.Context(), smelt.Values{"input_ids": smelt.Tensor([]int64{1}, 1, 1)}, smelt.Values{}); err != nil {
			t.Fatal(err)
		}
	}
	expectError(t, stream.Rewind(1), `"past_state" does not have a row for each token`)
}
