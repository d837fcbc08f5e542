package safety

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

// regressions are models on which the random tests once found a fault, shrunk.
var regressions = map[string]struct{ model, inputs, outputs string }{
	"a row of several pieces and a part": {
		`g(int32 x, int64[1] n) => (sum, most) { all = Expand(x, n)  sum = ReduceSum(all)  most = ReduceMax(all) }`,
		"int32 {-3}, int64[1] {140001}", "int32[1] {-420003}, int32[1] {-3}",
	},
	"the bits of a NaN constant": {
		`<opset: 26> g(bool c) => (y) <uint32 bits = {4290772993}, float one = {1}> {
			nan = BitCast<to = 1>(bits)  chosen = Where(c, nan, one)  y = BitCast<to = 12>(chosen) }`,
		"bool {true}", "uint32 {4290772993}",
	},
	"attention to constant values, which are packed": {
		`g(float[1, n] q, float[2, n] k) => (y) <float[2, 17] v = {
			1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 3, 2, 1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 8, 7, 6, 5}> {
			kt = Transpose(k)  scores = MatMul(q, kt)  weights = Softmax(scores)  y = MatMul(weights, v) }`,
		"float[1, 2] {1, 2}, float[2, 2] {3, 4, 3, 4}", "float[1, 17] {2, 2, 2, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 11, 11, 11, 11}",
	},
}

func TestRegressions(t *testing.T) {
	for name, c := range regressions {
		t.Run(name, func(t *testing.T) {
			paths := []string{filepath.Join(t.TempDir(), "model.onnx"), filepath.Join(t.TempDir(), "model.smelt")}
			if err := os.WriteFile(paths[0], onnxtext.Model(c.model).Encode(), 0o666); err != nil {
				t.Fatal(err)
			}
			if err := smelt.Build(paths[0], paths[1]); err != nil {
				t.Fatal(err)
			}
			onTargets(t, func(t *testing.T, target smelt.Option) {
				for _, path := range paths {
					model, err := smelt.Open(path, target)
					if err != nil {
						t.Fatal(err)
					}
					defer model.Close()
					outputs := run(t, model, feed(model, c.inputs))
					for k, want := range onnxtext.Values(c.outputs) {
						if got := outputs[model.Outputs()[k].Name]; !value.Same(inner(got), want) {
							t.Errorf("%s: output %d is %v % x", filepath.Base(path), k, got, got.Bytes())
						}
					}
				}
			})
		})
	}
}
