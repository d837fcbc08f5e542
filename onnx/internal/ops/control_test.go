package ops_test

import (
	"testing"

	"github.com/smelt/smelt/onnx/internal/optest"
)

func TestIf(t *testing.T) {
	t.Run("branches differ in size", func(t *testing.T) {
		optest.Check(t, `g(bool c, float[N] x) => (y) {
			t = If<then_branch = a() => (p) { p = Concat<axis=0>(x, x) }, else_branch = b() => (x) {}>(c)
			y = Neg(t) }`,
			`bool {true}, float[1] {1}`, `float[2] {-1, -1}`,
			`bool {false}, float[1] {1}`, `float[1] {-1}`)
	})
	t.Run("branches differ in rank", func(t *testing.T) {
		optest.Check(t, `g(float[N,2] x) => (y) <int64[1] zero = {0}, int64[1] one = {1}> {
			n = Shape<end=1>(x)  c = Equal(n, one)
			t = If<then_branch = a() => (p) { p = Squeeze(x, zero) }, else_branch = b() => (x) {}>(c)
			y = Shape(t) }`,
			`float[1,2] {1, 2}`, `int64[1] {2}`,
			`float[2,2] {1, 2, 3, 4}`, `int64[2] {2, 2}`)
	})
	t.Run("a branch cannot take the shapes", func(t *testing.T) {
		optest.Check(t, `g(bool c, float[3] x) => (y) <int64[1] two = {2}> {
			y = If<then_branch = a() => (p) { p = Reshape(x, two) }, else_branch = b() => (q) { q = Neg(x) }>(c) }`,
			`bool {false}, float[3] {1, 2, 3}`, `float[3] {-1, -2, -3}`,
			`bool {true}, float[3] {1, 2, 3}`, `error: Reshape "p": cannot reshape 3 elements`)
	})
}

func TestLoop(t *testing.T) {
	t.Run("a carried value grows", func(t *testing.T) {
		optest.Check(t, `g(int64 n, float[1] x) => (y, counts) {
			y, counts = Loop<body = b(i, c, all) => (c, more, i) { more = Concat<axis=0>(all, x) }>(n, "", x) }`,
			`int64 {2}, float[1] {7}`, `float[3] {7, 7, 7}, int64[2] {0, 1}`,
			`int64 {-1}, float[1] {7}`, `float[1] {7}, int64[0] {}`)
	})
	t.Run("a carried value gains an axis", func(t *testing.T) {
		optest.Check(t, `g(int64 n, float[N] x) => (y, trail, counts) <float zero = {0}> {
			y, trail, counts = Loop<body = b(i, c, sum) => (c, next, next, i) { next = Add(sum, x) }>(n, "", zero) }`,
			`int64 {3}, float[2] {1, 2}`, `float[2] {3, 6}, float[3,2] {1, 2, 2, 4, 3, 6}, int64[3] {0, 1, 2}`,
			`int64 {1}, float[1] {5}`, `float[1] {5}, float[1,1] {5}, int64[1] {0}`,
			`int64 {0}, float[2] {1, 2}`, `float {0}, float[0,2] {}, int64[0] {}`)
	})
	t.Run("a size comes from the count", func(t *testing.T) {
		optest.Check(t, `g(int64 n, float[N] x) => (sums) <int64[1] zero = {0}> {
			sums = Loop<body = b(i, c) => (c, sum) {
				end = Unsqueeze(i, zero)  head = Slice(x, zero, end)  sum = ReduceSum<keepdims=0>(head) }>(n, "") }`,
			`int64 {5}, float[3] {1, 2, 4}`, `float[5] {0, 1, 3, 7, 7}`)
	})
	t.Run("structure comes from the count", func(t *testing.T) {
		optest.Check(t, `g(int64 n, float[2,2] x) => (sums) <int64[1] zero = {0}> {
			sums = Loop<body = b(i, c) => (c, sum) { axes = Unsqueeze(i, zero)  sum = ReduceSum<keepdims=0>(x, axes) }>(n, "") }`,
			`int64 {2}, float[2,2] {1, 2, 3, 4}`, `float[2,2] {4, 6, 3, 7}`)
	})
	t.Run("scanned values differ in shape", func(t *testing.T) {
		optest.Check(t, `g(int64 n) => (y) <int64 zero = {0}, int64 one = {1}> {
			y = Loop<body = b(i, c) => (c, r) { r = Range(zero, i, one) }>(n, "") }`,
			`int64 {2}`, `error: Loop "y": a scanned value has shape \[1\]`)
	})
}

func TestScan(t *testing.T) {
	const body = `body = b(sum, item) => (next, next) { next = Add(sum, item) }`
	optest.Check(t, `g(float[2] s, float[2,N] x) => (last, all) {
		last, all = Scan<num_scan_inputs=1, scan_input_axes=[-1], scan_input_directions=[1],
			scan_output_axes=[1], scan_output_directions=[1], `+body+`>(s, x) }`,
		`float[2] {0, 10}, float[2,3] {1, 2, 3, 4, 5, 6}`, `float[2] {6, 25}, float[2,3] {6, 5, 3, 25, 21, 16}`,
		`float[2] {0, 10}, float[2,0] {}`, `float[2] {0, 10}, float[2,0] {}`)
	optest.Check(t, `<opset: 8> g(int64[B] lengths, float[B] s, float[B,N] x) => (last, all) {
		last, all = Scan<num_scan_inputs=1, `+body+`>(lengths, s, x) }`,
		`int64[2] {3, 1}, float[2] {0, 10}, float[2,3] {1, 2, 3, 4, 5, 6}`, `float[2] {6, 14}, float[2,3] {1, 3, 6, 14, 0, 0}`)
}
