package safety

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

// onImport calls f for each result of each node that is imported.
func onImport(f func()) smelt.Option {
	return func(s *settings.Settings) { s.Defined = func(string, graph.Origin, *graph.Value) { f() } }
}

// byAxes is compiled for each value of its second input.
var byAxes = "g(float[2,2] x, int64[1] axes) => (v100) { v0 = ReduceSum(x, axes) " + repeated(100, "v$j = Neg(v$i) ") + "}"

const (
	alongRows    = "float[2,2] {1, 2, 3, 4}, int64[1] {1}"
	alongColumns = "float[2,2] {1, 2, 3, 4}, int64[1] {0}"
)

func TestCompilingStopsWithItsContext(t *testing.T) {
	for name, start := range map[string]func(context.Context, smelt.Option) error{
		"at first": func(ctx context.Context, watch smelt.Option) error {
			text := "g(float v0) => (v100) {" + repeated(100, "v$j = Neg(v$i) ") + "}"
			_, err := smelt.Compile(onnxtext.Model(text).Encode(), smelt.CompileContext(ctx), watch)
			return err
		},
		"in a run": func(ctx context.Context, watch smelt.Option) error {
			model := compile(t, byAxes, watch)
			_, err := model.Run(ctx, feed(model, alongRows))
			return err
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		nodes := 0
		err := start(ctx, onImport(func() {
			if nodes++; nodes == 10 {
				cancel()
			}
		}))
		if cancel(); !errors.Is(err, context.Canceled) || nodes != 10 {
			t.Errorf("%s: got %v after %d nodes", name, err, nodes)
		}
	}
}

func TestCompilingHoldsUpNoOtherRun(t *testing.T) {
	var stall atomic.Bool
	stalled, resume, done := make(chan struct{}), make(chan struct{}), make(chan error)
	model := compile(t, byAxes, onImport(func() {
		if stall.Swap(false) {
			close(stalled)
			<-resume
		}
	}))
	run(t, model, feed(model, alongRows))
	stall.Store(true)
	go func() {
		_, err := model.Run(t.Context(), feed(model, alongColumns))
		done <- err
	}()
	<-stalled
	// A new session has to look its program up.
	if err := model.NewSession().Run(t.Context(), feed(model, alongRows), smelt.Values{}); err != nil {
		t.Error(err)
	}
	// A run that has none waits, but only until its deadline.
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := model.Run(ctx, feed(model, alongColumns)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	close(resume)
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestASqueezeIsCompiledOnlyForWhetherItsDimIsOne(t *testing.T) {
	for _, squeeze := range []string{
		`q = Squeeze(s)`,
		`n = Shape<end=1>(s)  lone = Equal(n, last)  q = If<then_branch = a() => (p) { p = Squeeze(s, first) }, else_branch = b() => (s) {}>(lone)`,
	} {
		imported := 0
		model := compile(t, `g(float[B,S] x) => (y) <int64[1] first = {0}, int64[1] last = {1}> {
			s = ReduceSum<keepdims=0>(x, last)  `+squeeze+`  y = Neg(q) }`, onImport(func() { imported++ }))
		for i, shape := range [][]int{{0, 1}, {1, 1}, {2, 1}, {1, 5}, {3, 2}, {9, 1}, {0, 4}} {
			before := imported
			y := run(t, model, smelt.Values{"x": smelt.Tensor(make([]float32, shape[0]*shape[1]), shape...)})["y"]
			if isNew := i < 3; imported > before != isNew || (len(y.Shape()) == 0) != (shape[0] == 1) {
				t.Errorf("%s on %v: it imported %d nodes, and gave the shape %v", squeeze, shape, imported-before, y.Shape())
			}
		}
	}
}

func TestNewDataCompilesNothing(t *testing.T) {
	imported := 0
	model := compile(t, `g(float[4] image) => (y) <float least = {0}> {
		good = Greater(image, least)  kept = Compress(image, good)  found = Squeeze(kept)  y = Neg(found) }`, onImport(func() { imported++ }))
	imported = 0
	for _, image := range []string{"1, 2, 3, 4", "1, 0, 0, 0", "0, 0, 0, 0", "0, 5, 0, 0"} {
		run(t, model, feed(model, "float[4] {"+image+"}"))
	}
	if imported > 0 {
		t.Errorf("the runs imported %d nodes", imported)
	}
}

// More structures than a deferred node keeps pass through it at once, so forms are dropped while in use.
func TestADeferredNodeServesManyGoroutines(t *testing.T) {
	model := compile(t, `g(float[2,2,2,2,2] x, float[3] v) => (y) { axes = Cast<to=7>(v)  y = ReduceSum(x, axes) }`)
	ones := smelt.Tensor(slices.Repeat([]float32{1}, 32), 2, 2, 2, 2, 2)
	var group sync.WaitGroup
	for seed := range uint64(4) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 40 {
				axes, want := make([]float32, 3), []int{2, 2, 2, 2, 2}
				for i, axis := range random.Perm(5)[:3] {
					axes[i], want[axis] = float32(axis-5*random.IntN(2)), 1
				}
				outputs, err := model.Run(t.Context(), smelt.Values{"x": ones, "v": smelt.Tensor(axes, 3)})
				if err != nil {
					t.Error(err)
					return
				}
				if y, _ := smelt.Data[float32](outputs["y"]); !slices.Equal(y, []float32{8, 8, 8, 8}) || !slices.Equal(outputs["y"].Shape(), want) {
					t.Errorf("along %v: got %v", axes, outputs["y"])
				}
			}
		})
	}
	group.Wait()
}
