package ops_test

import (
	"fmt"
	"testing"

	"github.com/smelt/smelt/onnx/internal/optest"
)

// The size is the float32 product, as in ONNX Runtime, whether the scale is known or not.
func TestResizedSize(t *testing.T) {
	for _, scale := range []float32{0.7, 0.1, 1.0 / 3, 1.0 / 41, 1.0 / 300, 2.6, 1.2345678} {
		var known, fed []string
		for _, size := range []int{0, 10, 41, 599, 600} {
			want := fmt.Sprintf("int64[1] {%d}", int(scale*float32(size)))
			known = append(known, fmt.Sprintf("int64[1] {%d}", size), want)
			fed = append(fed, fmt.Sprintf("int64[1] {%d}, float[1] {%v}", size, scale), want)
		}
		const body = `{ x = ConstantOfShape(size)  r = Resize(x, "", s)  y = Shape(r) }`
		optest.Check(t, fmt.Sprintf(`g(int64[1] size) => (y) <float[1] s = {%v}> `, scale)+body, known...)
		optest.Check(t, `g(int64[1] size, float[1] s) => (y) `+body, fed...)
	}
}

func TestResizeOtherTypes(t *testing.T) {
	optest.Check(t, `g(uint8[4] x, string[2] s) => (y, z) <float[1] two = {2}> {
		y = Resize<mode="cubic", coordinate_transformation_mode="asymmetric">(x, "", two)  z = Resize(s, "", two) }`,
		`uint8[4] {0, 0, 255, 255}, string[2] {"a", "b"}`, `uint8[8] {0, 0, 0, 128, 255, 255, 255, 255}, string[4] {"a", "a", "b", "b"}`)
}

func TestResizeErrors(t *testing.T) {
	optest.Check(t, `g(float[N] x, int64[1] size) => (y) { y = Resize<mode="linear", antialias=1>(x, "", "", size) }`,
		`float[2] {1, 2}, int64[1] {0}`, `float[0] {}`,
		`float[0] {}, int64[1] {2}`, `error: cannot resize axis 0 from 0 to 2`,
		`float[2] {1, 2}, int64[1] {-2}`, `error: Resize.*-2`)
	for node, message := range map[string]string{
		`Resize(x)`:                          `either scales or sizes`,
		`Resize(x, "", zero)`:                `cannot scale by 0`,
		`Resize(x, "", pair)`:                `the list of scales has size 2 on axis 0, but must have 1`,
		`Resize<mode="lanczos">(x, "", two)`: `"mode" is "lanczos"`,
		`Resize<coordinate_transformation_mode="tf_crop_and_resize">(x, two, two)`: `the roi has size 1 on axis 0, but must have 2`,
	} {
		optest.Check(t, `g(float[1] x) => (y) <float[1] zero = {0}, float[1] two = {2}, float[2] pair = {1, 2}> { y = `+node+` }`,
			`float[1] {1}`, "error: "+message)
	}
	optest.Check(t, `g(float x) => (y) <int64[1] size = {2}> { y = Resize(x, "", "", size) }`, `float {1}`, `error: sizes has 1 entries, but must have 0`)
}

func TestNearestBreaksTiesThatRoundingHides(t *testing.T) {
	// Place 9 of 19 lies at 6.5 of 14, but float32 makes that 6.5000005.
	optest.Check(t, `g(int64 n, int64[1] size) => (down, up) <int64 zero = {0}, int64 one = {1}, int64 at = {9}> { x = Range(zero, n, one)
		a = Resize(x, "", "", size)  b = Resize<nearest_mode="round_prefer_ceil">(x, "", "", size)  down = Gather(a, at)  up = Gather(b, at) }`,
		`int64 {14}, int64[1] {19}`, `int64 {6}, int64 {7}`)
}

func TestResizeLeavesAxesAlone(t *testing.T) {
	for _, mode := range []string{"nearest", "linear", "cubic"} {
		optest.Check(t, `g(float[B,1] x) => (y) <int64[2] size = {3, 1}> {
			y = Resize<mode="`+mode+`", coordinate_transformation_mode="tf_half_pixel_for_nn", nearest_mode="ceil">(x, "", "", size) }`,
			`float[3,1] {1, nan, inf}`, `float[3,1] {1, nan, inf}`)
	}
	optest.Check(t, `g(float[N] x) => (y) <float[1] s = {1.25}> { y = Resize<mode="linear", coordinate_transformation_mode="asymmetric">(x, "", s) }`,
		`float[3] {0, 5, 10}`, `float[3] {0, 5, 10}`,
		`float[4] {0, 5, 10, 15}`, `float[5] {0, 4, 8, 12, 15}`)
}
