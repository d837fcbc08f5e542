package smelt_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/smelt/smelt"
)

// decoder extends a cache and reads all of it, and keeps a running total that is no cache.
const decoder = `g(float[B,2,S] x, float[B,2,past] cache, float[B,2,1] total) => (y, longer, more) <int64[1] last = {2}> {
	n = Neg(x)  longer = Concat<axis=2>(cache, n)
	s = ReduceSum(x, last)  more = Add(total, s)
	all = ReduceSum(longer, last)  y = Concat<axis=2>(all, more, longer)
}`

var decoderLinks = map[string]string{"cache": "longer", "total": "more"}

func TestAStreamEqualsFeedingBackByHand(t *testing.T) {
	for _, target := range targets {
		model := compile(t, decoder, smelt.Target(target))
		stream, err := model.NewStream(decoderLinks)
		if err != nil {
			t.Fatal(err)
		}
		for _, batch := range []int{3, 1} {
			stream.Reset()
			byHand := smelt.Values{"longer": smelt.Tensor([]float32{}, batch, 2, 0), "more": smelt.Tensor(make([]float32, batch*2), batch, 2, 1)}
			outputs := smelt.Values{}
			// The lengths pass the capacity twice.
			for step, length := range []int{0, 5, 1, 1, 130, 1, 200, 1} {
				data := make([]float32, batch*2*length)
				for i := range data {
					data[i] = float32(step + i%7)
				}
				x := smelt.Tensor(data, batch, 2, length)
				inputs := smelt.Values{"x": x}
				if step == 5 {
					inputs["cache"] = byHand["longer"]
				}
				if _, err := model.Run(t.Context(), smelt.Values{"x": floats(1)}); err == nil || stream.Run(t.Context(), smelt.Values{"x": floats(1)}, outputs) == nil {
					t.Fatal("an input of the wrong rank was taken")
				}
				if err := stream.Run(t.Context(), inputs, outputs); err != nil {
					t.Fatal(err)
				}
				if byHand, err = model.Run(t.Context(), smelt.Values{"x": x, "cache": byHand["longer"], "total": byHand["more"]}); err != nil {
					t.Fatal(err)
				}
				if len(outputs) != 1 || !slices.Equal(outputs["y"].Bytes(), byHand["y"].Bytes()) {
					t.Fatalf("%s, batch %d, step %d: got %v, which differs from %v", target, batch, step, outputs, byHand["y"])
				}
			}
		}
	}
}

func TestAStreamGrowsInPlace(t *testing.T) {
	const text = "g(float[2,1] x, float[2,past] cache) => (y, longer) { longer = Concat<axis=1>(cache, x)  y = ReduceSum(longer) }"
	stream, err := compile(t, text).NewStream(map[string]string{"cache": "longer"})
	if err != nil {
		t.Fatal(err)
	}
	inputs, outputs, steps := smelt.Values{"x": smelt.Tensor([]float32{1, 2}, 2, 1)}, smelt.Values{}, 0
	step := func() {
		if steps++; stream.Run(t.Context(), inputs, outputs) != nil {
			t.Fatal("a step failed")
		}
	}
	step()
	step()
	if n := testing.AllocsPerRun(1, func() {
		for range 50 {
			step()
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
	if y, _ := smelt.Data[float32](outputs["y"]); y[0] != float32(3*steps) {
		t.Errorf("got %v after %d steps", y, steps)
	}
}

func TestAStreamThatIsResetUsesItsCachesAgain(t *testing.T) {
	const text = "g(float[1024,1] x, float[1024,past] cache) => (y, longer) { longer = Concat<axis=1>(cache, x)  y = ReduceSum(longer) }"
	stream := must(compile(t, text).NewStream(map[string]string{"cache": "longer"}))
	inputs, outputs := smelt.Values{"x": smelt.Tensor(slices.Repeat([]float32{1}, 1024), 1024, 1)}, smelt.Values{}
	var before, after runtime.MemStats
	for range 2 {
		runtime.ReadMemStats(&before)
		stream.Reset()
		for range 3 {
			must(0, stream.Run(t.Context(), inputs, outputs))
		}
		runtime.ReadMemStats(&after)
	}
	if y, bytes := must(smelt.Data[float32](outputs["y"])), after.TotalAlloc-before.TotalAlloc; y[0] != 3*1024 || bytes > 256<<10 {
		t.Errorf("got %v, and allocated %d bytes; the cache has room for 1 MiB", y, bytes)
	}
}

func TestBadLinksAreNamed(t *testing.T) {
	model := compile(t, decoder)
	for want, links := range map[string]map[string]string{
		`no input "cash"`:        {"cash": "longer"},
		`no output "cache"`:      {"cache": "cache"},
		`"more" is linked twice`: {"cache": "more", "total": "more"},
	} {
		_, err := model.NewStream(links)
		expectError(t, err, want)
	}
}
