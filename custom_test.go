package smelt_test

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/runtime"
)

func TestAPointOpRunsEverywhereAndIsStored(t *testing.T) {
	const text = "g(float[N] x, float[1] b) => (y) { t = my.Ramp<slope = 2.0>(x, b)  y = Neg(t) }"
	ramp := smelt.PointOp("my", "Ramp", "${0} > ${1} ? ${2} * ${0} : 0", "slope")
	inputs := smelt.Values{"x": floats(1, 5), "b": floats(3)}
	for _, target := range targets {
		expect(t, compile(t, text, ramp, smelt.Target(target)), inputs, []int{2}, 0, -10)
	}
	model, err := runtime.Open(build(t, text, ramp))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	expect(t, model, inputs, []int{2}, 0, -10)

	_, err = smelt.Compile(onnxtext.Model(text).Encode(), smelt.PointOp("my", "Ramp", "${0} +"))
	expectError(t, err, "the template of my.Ramp")
}

var positives = smelt.Op{
	Domain: "my", Name: "Positives",
	Func: func(args []*smelt.Value) ([]*smelt.Value, error) {
		x, err := smelt.Data[float32](args[0])
		if slices.Contains(x, 13) {
			return nil, errors.New("13 is unlucky")
		}
		return []*smelt.Value{floats(slices.DeleteFunc(slices.Clone(x), func(x float32) bool { return x <= 0 })...)}, err
	},
	Results: func(args []smelt.Port) ([]smelt.Port, error) {
		return []smelt.Port{{Elem: args[0].Elem, Shape: []smelt.Dim{{Size: -1}}}}, nil
	},
}

func TestAGoFunctionAsAnOp(t *testing.T) {
	const text = "g(float[N] x) => (y) { t = my.Positives(x)  y = Neg(t) }"
	stored := build(t, text, smelt.CustomOp(positives))
	_, err := runtime.Open(stored)
	expectError(t, err, "calls my.Positives, which is not in the library: give it as a custom op")

	for _, target := range targets {
		model, err := smelt.Open(stored, smelt.CustomOp(positives), smelt.Target(target))
		if err != nil {
			t.Fatal(err)
		}
		defer model.Close()
		expect(t, model, smelt.Values{"x": floats(1, -2, 3)}, []int{2}, -1, -3)
		_, err = model.Run(t.Context(), smelt.Values{"x": floats(13)})
		expectError(t, err, `node Positives "t": 13 is unlucky`)
	}
}

func TestAGoFunctionMustGiveWhatItDeclares(t *testing.T) {
	op := positives
	op.Results = nil
	_, err := compile(t, "g(float[N] x) => (y) { y = my.Positives(x) }", smelt.CustomOp(op)).Run(t.Context(), smelt.Values{"x": floats(1, -2)})
	expectError(t, err, "has shape [1], but must be float32[N], here [2]")
}

// build returns the path of a model's artifact.
func build(t *testing.T, text string, options ...smelt.Option) string {
	t.Helper()
	source, stored := filepath.Join(t.TempDir(), "model.onnx"), filepath.Join(t.TempDir(), "model.smelt")
	write(t, source, onnxtext.Model(text).Encode())
	if err := smelt.Build(source, stored, options...); err != nil {
		t.Fatal(err)
	}
	return stored
}
