package safety

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

func repeated(n int, format string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.NewReplacer("$i", fmt.Sprint(i), "$j", fmt.Sprint(i+1)).Replace(format))
	}
	return text.String()
}

func TestCompileLimits(t *testing.T) {
	for name, c := range map[string]struct {
		model     string
		low, high smelt.Limits
		refusal   string
	}{
		"nodes": {
			"g(float x) => (y) { y = local.F0(x) }" + repeated(8, "local.F$i(x) => (y) { t = local.F$j(x)  y = local.F$j(t) }") + "local.F8(x) => (y) { y = Neg(x) }",
			smelt.Limits{Nodes: 200}, smelt.Limits{Nodes: 1000}, "more nodes than the limit of 200",
		},
		"nesting": {
			"g(float x) => (y) { y = local.F0(x) }" + repeated(70, "local.F$i(x) => (y) { y = local.F$j(x) }") + "local.F70(x) => (y) { y = Neg(x) }",
			smelt.Limits{}, smelt.Limits{Nesting: 80}, "deeper than the limit of 64",
		},
		"rank of an input": {"g(float[" + repeated(39, "1,") + "2] x) => (y) { y = Neg(x) }", smelt.Limits{}, smelt.Limits{Rank: 40}, "limit of 32"},
		"rank of a result": {
			"g(float v0) => (v33) <int64[1] first = {0}> {" + repeated(33, "v$j = Unsqueeze(v$i, first) ") + "}",
			smelt.Limits{}, smelt.Limits{Rank: 33}, "33 axes, past the limit of 32",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := smelt.Compile(onnxtext.Model(c.model).Encode(), smelt.Limit(c.low))
			wantError(t, err, c.refusal)
			compile(t, c.model, smelt.Limit(c.high))
		})
	}
	_, err := smelt.Compile(nil, smelt.Limit(smelt.Limits{Rank: 65}))
	wantError(t, err, "rank above 64")
}

func TestAxesPastTheFoldingLimitAreLeftToTheRun(t *testing.T) {
	const text = `g(float[2,2] x) => (y) <int64[1] n = {4000000}, int64 zero = {0}> {
		all = Expand(zero, n)  axes = ReduceMax(all)  y = ReduceSum(x, axes) }`
	late, folded := compile(t, text), compile(t, text, smelt.Limit(smelt.Limits{FoldedBytes: 32 << 20}))
	if a, b := late.Outputs()[0].Type, folded.Outputs()[0].Type; a == b || b != "float32[1, 2]" {
		t.Errorf("the output is %s, and %s with room to fold", a, b)
	}
	if inputs := feed(late, "float[2,2] {1, 2, 3, 4}"); !same(run(t, late, inputs), run(t, folded, inputs)) {
		t.Error("the results differ")
	}
}

// Each of these 4,000 constants is small enough to fold, but together they are a gigabyte.
func TestFoldingIsBoundedInAll(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	model := compile(t, `g() => (v4000) <int64 zero = {0}, int64 n = {32000}, int64 one = {1}> {
		v0 = Range(zero, n, one) `+repeated(4000, "v$j = Neg(v$i) ")+"}")
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; taken > 600<<20 {
		t.Errorf("compiling took %d bytes", taken)
	}
	if got, _ := smelt.Data[int64](run(t, model, nil)["v4000"]); got[31999] != 31999 {
		t.Errorf("the last element is %d", got[31999])
	}
}

func TestMemoryLimit(t *testing.T) {
	const block = `<int64[1] n = {100000}, int64 first = {0}, int64[1] ten = {10}>`
	for name, text := range map[string]string{
		"one tensor":   `g(float x) => (y) ` + block + `{ m = Mul(n, ten)  y = Expand(x, m) }`,
		"many outputs": `g(float x) => (a, b, c) ` + block + `{ a = Expand(x, n)  b = Neg(a)  c = Abs(a) }`,
		"a stack":      `g(float x) => (y) ` + block + `{ y = Loop<body = b(i, go) => (go, v) { v = Expand(x, ten) }>("", "") }`,
		"doubling":     `g(float x) => (y) ` + block + `{ a = Expand(x, ten)  y = Loop<body = b(i, go, u) => (go, v) { v = Concat<axis = 0>(u, u) }>("", "", a) }`,
		"a sequence":   `g(float x) => (y) { s = SequenceEmpty()  y = Loop<body = b(i, go, u) => (go, v) { v = SequenceInsert(u, x) }>("", "", s) }`,
		"library call": `g(float x) => (y) ` + block + `{ a = Expand(x, n)  c = Unsqueeze(a, first)  b = NonZero(c)  y = Size(b) }`,
	} {
		t.Run(name, func(t *testing.T) {
			model := compile(t, text, smelt.MemoryLimit(1_000_000))
			for range 2 {
				_, err := model.Run(t.Context(), feed(model, "float {1}"))
				wantError(t, err, "past the limit of 1000000")
			}
		})
	}
}

// A loop may use more than the limit in all, and a model may run any number of times.
func TestFreedMemoryDoesNotCount(t *testing.T) {
	model := compile(t, `g(float x) => (y) <int64[1] n = {10000}, int64 trips = {100}, int64 first = {0}> {
		a = Expand(x, n)
		y = Loop<body = b(i, go, u) => (go, v) { s = SequenceConstruct(u, u)  v = SequenceAt(s, first) }>(trips, "", a) }`, smelt.MemoryLimit(1_000_000))
	for range 30 {
		run(t, model, feed(model, "float {1}"))
	}
}

func TestSizeThatNoMachineHas(t *testing.T) {
	if runtime.GOOS != "linux" || ^uint(0)>>32 == 0 {
		t.Skip("only Linux is asked, and this size needs 64 bits")
	}
	onTargets(t, func(t *testing.T, target smelt.Option) {
		model := compile(t, "g(float x, int64[2] n) => (y) { y = Expand(x, n) }", target, smelt.MemoryLimit(1<<62))
		_, err := model.Run(t.Context(), feed(model, "float {1}, int64[2] {1000000000, 1000000}"))
		wantError(t, err, "this machine cannot give")
	})
}

// Fusion never stores the padded value, so no allocation stands in the way of a loop that takes years.
func TestEndlessTaskIsRefused(t *testing.T) {
	for _, op := range []string{"ArgMin<axis = 1>(padded)", "ReduceSum(padded)", "ReduceMax<axes = [1]>(padded)"} {
		model := compile(t, "<opset: 13> g(float[2,7] x) => (y) <int64[4] pads = {0, 0, 0, 4000000000000000}> { padded = Pad(x, pads)  y = "+op+" }")
		_, err := model.Run(t.Context(), smelt.Values{"x": smelt.Tensor(make([]float32, 14), 2, 7)})
		wantError(t, err, "past the limit")
	}
}
