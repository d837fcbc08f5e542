package smelt_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

const (
	grouped = `y, keys, values = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=2%>(x, n, x, k, v, last, total)`
	sliding = ", local_window_size=5, sliding_window_cache=1"
)

// cacheModel has nodes that put x into the caches k and v. used and last are the positions of its first and last row.
func cacheModel(nodes string) string {
	return `g(float[B,S,8] x, bool[T] mask, int32[B] last, int32 used, float[B,2,P,W] k, float[B,2,P,W] v) => (y, keys, values)
		<int64[4] heads = {0, 0, 2, 4}> {
		length = Size(mask)  total = Cast<to=6>(length)  n = Neg(x)
		split = Reshape(x, heads)  rows = Transpose<perm=[0, 2, 1, 3]>(split)  ` + nodes + ` }`
}

func cachesInPlace(t *testing.T, text string) int {
	defaults, _ := settings.New([]smelt.Option{})
	source, err := compiler.Parse(onnxtext.Model(text).Encode(), defaults)
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	g, err := source.Graph(t.Context(), specialise.Spec{})
	if err != nil {
		t.Fatal(err)
	}
	return len(plan.CachesOf(g, plan.Link{Input: 4, Output: 1}, plan.Link{Input: 5, Output: 2}))
}

// step returns the inputs for so many positions after those that were seen, in a batch of two.
func step(random *rand.Rand, seen, length, lag int) smelt.Values {
	x := make([]float32, 2*length*8)
	for i := range x {
		x[i] = random.Float32()
	}
	last := int32(seen + length - 1)
	return smelt.Values{
		"x": smelt.Tensor(x, 2, length, 8), "mask": smelt.Tensor(make([]bool, seen+length), seen+length),
		"last": smelt.Tensor([]int32{last, last - int32(lag)}, 2), "used": smelt.Tensor([]int32{int32(seen)}),
	}
}

func zeroCache(rows int) *smelt.Value {
	return smelt.Tensor(make([]float32, 2*2*rows*4), 2, 2, rows, 4)
}

func TestCachesAreUpdatedInPlace(t *testing.T) {
	for name, c := range map[string]struct {
		nodes         string
		rows, inPlace int
	}{
		"growing":  {strings.Replace(grouped, "%", "", 1), 0, 2},
		"fixed":    {strings.Replace(grouped, "%", "", 1), 400, 2},
		"sliding":  {strings.Replace(grouped, "%", sliding, 1), 7, 2},
		"appended": {`y, keys, values = com.microsoft.MultiHeadAttention<num_heads=2>(x, n, x, "", "", "", k, v)`, 0, 2},
		"buffer":   {`y, keys, values = com.microsoft.MultiHeadAttention<num_heads=2>(x, n, x, "", "", "", k, v, used)`, 400, 2},
		"scattered": {`at = Cast<to=7>(last)  keys = TensorScatter<mode="circular">(k, rows, at)  values = TensorScatter(v, rows)
			both = Add(keys, values)  y = ReduceSum(both)`, 200, 2},
		"read later": {`keys = TensorScatter(k, rows)  values = TensorScatter(v, rows)  change = Sub(keys, k)  y = ReduceSum(change)`, 200, 1},
	} {
		t.Run(name, func(t *testing.T) {
			if n := cachesInPlace(t, cacheModel(c.nodes)); n != c.inPlace {
				t.Errorf("%d caches are updated in place, want %d", n, c.inPlace)
			}
			for _, target := range []string{"auto", "portable"} {
				model, random := compile(t, cacheModel(c.nodes), smelt.Target(target)), seeded()
				stream, err := model.NewStream(map[string]string{"k": "keys", "v": "values"})
				if err != nil {
					t.Fatal(err)
				}
				byHand, outputs, seen := smelt.Values{"keys": zeroCache(c.rows), "values": zeroCache(c.rows)}, smelt.Values{}, 0
				for i, length := range []int{6, 1, 1, 1, 1, 130, 1, 3, 200, 1} {
					inputs := step(random, seen, length, 2)
					if seen += length; i == 0 {
						inputs["k"], inputs["v"] = byHand["keys"], byHand["values"]
					}
					if err := stream.Run(t.Context(), inputs, outputs); err != nil {
						t.Fatal(err)
					}
					inputs["k"], inputs["v"] = byHand["keys"], byHand["values"]
					if byHand, err = model.Run(t.Context(), inputs); err != nil {
						t.Fatal(err)
					}
					if !slices.Equal(outputs["y"].Bytes(), byHand["y"].Bytes()) {
						t.Fatalf("%s, step %d: the stream differs from feeding back by hand", target, i)
					}
				}
			}
		})
	}
}

func TestASlidingCacheIsNotTrustedAfterAFailedRun(t *testing.T) {
	stream, err := compile(t, cacheModel(strings.Replace(grouped, "%", sliding, 1))).NewStream(map[string]string{"k": "keys", "v": "values"})
	if err != nil {
		t.Fatal(err)
	}
	random := seeded()
	run := func(seen, lag int, given bool) error {
		inputs := step(random, seen, 1, lag)
		if given {
			inputs["k"], inputs["v"] = zeroCache(7), zeroCache(7)
		}
		return stream.Run(t.Context(), inputs, smelt.Values{})
	}
	if run(0, 0, true) != nil || run(1, -9, false) == nil {
		t.Fatal("only a length past the total should fail")
	}
	if err := run(1, 0, false); err == nil || !strings.Contains(err.Error(), "give it again") {
		t.Errorf("got %v", err)
	}
	if err := run(0, 0, true); err != nil {
		t.Error(err)
	}
}

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }
