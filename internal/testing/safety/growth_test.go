package safety

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

// forms gives graphs of about n nodes.
var forms = []struct {
	name string
	text func(n int) string
}{
	{"chain", func(n int) string {
		return fmt.Sprintf("g(float[N,8] v0, float[8,8] w) => (v%d) {%s}", n/4, repeated(n/4, "a$i = MatMul(v$i, w)  b$i = Add(a$i, v$i)  c$i = Transpose(w)  v$j = MatMul(b$i, c$i) "))
	}},
	{"pointwise", func(n int) string {
		return fmt.Sprintf("g(float[N,8] v0) => (v%d) {%s}", n/2, repeated(n/2, "a$i = Neg(v$i)  v$j = Max(a$i, v0) "))
	}},
	{"fan", func(n int) string {
		return fmt.Sprintf("g(float[N,8] x) => (y) <%sfloat c = {0}> {%s y = Concat<axis = 0>(%sx) }",
			repeated(n, "float[8] c$i = {$i, 1, 2, 3, 4, 5, 6, 7}, "), repeated(n, "v$i = Add(x, c$i) "), repeated(n, "v$i, "))
	}},
	{"ports", func(n int) string {
		return fmt.Sprintf("g(%sfloat x) => (%sx) {%s}", repeated(n, "float[N] x$i, "), repeated(n, "y$i, "), repeated(n, "y$i = Neg(x$i) "))
	}},
	{"branches", func(n int) string {
		return fmt.Sprintf("g(float[N] v0, bool c) => (v%d) {%s}", n/4, repeated(n/4,
			"v$j = If<then_branch = t() => (a) { a = Neg(v$i) }, else_branch = e() => (b) { d = Abs(v$i)  b = Concat<axis = 0>(d, v0) }>(c) "))
	}},
}

func compileOnce(t testing.TB, file []byte) {
	model, err := smelt.Compile(file)
	if err != nil {
		t.Fatal(err)
	}
	model.Close()
}

func BenchmarkCompile(b *testing.B) {
	for _, form := range forms {
		for _, n := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", form.name, n), func(b *testing.B) {
				file := onnxtext.Model(form.text(n)).Encode()
				b.ReportAllocs()
				for b.Loop() {
					compileOnce(b, file)
				}
			})
		}
	}
}

// allocated returns the bytes that f allocates. Unlike time, those can be measured on a busy machine.
func allocated(f func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func allocatedToCompile(t *testing.T, text string) float64 {
	file := onnxtext.Model(text).Encode()
	return allocated(func() { compileOnce(t, file) })
}

func TestCompilingAllocatesLinearly(t *testing.T) {
	for _, form := range forms {
		if ratio := allocatedToCompile(t, form.text(4000)) / allocatedToCompile(t, form.text(1000)); ratio > 5 {
			t.Errorf("%s: 4 times the nodes take %.1f times the memory", form.name, ratio)
		}
	}
}

// TestHugeWeights multiplies by, and gathers from, the far end of a weight of 2.4 GB in another file.
func TestHugeWeights(t *testing.T) {
	if os.Getenv("SMELT_HUGE") == "" {
		t.Skip("it takes 5 GB of memory and disk; set SMELT_HUGE")
	}
	const depth, columns = 24_000, 25_000
	folder := t.TempDir()
	weights, err := os.Create(filepath.Join(folder, "weights"))
	if err == nil {
		_, err = weights.WriteAt(smelt.Tensor([]float32{3}).Bytes(), 4*(depth*columns-1))
	}
	if err != nil || weights.Close() != nil {
		t.Fatal(err)
	}
	m := onnxtext.Model("g(float[N,24000] x, int64 i) => (y, row) { y = MatMul(x, w)  row = Gather(w, i) }")
	m.Graph.Initializers = []*onnxpb.Tensor{{Name: "w", Elem: dtype.Float32, Shape: []int{depth, columns}, External: &onnxpb.External{Location: "weights"}}}
	paths := []string{filepath.Join(folder, "model.onnx"), filepath.Join(folder, "model.smelt")}
	if err := os.WriteFile(paths[0], m.Encode(), 0o666); err != nil {
		t.Fatal(err)
	}
	if err := smelt.Build(paths[0], paths[1]); err != nil {
		t.Fatal(err)
	}
	x := make([]float32, depth)
	x[depth-1] = math.Pi
	for _, path := range paths {
		model, err := smelt.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		outputs := run(t, model, smelt.Values{"x": smelt.Tensor(x, 1, depth), "i": smelt.Tensor([]int64{-1})})
		for name, want := range map[string]float32{"y": 3 * x[depth-1], "row": 3} {
			if got, _ := smelt.Data[float32](outputs[name]); got[columns-1] != want || got[columns-2] != 0 {
				t.Errorf("%s: %s ends in %v", path, name, got[columns-2:])
			}
		}
		model.Close()
	}
}
