package safety

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/fence"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

func TestCloseStopsRuns(t *testing.T) {
	onTargets(t, func(t *testing.T, target smelt.Option) {
		model := compile(t, endless, target)
		session, inputs := model.NewSession(), feed(model, "float {1}")
		var all sync.WaitGroup
		for range 4 {
			all.Go(func() {
				if _, err := model.Run(t.Context(), inputs); !errors.Is(err, smelt.ErrClosed) {
					t.Errorf("a run during Close gave %v", err)
				}
			})
		}
		time.Sleep(10 * time.Millisecond)
		for range 2 {
			all.Go(func() {
				if err := model.Close(); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		if err := session.Run(t.Context(), inputs, smelt.Values{}); !errors.Is(err, smelt.ErrClosed) {
			t.Errorf("a run after Close gave %v", err)
		}
	})
}

func TestEndlessLoopStopsWithItsContext(t *testing.T) {
	onTargets(t, func(t *testing.T, target smelt.Option) {
		model := compile(t, endless, target)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		if _, err := model.Run(ctx, feed(model, "float {1}")); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

// Outputs here are a weight in the mapped file, an input, a temporary, and containers of each.
func TestResultsOutliveRunsAndClose(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model.onnx")
	file := onnxtext.Model(`g(float[2] x) => (w, x, y, texts, fixed, mixed, stack) <float[2] w = {1, 2}, string[1] texts = {"a"}, int64 n = {2}> {
		y = Add(x, w)  fixed = SequenceConstruct(w)  mixed = SequenceConstruct(w, x, y)
		stack = Loop<body = b(i, go) => (go, y) {}>(n, "") }`).Encode()
	if err := os.WriteFile(path, file, 0o666); err != nil {
		t.Fatal(err)
	}
	onTargets(t, func(t *testing.T, target smelt.Option) {
		model, err := smelt.Open(path, target)
		if err != nil {
			t.Fatal(err)
		}
		inputs := feed(model, "float[2] {3, 4}")
		got, want := run(t, model, inputs), smelt.Values{}
		for name, v := range got {
			want[name] = (*smelt.Value)(value.Hide(inner(v).Clone()))
		}
		clear(inputs["x"].Bytes())
		run(t, model, inputs)
		if model.Close(); !same(got, want) {
			t.Error("the results have changed")
		}
	})
}

func TestIntegerDivisionByZero(t *testing.T) {
	onTargets(t, func(t *testing.T, target smelt.Option) {
		for elem, lowest := range map[string]string{"int8": "-128", "int32": "-2147483648", "int64": "-9223372036854775808"} {
			model := compile(t, "g("+elem+"[2] a, "+elem+"[2] b) => (q, r) { q = Div(a, b)  r = Mod(a, b) }", target)
			got := run(t, model, feed(model, elem+"[2] {7, "+lowest+"}, "+elem+"[2] {0, -1}"))
			if want := onnxtext.Values(elem + "[2] {0, " + lowest + "}")[0]; !value.Same(inner(got["q"]), want) {
				t.Errorf("%s: the quotients are % x", elem, got["q"].Bytes())
			}
		}
	})
}

// The kernel is given outputs that are shorter than they say, and so runs into a fence.
func TestFaultInKernelIsAnError(t *testing.T) {
	if !fence.Guards {
		t.Skip("this system has no fences")
	}
	for _, target := range []string{"auto", "portable"} {
		fences := fence.Set{AtEnd: true}
		model := compile(t, "g(float[N] x) => (y) { y = Neg(x) }", smelt.Target(target), smelt.Threads(3), func(s *settings.Settings) {
			s.Allocate = func(bytes int) []byte { return overstated(fences.Allocate(bytes-4), bytes) }
		})
		for _, n := range []int{2, 1 << 20} {
			if _, err := model.Run(t.Context(), smelt.Values{"x": smelt.Tensor(make([]float32, n), n)}); !errors.Is(err, fault.ErrInternal) {
				t.Errorf("%s, %d elements: got %v", target, n, err)
			}
		}
		fences.Release()
	}
}

func overstated(block []byte, length int) []byte {
	return unsafe.Slice(unsafe.SliceData(block), length)
}
