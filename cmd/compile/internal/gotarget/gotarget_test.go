package gotarget

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/smelt/smelt/codegen/gosource"
	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/standalone"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/casetest"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

func open(t *testing.T, text string) specialise.Source {
	t.Helper()
	source, err := compiler.Parse(onnxtext.Model(text).Encode(), &settings.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { source.Close() })
	return source
}

// structural has axes that decide its structure, a library call, and dims whose names the inputs contradict.
const (
	structural = `g(float[N] x, int64[1] axes, int64[N] ids) => (y, top, where, picked) <int64[1] k = {2}> {
		y = Unsqueeze(x, axes)
		top, where = TopK(x, k)
		picked = Gather(x, ids)
	}`
	structuralInputs = "float[3] {1, 3, 2}, int64[1] {0}, int64[1] {2}"
)

func TestRun(t *testing.T) {
	source := open(t, structural)
	report, err := Run(t.Context(), source, standalone.Job{Inputs: onnxtext.Values(structuralInputs), Measure: time.Nanosecond})
	if err != nil {
		t.Fatal(err)
	}
	want := onnxtext.Values("float[1,3] {1, 3, 2}, float[2] {3, 2}, int64[2] {1, 2}, float[1] {2}")
	if err := (casetest.Tolerance{}).CompareAll(report.Outputs, want); err != nil || len(report.Times) != 3 {
		t.Errorf("got %v and %d times", err, len(report.Times))
	}
	for inputs, want := range map[string]string{
		"float[3] {1, 3, 2}, int64[1] {0}, int64[1] {3}": "the index 3 is out of range",
		"int32[3] {1, 3, 2}, int64[1] {0}, int64[1] {2}": `input "x" has elements of type int32`,
		"float[3] {1, 3, 2}":                             `input "axes" is missing`,
	} {
		if _, err := Run(t.Context(), source, standalone.Job{Inputs: onnxtext.Values(inputs)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestEmit(t *testing.T) {
	for _, c := range []struct{ model, inputs, outcome string }{
		{model: `g(float[N,4] x, seq(int64[]) s) => (y, n) { y = Relu(x) n = Identity(s) }`},
		{model: `g(float[A] a, float[B] b, float[C] c) => (y) { j = Concat<axis = 0>(a, b) y = MatMul(j, c) }`},
		{model: structural, inputs: structuralInputs},
		{model: structural, outcome: `contents of input "axes"; give the inputs with --data`},
		{model: `g(float[N] x) => (y) <int64[1] s = {7}> { y = Reshape(x, s) }`, outcome: "does not run on made-up inputs"},
		{model: `g(float[N] x) => (y) { y = RandomUniformLike(x) }`, outcome: "random"},
	} {
		dir, sample := t.TempDir(), onnxtext.Values(c.inputs)
		untested, err := Emit(t.Context(), open(t, c.model), sample, dir, gosource.Options{Package: "p"})
		if err != nil {
			untested = err
		}
		_, noTest := os.Stat(filepath.Join(dir, "model_test.go"))
		if (untested == nil) != (c.outcome == "") || (noTest == nil) != (untested == nil) || untested != nil && !strings.Contains(untested.Error(), c.outcome) {
			t.Errorf("%s: got %v and %v, want %q", c.model, untested, noTest, c.outcome)
		}
	}
}

// The command line has no custom ops, so it takes a model that has some as an artifact.
func TestCustomOpsOfAnArtifact(t *testing.T) {
	dir, s := t.TempDir(), &settings.Settings{}
	s.Define(specialise.OpName{Domain: "my", Op: "Twice"}, specialise.Custom{Func: func(in []*value.Value) ([]*value.Value, error) { return in, nil }})
	source, err := compiler.Parse(onnxtext.Model(`g(float[N] x) => (y) { y = my.Twice(x) }`).Encode(), s)
	if err == nil {
		defer source.Close()
		err = compiler.WriteArtifact(filepath.Join(dir, "m.smelt"), source)
	}
	if err != nil {
		t.Fatal(err)
	}
	artifact, err := compiler.Open(filepath.Join(dir, "m.smelt"), &settings.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	defer artifact.Close()
	untested, err := Emit(t.Context(), artifact, nil, dir, gosource.Options{Package: "p"})
	api, _ := os.ReadFile(filepath.Join(dir, "model.go"))
	if err != nil || untested == nil || !strings.Contains(string(api), "MyTwice func(Tensor[float32]) (Tensor[float32], error)") {
		t.Errorf("got %v, %v and\n%s", untested, err, api)
	}
}
