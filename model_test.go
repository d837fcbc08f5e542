package smelt_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

var targets = []string{"auto", "portable", "reference"}

func compile(t testing.TB, text string, options ...smelt.Option) *smelt.Model {
	t.Helper()
	model, err := smelt.Compile(onnxtext.Model(text).Encode(), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	return model
}

func floats(data ...float32) *smelt.Value { return smelt.Tensor(data, len(data)) }

// expect runs model, and compares the output y.
func expect(t *testing.T, model *smelt.Model, inputs smelt.Values, shape []int, want ...float32) {
	t.Helper()
	outputs, err := model.Run(t.Context(), inputs)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := smelt.Data[float32](outputs["y"]); err != nil || !slices.Equal(got, want) || !slices.Equal(outputs["y"].Shape(), shape) {
		t.Errorf("got %v %v, %v; want %v %v", outputs["y"], got, err, shape, want)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v; want %s", err, want)
	}
}

const sum = "g(float[N] a, float[N] b) => (y) { y = Add(a, b) }"

func TestOpenFS(t *testing.T) {
	files := fstest.MapFS{"models/sum.onnx": {Data: onnxtext.Model(sum).Encode()}}
	model, err := smelt.OpenFS(files, "models/sum.onnx")
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	expect(t, model, smelt.Values{"a": floats(1, 2), "b": floats(10, 20)}, []int{2}, 11, 22)
}

func TestPortsHaveSymbolicDims(t *testing.T) {
	model := compile(t, "g(float[past,2] a, float[seq,2] b) => (y) { y = Concat<axis=0>(a, b) }")
	want := []smelt.Port{{Name: "y", Type: "float32[past+seq, 2]", Kind: "tensor", Elem: "float32", Shape: []smelt.Dim{{Size: -1, Symbol: "past+seq"}, {Size: 2}}}}
	if diff := cmp.Diff(want, model.Outputs()); diff != "" {
		t.Error(diff)
	}
	if got := model.Inputs()[1]; got.Name != "b" || got.Shape[0].Symbol != "seq" {
		t.Errorf("got %+v", got)
	}
}

func TestBadInputsAreNamed(t *testing.T) {
	for _, target := range targets {
		model := compile(t, sum, smelt.Target(target))
		for want, b := range map[string]*smelt.Value{
			`input "b" is missing`:                                  nil,
			`input "b" has elements of type int64`:                  smelt.Tensor([]int64{1, 2}, 2),
			`input "b" has shape [1 2] of rank 2`:                   smelt.Tensor([]float32{1, 2}, 1, 2),
			`input "b" has 3 elements, but its shape [2] takes 2`:   smelt.Tensor([]float32{1, 2, 3}, 2),
			`input "b" is a sequence`:                               smelt.Sequence(floats(1, 2)),
			`input "b" holds nothing`:                               {},
			`input "b" has shape [3], but "a" set N to 2: node Add`: floats(1, 2, 3),
		} {
			_, err := model.Run(t.Context(), smelt.Values{"a": floats(1, 2), "b": b})
			expectError(t, err, want)
		}
		_, err := model.Run(t.Context(), smelt.Values{"a": floats(1), "c": floats(1)})
		expectError(t, err, `no input "c"; it takes ["a" "b"]`)
	}
}

func TestDimsOfOneNameMayDiffer(t *testing.T) {
	model := compile(t, sum)
	for range 2 {
		expect(t, model, smelt.Values{"a": floats(1, 2), "b": floats(10)}, []int{2}, 11, 12)
		expect(t, model, smelt.Values{"a": floats(1, 2), "b": floats(10, 20)}, []int{2}, 11, 22)
	}
}

func TestAnInitializerMayBeOverridden(t *testing.T) {
	model := compile(t, "g(float[2] x, float[2] w) => (y) <float[2] w = {2, 3}> { y = Mul(x, w) }")
	expect(t, model, smelt.Values{"x": floats(1, 10)}, []int{2}, 2, 30)
	expect(t, model, smelt.Values{"x": floats(1, 10), "w": floats(5, 7)}, []int{2}, 5, 70)
	expect(t, model, smelt.Values{"x": floats(1, 10)}, []int{2}, 2, 30)
}

func TestStructureFromInputsOutlastsTheCache(t *testing.T) {
	model := compile(t, "g(float[] x, int64[1] axes) => (y) { y = ReduceSum<keepdims=0>(x, axes) }")
	for range 2 {
		for size := 1; size <= 20; size++ {
			x := smelt.Tensor(slices.Repeat([]float32{1}, size), 1, size)
			expect(t, model, smelt.Values{"x": x, "axes": smelt.Tensor([]int64{1}, 1)}, []int{1}, float32(size))
			expect(t, model, smelt.Values{"x": x, "axes": smelt.Tensor([]int64{0}, 1)}, []int{size}, slices.Repeat([]float32{1}, size)...)
		}
	}
}

func TestOptionsShapeTheGraph(t *testing.T) {
	const text = "g(float[N] a, float[N] b) => (z) { y = Neg(a)  z = Add(y, b) }"
	model := compile(t, text, smelt.FixDim("N", 2), smelt.RenameDim("b", 0, "M"), smelt.Outputs("y"), smelt.SkipPasses("fuse"))
	if got := fmt.Sprint(model.Inputs()[0].Type, model.Inputs()[1].Type, len(model.Outputs())); got != "float32[2]float32[M]1" {
		t.Errorf("got %s", got)
	}
	expect(t, model, smelt.Values{"a": floats(1, 2), "b": floats()}, []int{2}, -1, -2)

	for want, option := range map[string]smelt.Option{
		`no input has a dim named "K"; the choices are "N"`: smelt.FixDim("K", 1),
		`no pass "melt"`:          smelt.SkipPasses("melt"),
		`"sse"`:                   smelt.Target("sse"),
		"number of threads is -1": smelt.Threads(-1),
	} {
		_, err := smelt.Compile(onnxtext.Model(text).Encode(), option)
		expectError(t, err, want)
	}
}

func TestADoneContextStopsARun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := compile(t, sum).Run(ctx, smelt.Values{"a": floats(1), "b": floats(1)}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
