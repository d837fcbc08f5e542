package ops_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/smelt/smelt/onnx/internal/optest"
)

func TestReshapeToData(t *testing.T) {
	const x = `float[2,3] {1, 2, 3, 4, 5, 6}, `
	optest.Check(t, `g(float[A,B] x, int64[3] s) => (y) { r = Reshape(x, s)  y = Shape(r) }`,
		x+`int64[3] {3, 1, 2}`, `int64[3] {3, 1, 2}`,
		x+`int64[3] {0, -1, 3}`, `int64[3] {2, 1, 3}`,
		x+`int64[3] {-1, 0, 1}`, `int64[3] {2, 3, 1}`,
		x+`int64[3] {4, 1, -1}`, `error: Reshape "r": cannot reshape 6 elements`,
		x+`int64[3] {-2, 3, 1}`, `error: the entry -2`)
}

func TestSqueezeWithoutAxes(t *testing.T) {
	optest.Check(t, `g(float[N,1,2] x) => (y) { y = Squeeze(x) }`,
		`float[1,1,2] {1, 2}`, `float[2] {1, 2}`,
		`float[2,1,2] {1, 2, 3, 4}`, `float[2,2] {1, 2, 3, 4}`)
	// A size that a product decides is not worth compiling for.
	optest.Check(t, `g(int64[1] x) => (y) { n = MatMul(x, x)  s = Reshape(n, one)  c = ConstantOfShape(s)  y = Squeeze(c)
		one = Constant<value_ints=[1]>() }`,
		`int64[1] {2}`, `float[4] {0, 0, 0, 0}`,
		`int64[1] {1}`, `float {0}`)
}

func TestStringsMove(t *testing.T) {
	optest.Check(t, `g(string[N] a, int64[M] i) => (y, same) <string[1] b = {"z"}> {
		all = Concat<axis=0>(a, b)  y = Gather(all, i)  same = Equal(y, b) }`,
		`string[2] {"p", "q"}, int64[3] {2, 0, -2}`, `string[3] {"z", "p", "q"}, bool[3] {true, false, false}`)
}

func TestRange(t *testing.T) {
	optest.Check(t, `g(int32 a, int32 b, int32 d) => (y) { y = Range(a, b, d) }`,
		`int32 {10}, int32 {3}, int32 {-3}`, `int32[3] {10, 7, 4}`,
		`int32 {10}, int32 {3}, int32 {2}`, `int32[0] {}`,
		`int32 {1}, int32 {3}, int32 {0}`, `error: delta is 0`)
	optest.Check(t, `g(float a, float b, float d) => (y) { y = Range(a, b, d) }`,
		`float {0.5}, float {1.1}, float {0.25}`, `float[3] {0.5, 0.75, 1}`)
}

// sliced is the specification of Slice on 0, 1, ..., size-1.
func sliced(size, start, end, step int64) (picked []int64) {
	clamp := func(i, lowest, highest int64) int64 {
		if i < 0 {
			i += size
		}
		return min(max(i, lowest), highest)
	}
	if step > 0 {
		for i := clamp(start, 0, size); i < clamp(end, 0, size); i += min(step, size) {
			picked = append(picked, i)
		}
		return picked
	}
	for i := clamp(start, 0, size-1); i > clamp(end, -1, size-1); i += max(step, -size) {
		picked = append(picked, i)
	}
	return picked
}

func TestSliceClamps(t *testing.T) {
	vector := func(elements ...int64) string {
		return fmt.Sprintf("int64[%d] {%s}", len(elements), strings.Trim(fmt.Sprint(elements), "[]"))
	}
	bounds := []int64{math.MinInt64, -5, -1, 0, 2, math.MaxInt64}
	var fed []string
	for _, start := range bounds {
		for _, end := range bounds {
			for _, step := range []int64{math.MinInt64, -2, 1, 3} {
				var constant []string
				for _, size := range []int64{0, 1, 4} {
					x, want := vector(sliced(size, 0, size, 1)...), vector(sliced(size, start, end, step)...)
					constant, fed = append(constant, x, want), append(fed, x+vector(start)+vector(end)+vector(step), want)
				}
				optest.Check(t, fmt.Sprintf(`g(int64[N] x) => (y) <int64[1] s = {%d}, int64[1] e = {%d}, int64[1] step = {%d}> {
					y = Slice(x, s, e, "", step) }`, start, end, step), constant...)
			}
		}
	}
	optest.Check(t, `g(int64[N] x, int64[1] s, int64[1] e, int64[1] step) => (y) { y = Slice(x, s, e, "", step) }`, fed...)
}
