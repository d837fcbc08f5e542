package smelt_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/casetest"
	"github.com/smelt/smelt/runtime"
)

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
}

func digitsArtifact(t *testing.T) []byte {
	path := filepath.Join(t.TempDir(), "digits.smelt")
	if err := smelt.Build("examples/digits/digits.onnx", path); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// The artifacts in testdata were written by the releases that their folders' formats belong to, and
// are never written again: every later version must run them.
func TestStoredArtifactsStillRun(t *testing.T) {
	cases := casetest.Find("testdata/artifacts")
	if len(cases) == 0 {
		t.Fatal("there are none")
	}
	for _, target := range targets {
		casetest.RunAll(t, cases, func(t testing.TB, path string) (func([]*value.Value) ([]*value.Value, error), error) {
			return runner(smelt.Target(target), smelt.CheckWeights())(t, filepath.Join(filepath.Dir(path), "model.smelt"))
		})
	}
}

func TestTheSameModelGivesTheSameBytes(t *testing.T) {
	if !bytes.Equal(digitsArtifact(t), digitsArtifact(t)) {
		t.Error("two artifacts of one model differ")
	}
}

func TestADamagedArtifactIsRefused(t *testing.T) {
	good := digitsArtifact(t)
	changed := func(at int, to byte) []byte {
		data := slices.Clone(good)
		data[at] = to
		return data
	}
	for want, data := range map[string][]byte{
		"is empty":                         nil,
		"cut off after 20 bytes":           good[:20],
		"cut off: it has 5000 of its":      good[:5000],
		"but its header says":              append(slices.Clone(good), 0),
		"format version 9, which is newer": changed(8, 9),
		"its checksum does not match":      changed(100, '!'),
		"line ends were rewritten":         bytes.ReplaceAll(good, []byte("\r\n"), []byte("\n")),
		"opened with smelt.Open":           []byte("\x08\x08 an ONNX file"),
	} {
		_, err := runtime.Load(data)
		expectError(t, err, want)
	}

	weight := changed(len(good)-1000, good[len(good)-1000]^1)
	model, err := runtime.Load(weight)
	if err != nil {
		t.Fatalf("the weights were read, though nothing asked for it: %v", err)
	}
	model.Close()
	_, err = runtime.Load(weight, runtime.CheckWeights())
	expectError(t, err, "the checksum of its weights")
}

func TestEveryByteIsChecked(t *testing.T) {
	good, err := os.ReadFile(build(t, sum))
	if err != nil {
		t.Fatal(err)
	}
	for i := range good {
		data := slices.Clone(good)
		data[i] ^= 1
		if _, err := runtime.Load(data, runtime.CheckWeights()); err == nil {
			t.Errorf("a change to byte %d went unseen", i)
		}
	}
}

// The two graphs fold the same weight, at different addresses, and read it only in its packed form.
func TestAnArtifactPartsDimsWithoutMoreWeights(t *testing.T) {
	const model = `g(float[N,64] a, float[%s,64] b) => (y) <int64[2] shape = {64, 256}> {
		ones = ConstantOfShape<value = float[1] {1}>(shape)  w = CumSum(ones, axis)  axis = Constant<value_int=1>()
		s = Add(a, b)  p = MatMul(s, w)  y = ReduceMax<keepdims=0, axes=[1]>(p) }`
	shared, apart := build(t, fmt.Sprintf("<opset: 17>"+model, "N")), build(t, fmt.Sprintf("<opset: 17>"+model, "M"))
	size := func(path string) int64 {
		info, err := os.Stat(path)
		if err != nil {
			t.Fatal(err)
		}
		return info.Size()
	}
	if size(apart) < 64*256*4 || size(shared) > size(apart)+4096 {
		t.Errorf("it takes %d bytes with a shared dim, and %d with none", size(shared), size(apart))
	}
	again := filepath.Join(t.TempDir(), "again.smelt")
	if err := smelt.Build(shared, again); err != nil {
		t.Fatal(err)
	}
	ones := slices.Repeat([]float32{1}, 128)
	for _, target := range targets {
		model, err := runtime.Open(again, runtime.Target(target))
		if err != nil {
			t.Fatal(err)
		}
		defer model.Close()
		for _, rows := range []int{2, 1, 2} {
			expect(t, model, smelt.Values{"a": smelt.Tensor(ones, 2, 64), "b": smelt.Tensor(ones[:64*rows], rows, 64)}, []int{2}, 32768, 32768)
		}
	}
}

func TestAnArtifactCarriesAModelWhoseStructureVaries(t *testing.T) {
	path := build(t, "g(float[N,2] x, int64[1] axes) => (z) { y = ReduceSum<keepdims=0>(x, axes)  z = Neg(y) }", smelt.Outputs("y"))
	_, err := runtime.Open(path)
	expectError(t, err, "open it with smelt.Open")
	model, err := smelt.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	expect(t, model, smelt.Values{"x": smelt.Tensor([]float32{1, 2}, 1, 2), "axes": smelt.Tensor([]int64{1}, 1)}, []int{1}, 3)
}

func TestAFailedBuildLeavesTheOldFile(t *testing.T) {
	folder := t.TempDir()
	source, out := filepath.Join(folder, "bad.onnx"), filepath.Join(folder, "out.smelt")
	write(t, source, []byte("<html>"))
	write(t, out, []byte("old"))
	expectError(t, smelt.Build(source, out), "bad.onnx")
	if data, _ := os.ReadFile(out); string(data) != "old" {
		t.Errorf("it holds %q", data)
	}
}
