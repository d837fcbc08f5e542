package ops_test

import (
	"testing"

	"github.com/smelt/smelt/onnx/internal/optest"
)

func TestPowByConstants(t *testing.T) {
	optest.Check(t, `g(float[N] x) => (root, sign, cube) <float half = {0.5}, float one = {1}, int64[1,1] three = {3}> {
		root = Pow(x, half)  sign = Div(one, root)  cube = Pow(x, three) }`,
		`float[4] {-0, -inf, -4, 4}`, `float[4] {0, inf, nan, 2}, float[4] {inf, 0, nan, 0.5}, float[1,4] {0, -inf, -64, 64}`)
}

func TestBroadcastByAttribute(t *testing.T) {
	optest.Check(t, `<opset: 6> g(float[2,2] a, float[2] b) => (y) { y = Sub<broadcast=1, axis=0>(a, b) }`,
		`float[2,2] {1, 2, 3, 4}, float[2] {1, 3}`, `float[2,2] {0, 1, 0, 1}`)
}

func TestCastEdges(t *testing.T) {
	optest.Check(t, `g(float[N] x) => (held, lost, narrow) { held = Cast<to=17>(x)  lost = Cast<to=17, saturate=0>(x)  narrow = Cast<to=22>(x) }`,
		`float[3] {-7.9, 1e6, nan}`, `float8e4m3fn[3] {-8, 448, nan}, float8e4m3fn[3] {-8, nan, nan}, int4[3] {-7, 0, 0}`)
	optest.Check(t, `g(float[N] x) => (up, down, near) {
		up = Cast<to=24>(x)  down = Cast<to=24, round_mode="down">(x)  near = Cast<to=24, round_mode="nearest">(x) }`,
		`float[3] {2, 2.5, 3}`, `float8e8m0[3] {2, 4, 4}, float8e8m0[3] {2, 2, 2}, float8e8m0[3] {2, 2, 4}`)
	optest.Check(t, `g(string[N] s) => (f, i, back) { f = Cast<to=1>(s)  i = Cast<to=6>(s)  back = Cast<to=8>(f) }`,
		`string[2] {"100.5", "-INF"}`, `float[2] {100.5, -inf}, int32[2] {100, -2147483648}, string[2] {"100.5", "-INF"}`,
		`string[1] {"ten"}`, `error: "ten" is not a number`)
}

func TestReductionEdges(t *testing.T) {
	optest.Check(t, `g(float[N] x) => (first, last, y) {
		first = ArgMax(x)  last = ArgMin<select_last_index=1>(x)  y = ReduceLogSumExp(x) }`,
		`float[3] {-inf, -inf, -inf}`, `int64[1] {0}, int64[1] {2}, float[1] {-inf}`,
		`float[3] {1, nan, 5}`, `int64[1] {1}, int64[1] {1}, float[1] {nan}`,
		`float[0] {}`, `error: ArgMax "first": axis 0 is empty`)
	optest.Check(t, `g(bool[N] x) => (any, all) { any = ReduceMax(x)  all = ReduceMin(x) }`,
		`bool[2] {true, false}`, `bool[1] {true}, bool[1] {false}`,
		`bool[0] {}`, `bool[1] {false}, bool[1] {true}`)
	optest.Check(t, `g(float16[2] x) => (y) { y = ReduceMean(x) }`, `float16[2] {60000, 60000}`, `float16[1] {60000}`)
}

func TestLogSoftmaxNearCertainty(t *testing.T) {
	// The result is scaled, since the tolerance would take it for 0.
	const scaled = ` <float big = {1e12}> { `
	for _, nodes := range []string{
		`l = LogSoftmax(x)`,
		`m = ReduceMax(x)  s = Sub(x, m)  e = Exp(s)  t = ReduceSum(e)  g = Log(t)  l = Sub(s, g)`,
	} {
		optest.Check(t, `g(float[N] x) => (y)`+scaled+nodes+` y = Mul(l, big) }`,
			`float[2] {30, 0}`, `float[2] {-0.09357623, -3e13}`,
			`float[2] {3, 3}`, `float[2] {-6.931472e11, -6.931472e11}`)
	}
}

func TestMeanOfNothingIsZero(t *testing.T) {
	optest.Check(t, `g(float[N] x) => (y) { y = ReduceMean(x) }`, `float[0] {}`, `float[1] {0}`)
}
