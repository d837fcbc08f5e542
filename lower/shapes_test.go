package lower_test

import (
	"math/rand/v2"
	"regexp"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

// Each of these shapes has a schedule of its own, which the pattern finds in the listing. The inputs
// are small whole numbers, so every order of a sum gives the reference's bits.
var oddShapes = []struct {
	name, model, pattern string
	shapes               [][]int
}{
	{"colours within the lanes' loop", `g(float[3,N] x) => (y) { y = Transpose(x) }`,
		`vector for .*\n +for #\w+ in 0 \.\. 3 `, [][]int{{3, 1}, {3, 1500}}},
	{"two short loops", `g(float[N,2] x) => (y) <int64[2] r = {1, 3}> { y = Tile(x, r) }`,
		`vector for .*\n +for #\w+ in 0 \.\. 6 `, [][]int{{0, 2}, {77, 2}}},
	{"a transposition in blocks", `g(float[A,B] x) => (y) { b = Cast<to=2>(x)  y = Transpose(b) }`,
		`min\(.*, 32\)`, [][]int{{2, 9}, {70, 301}}},
	{"a row in each lane", `g(float[N,C] x) => (y) <int64[1] a = {1}> { m = ReduceMax(x, a)  y = Sub(x, m) }`,
		`a row in each lane`, [][]int{{50, 1}, {50, 7}, {50, 8}}},
	{"long columns", `g(float[B,N,C] x) => (y, z) <int64[1] a = {1}, int64 b = {1}> { s = ReduceSum(x, a)  y = Neg(s)  z = CumSum(x, b) }`,
		`(?s)scratch.*scratch`, [][]int{{2, 0, 5}, {2, 37, 530}, {1, 2100, 3}}},
	{"shared indices", `g(float[1,2,H,W] x) => (y) <float[4] s = {1, 1, 2, 3}> { y = Resize(x, "", s) }`,
		`vector for .*\n.* int32 = .*\n +for `, [][]int{{1, 2, 1, 1}, {1, 2, 11, 190}}},
	{"thin weights", `g(float[N,70] x) => (y) <int64[2] s = {70, 2}, float a = {-70}, float b = {70}, float c = {1}> { r = Range(a, b, c)  w = Reshape(r, s)  y = MatMul(x, w) }`,
		`vector for #\w+ in 0 \.\. 70 `, [][]int{{1, 70}, {101, 70}}},
	{"every other element", `g(float[1,2,H,W] x) => (y) { y = MaxPool<kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]>(x) }`,
		`scratch\[.*\+2\*#`, [][]int{{1, 2, 1, 1}, {1, 2, 17, 111}, {1, 2, 60, 300}}},
	{"few filters", `g(float[1,H,W,20] x) => (y) <int64[4] s = {3, 20, 3, 3}, float a = {-270}, float b = {270}, float c = {1}>
		{ r = Range(a, b, c)  w = Reshape(r, s)  t = Transpose<perm=[0, 3, 1, 2]>(x)  y = Conv<pads=[1, 1, 0, 2]>(t, w) }`,
		`contract float32 rows 3, `, [][]int{{1, 2, 1, 20}, {1, 19, 70, 20}}},
	{"edges apart", `g(float[H,W] x) => (y, z) <int64[4] p = {1, 3, 2, 5}> { y = Pad<mode="wrap">(x, p)  b = Cast<to=2>(x)  z = Pad(b, p) }`,
		`(?s)(uint8\[H\+3, W\+8\] in output.*){5}`, [][]int{{1, 2}, {9, 70}}},
}

func TestOddShapesAgreeWithTheReference(t *testing.T) {
	for _, c := range oddShapes {
		t.Run(c.name, func(t *testing.T) {
			file := onnxtext.Model(c.model).Encode()
			if listing := views["schedule"](t, file); !regexp.MustCompile(c.pattern).MatchString(listing) {
				t.Errorf("it does not get its schedule:\n%s", listing)
			}
			for _, shape := range c.shapes {
				x, random := value.New(dtype.Float32, shape...), rand.New(rand.NewPCG(1, 2))
				for i := range x.Len() {
					value.Elems[float32](x)[i] = float32(random.IntN(100))
				}
				want := runOn(t, "reference", file, x)
				for _, target := range []string{"auto", "portable"} {
					for name, got := range runOn(t, target, file, x) {
						if !value.Same((*value.Opaque)(got).Reveal(), (*value.Opaque)(want[name]).Reveal()) {
							t.Errorf("on %s, %s is wrong for the shape %v", target, name, shape)
						}
					}
				}
			}
		})
	}
}

func runOn(t *testing.T, target string, file []byte, x *value.Value) smelt.Values {
	model, err := smelt.Compile(file, smelt.Target(target))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	outputs, err := model.Run(t.Context(), smelt.Values{"x": (*smelt.Value)(value.Hide(x))})
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}
