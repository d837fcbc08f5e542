package cuda

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/codegen/cudasrc"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/runtime/cuda/internal/gputest"
	"github.com/smelt/smelt/runtime/cuda/internal/nvidia"
)

// A trial gives the dims B and N sizes, and has a pattern for what then runs: see ran.
type trial struct {
	b, n int
	runs string
}

const (
	// maskedAttention has two heads of queries for each of keys.
	maskedAttention = `g(float[1,4,B,24] q, float[1,2,N,24] k, float[1,2,N,40] v, bool[N] seen) => (y) {
		y = Attention<softcap = 3.0>(q, k, v, seen) }`
	causalAttention = `g(float[1,2,N,16] q, float[1,2,N,16] k, float[1,2,N,16] v) => (y) { y = Attention<is_causal = 1>(q, k, v) }`
	fourBits        = `g(float[N,96] x, uint8[70,3,16] w, float[70,3] s, uint8[70,2] z) => (y) {
		y = com.microsoft.MatMulNBits<K = 96, N = 70, bits = 4, block_size = 32>(x, w, s, z) }`
	halfWeights   = `g(float[N,264] x, float16[520,264] w) => (y) { c = Cast<to = 1>(w)  y = Gemm<transB = 1>(x, c) }`
	residualBlock = `g(float[B,32,N,17] x, float[B,N,9,68] r) => (y) <float[68,32,3,3] w = noise(19584), float[68] b = noise(68)> {
		c = Conv<pads = [1,1,1,1], strides = [1,2]>(x, w, b)  t = Transpose<perm = [0,2,3,1]>(c)  s = Add(t, r)  y = Relu(s) }`
)

var schedules = []struct {
	name, text string
	option     smelt.Option
	part       float64 // of the largest result, by which any may be off; 1e-5 by default
	rare       bool    // it runs only with -all
	trials     []trial
}{
	{name: "dense", text: dense, trials: []trial{
		{n: 0, runs: "^$"}, {n: 1, runs: `^few_rows\[1 1\]$`}, {n: 7, runs: `^few_rows\[4 1\]$`}, {n: 9, runs: `^gemm\[64 true true 2\]$`}, {n: 70, runs: "^multiply bias plain$"},
	}},
	{name: "all that cuBLAS fuses", text: `g(float[B,300,N] a, float[B,300,110] b, float[100] bias, float[B,N,100] r) => (y)
		<int64[1] from = {5}, int64[1] to = {105}, int64[1] axis = {2}, float half = {0.5}> {
		t = Transpose<perm = [0,2,1]>(a)  c = Slice(b, from, to, axis)  p = MatMul(t, c)  h = Mul(p, half)  s = Add(r, h)  u = Add(s, bias)  y = Relu(u) }`,
		trials: []trial{{3, 50, "^multiply bias residual relu$"}, {2, 3, `^few_rows_across\[4\]$`}, {1, 70, `^gemm\[64 false false 4\]$`}}},
	{name: "large tiles", text: `g(float[B,N,20] a, float[B,20,68] b) => (y) { y = MatMul(a, b) }`, option: noLibraries,
		trials: []trial{{64, 130, `^gemm\[128 true false 4\]$`}}},
	{name: "any depth", text: `g(double[B,N] a, double[N,5] b) => (y) { y = MatMul(a, b) }`, part: 1e-13, rare: true,
		trials: []trial{{9, 0, "^gemm"}, {9, 301, "^gemm"}, {1, 0, "^few_rows"}, {1, 301, "^few_rows"}}},
	{name: "int64", text: `g(int64[N,7] a, int64[7,5] b) => (y) { y = MatMul(a, b) }`, rare: true, trials: []trial{{n: 9, runs: "^gemm"}}},
	{name: "many columns", text: `g(float[N,16] x, float[4099,16] w) => (y) { y = Gemm<transB = 1>(x, w) }`, rare: true,
		trials: []trial{{n: 1, runs: `^few_rows\[1 4\]$`}, {n: 5, runs: `^few_rows\[4 4\]$`}}},
	{name: "unaligned", text: `g(float[N,35] a, float[32,8] w) => (y) <int64[1] from = {1}, int64[1] to = {33}> { s = Slice(a, from, to, from)  y = MatMul(s, w) }`,
		rare: true, trials: []trial{{n: 10, runs: "^gemm"}}},
	{name: "bytes", text: `g(uint8[N,70] x) => (y) <float[70,20] w = noise(1400), float step = {0.01}, int8 zero = {0}, uint8 one = {1}> {
		q = QuantizeLinear(w, step, zero)  y = MatMulInteger(x, q, one) }`, trials: []trial{{n: 2, runs: "few_rows"}, {n: 70, runs: "gemm"}}},
	{name: "four bits", text: fourBits, trials: []trial{{n: 1, runs: `^few_rows\[1 1\]$`}, {n: 20, runs: "^gemm"}}},
	{name: "float16", text: `g(float16[N,264] x, float16[264,250] w) => (y) { p = MatMul(x, w)  y = Relu(p) }`, part: 1e-3,
		trials: []trial{{n: 20, runs: "^gemm"}, {n: 70, runs: "^multiply in 16 bits relu plain$"}}},
	{name: "bfloat16", text: `g(float[N,50] x, bfloat16[50,18] w) => (y) { c = Cast<to = 1>(w)  y = MatMul(x, c) }`, part: 3e-5, rare: true,
		trials: []trial{{n: 20, runs: "^gemm"}}},
	{name: "float32 by float16", text: halfWeights, trials: []trial{{n: 40, runs: "^gemm"}}},
	{name: "rounded factors", text: halfWeights, option: RoundFactors(), part: 1e-3, trials: []trial{{n: 40, runs: "^plain multiply in 16 bits$"}}},
	{name: "convolution", text: residualBlock, trials: []trial{{2, 5, `gemm\[64 true true 4\]$`}, {2, 17, "convolve bias residual relu$"}}},
	{name: "convolution in groups", text: `g(float[B,6,N] x, float[8,3,3] w) => (y) { y = Conv<group = 2, pads = [2,1], dilations = [2]>(x, w) }`,
		rare: true, trials: []trial{{2, 70, "gemm"}}},
	{name: "convolutions for the libraries", text: `g(float[1,64,N] x, float[128,64,1] v) => (y) <float[64,64,3] w = noise(12288)> {
		c = Conv<dilations = [2]>(x, w)  y = Conv(c, v) }`,
		rare: true, trials: []trial{{n: 600, runs: "convolve .*multiply"}}},
	{name: "attention", text: maskedAttention, trials: []trial{
		{70, 130, `attention\[64 true`}, {5, 0, "attention"}, {1, 5, "one_query"}, {3, 150, "one_query"}, {1, 0, "one_query"},
	}},
	{name: "causal attention", text: causalAttention, trials: []trial{{n: 140, runs: `attention\[32 true`}}},
	{name: "attention whose weights change", text: `g(float[N,8] q, float[8,N] k, float[N,130] v) => (y) { s = MatMul(q, k)  p = Softmax(s)  w = Sqrt(p)  y = MatMul(w, v) }`,
		trials: []trial{{n: 70, runs: `^attention\[128 false`}}},
	{name: "long reductions", text: `g(float[B,N] x) => (y, sum, first) { y = Softmax(x)  sum = ReduceSum(x)  first = ArgMax<axis = 1>(x) }`,
		trials: []trial{{2, 20000, "long_reduction.*long_reduction"}, {2, 100, "^(plain ?)+$"}}},
	{name: "scatter", text: `g(float[3,4] x, int64[N,4] at, float[N,4] u, int64[N,1] rows) => (y, z) {
		y = ScatterElements<reduction = "add">(x, at, u)  z = ScatterND(x, rows, u) }`, part: math.SmallestNonzeroFloat64, // the order is the reference's
		trials: []trial{{n: 300, runs: `scatter.*scatter`}}},
}

var tracedWork = regexp.MustCompile(`(?m)^(?:launch k(\d+).*|(multiply|convolve) \d+ of \S+(.*))$`)

// ran returns what a trace shows: each routine with its options, "plain" for any other kernel, and each
// call of a library with what it fuses.
func ran(trace string, functions []*cudasrc.Function) string {
	var words []string
	for _, match := range tracedWork.FindAllStringSubmatch(trace, -1) {
		if i, err := strconv.Atoi(match[1]); err != nil {
			words = append(words, match[2]+match[3])
		} else if r := functions[i].Routine; r != nil {
			words = append(words, fmt.Sprint(r.Name, r.Options))
		} else {
			words = append(words, "plain")
		}
	}
	return strings.Join(words, " ")
}

// watchFunctions returns where the functions of the last program that was loaded will be.
func watchFunctions(t *testing.T) *[]*cudasrc.Function {
	functions := new([]*cudasrc.Function)
	watch(t, func(p *plan.Program) { *functions = cudasrc.Functions(p) })
	return functions
}

// TestSchedules compares each schedule with the CPU, and makes sure that it is the one which ran.
func TestSchedules(t *testing.T) {
	functions := watchFunctions(t)
	for _, s := range schedules {
		t.Run(s.name, func(t *testing.T) {
			if s.rare && !*all {
				t.Skip("there is no -all")
			}
			traced, option := func() string { return "" }, s.option
			if !gputest.Real() {
				traced = gputest.Trace(t)
			}
			if option == nil {
				option = KeepOutputs()
			}
			model, cpu := open(t, s.text, option), open(t, s.text, smelt.Target("auto"))
			session, outputs := model.NewSession(), smelt.Values{}
			for _, trial := range s.trials {
				inputs := feed(model, map[string]int{"B": trial.b, "N": trial.n})
				must[any](t)(nil, session.Run(t.Context(), inputs, outputs))
				agree(t, outputs, must[smelt.Values](t)(cpu.Run(t.Context(), inputs)), cmp.Or(s.part, 1e-5))
				if got := ran(traced(), *functions); !gputest.Real() && !regexp.MustCompile(trial.runs).MatchString(got) {
					t.Errorf("with B = %d and N = %d it runs %q, want %q", trial.b, trial.n, got, trial.runs)
				}
			}
		})
	}
}

// TestRoutinesDoNotSpill has ptxas report on the routines of all the schedules, and of all their variants.
// Without -all it takes only the largest tiles, which need the most registers, on sm_90.
func TestRoutinesDoNotSpill(t *testing.T) {
	gputest.Need(t)
	functions, architectures := watchFunctions(t), []int{90}
	if *all {
		architectures = []int{80, 90}
	}
	for _, s := range schedules {
		if s.rare && !*all {
			continue
		}
		open(t, s.text)
		routines := slices.DeleteFunc(*functions, func(f *cudasrc.Function) bool {
			return f.Routine == nil || !*all && (len(f.Routine.Options) == 0 || f.Routine.Options[0] != 128)
		})
		for _, architecture := range architectures {
			if len(routines) == 0 {
				break
			}
			usages := must[map[string]nvidia.Usage](t)(nvidia.Usages(cudasrc.Module(routines), architecture, cudasrc.Options(true)))
			for _, f := range routines {
				u := usages[f.Name]
				t.Logf("%s, %s%v on sm_%d: %+v", s.name, f.Routine.Name, f.Routine.Options, architecture, u)
				if u.Registers == 0 || u.Spilled > 0 {
					t.Errorf("%s, %s on sm_%d: %+v", s.name, f.Routine.Name, architecture, u)
				}
			}
		}
	}
}

func TestOwnKernelTakesWhatALibraryDeclines(t *testing.T) {
	traced := gputest.Trace(t)
	t.Setenv("STANDIN_DECLINE", "1")
	model, cpu := open(t, withBothLibraries), open(t, withBothLibraries, smelt.Target("auto"))
	inputs := feed(model, nil)
	agree(t, must[smelt.Values](t)(model.Run(t.Context(), inputs)), must[smelt.Values](t)(cpu.Run(t.Context(), inputs)), 1e-5)
	if lines := traced(); strings.Contains(lines, "multiply") || strings.Contains(lines, "convolve") {
		t.Errorf("a library has run:\n%s", lines)
	}
}

// Each row has magnitudes of its own, far outside the range of float16 on either side.
func TestFloat16WeightsKeepTheRangeOfFloat32(t *testing.T) {
	model, cpu := open(t, halfWeights), open(t, halfWeights, smelt.Target("auto"))
	inputs, scales := feed(model, map[string]int{"N": 10}), []float32{1, 1e5, 1e-6, 1e30, 1e-30, 0, 3e4, 0.01, 1, 1}
	x := must[[]float32](t)(smelt.Data[float32](inputs["x"]))
	for i := range x {
		x[i] *= scales[i/264]
	}
	x[8*264], x[9*264] = float32(math.Inf(1)), float32(math.NaN())
	row := func(m *smelt.Model) func(int) smelt.Values {
		y := must[[]float32](t)(smelt.Data[float32](must[smelt.Values](t)(m.Run(t.Context(), inputs))["y"]))
		return func(i int) smelt.Values {
			return smelt.Values{fmt.Sprint("row ", i): smelt.Tensor(y[520*i:][:520], 520)}
		}
	}
	got, want := row(model), row(cpu)
	for i := range scales {
		agree(t, got(i), want(i), 1e-5)
	}
}
