package ops_test

import (
	"math"
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/onnx/internal/optest"
)

// draw runs a model, and returns the elements of its first output.
func draw(t *testing.T, model, inputs string) []float64 {
	t.Helper()
	outputs, err := optest.Run(optest.Parse(t, model), specialise.Options{}, onnxtext.Values(inputs))
	if err != nil {
		t.Fatal(err)
	}
	y := outputs[0]
	numbers := make([]float64, y.Len())
	for i := range numbers {
		numbers[i] = y.Elem.Float(y.Elem.Load(y.Data, i))
	}
	return numbers
}

func TestRandomOpsFollowTheirDistributions(t *testing.T) {
	normal := func(x float64) float64 { return math.Erfc(-(x-1)/2/math.Sqrt2) / 2 }
	steps := func(below ...float64) func(float64) float64 { return func(x float64) float64 { return below[int(x)] } }
	for nodes, atMost := range map[string]func(x float64) float64{
		"y = RandomUniform<seed = 1.0, shape = [200, 100], low = -1.0, high = 3.0>()": func(x float64) float64 { return (x + 1) / 4 },
		"y = RandomUniformLike<seed = 0.0, dtype = 10>(p)":                            func(x float64) float64 { return x },
		"y = RandomNormal<seed = 1.5, shape = [20000], mean = 1.0, scale = 2.0>()":    normal,
		"y = RandomNormalLike<seed = 2.0, dtype = 11, mean = 1.0, scale = 2.0>(p)":    normal,
		"y = Bernoulli<seed = 3.0>(p)":                                                steps(0.75, 1),
		"d = Dropout<seed = 4>(p, ratio, yes)  y = Round(d)":                          steps(0.875, 0.875, 1),
		"l = Log(odds)  y = Multinomial<seed = 5.0, sample_size = 20000>(l)":          steps(0.1, 0.1, 0.7, 1),
	} {
		ys := draw(t, `g() => (y) <float[1,4] odds = {1, 0, 6, 3}, float ratio = {0.875}, bool yes = {true}, int64[1] size = {20000}> {
			p = ConstantOfShape<value = float[1] {0.25}>(size)  `+nodes+" }", "")
		slices.Sort(ys)
		for i, y := range ys {
			// Kolmogorov's statistic exceeds 2/sqrt(n) in less than one sample of 1000.
			if share := float64(i+1) / float64(len(ys)); (i+1 == len(ys) || ys[i+1] != y) && math.Abs(share-atMost(y)) > 2/math.Sqrt(float64(len(ys))) {
				t.Errorf("%s: %v of the numbers are at most %v, want %v", nodes, share, y, atMost(y))
				break
			}
		}
	}
}

func TestSeeds(t *testing.T) {
	nested := func(attributes string) []float64 {
		return draw(t, `g(int64 n) => (y) { y = Loop<body = outer(i, c) => (c, rows) {
			rows = Loop<body = inner(j, d) => (d, r) { r = RandomUniform<dtype = 11, shape = [3]`+attributes+`>() }>(n, c) }>(n, "") }`, "int64 {4}")
	}
	a, b, other, x, y := nested(", seed = 7.0"), nested(", seed = 7.0"), nested(", seed = 8.0"), nested(""), nested("")
	if !slices.Equal(a, b) {
		t.Errorf("one seed gave %v, and then %v", a, b)
	}
	if all := slices.Concat(a, other, x, y); len(slices.Compact(slices.Sorted(slices.Values(all)))) != 4*4*4*3 {
		t.Errorf("numbers repeat between iterations, seeds or runs: %v", all)
	}
}

func TestRandomOpsRefuseIntegers(t *testing.T) {
	optest.Check(t, "g(int64[N] x) => (y) { y = RandomNormalLike(x) }", "int64[1] {1}", "error: cannot draw numbers of type int64")
}
