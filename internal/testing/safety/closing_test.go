package safety

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/smelt/smelt"
)

// finishes fails the test if f seems to hang.
func finishes(t *testing.T, what string, f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	select {
	case <-done:
	case <-time.After(10 * time.Second):
		t.Errorf("%s does not return", what)
	}
}

// beginClosing returns once model refuses runs. Its Close then still waits for those in progress.
func beginClosing(model *smelt.Model) {
	go model.Close()
	cancelled, cancel := context.WithCancel(context.Background())
	for cancel(); ; time.Sleep(time.Millisecond) {
		if _, err := model.Run(cancelled, nil); errors.Is(err, smelt.ErrClosed) {
			return
		}
	}
}

func TestARunDoesNotWaitForClose(t *testing.T) {
	var model *smelt.Model
	model = compile(t, "g(float x) => (y) { y = my.Wait(x) }", waitOp(func() {
		finishes(t, "a run that starts while Close waits", func() { beginClosing(model) })
	}))
	model.Run(t.Context(), feed(model, "float {1}"))
}

func TestCloseStopsARunThatWaitsForACore(t *testing.T) {
	cores, inside, release := smelt.ShareCores(smelt.NewCores(1)), make(chan struct{}), make(chan struct{})
	other := openLayer(t, cores, watch(func(int64) {
		select {
		case inside <- struct{}{}:
			<-release
		case <-release:
		}
	}))
	model := openLayer(t, cores)
	var all sync.WaitGroup
	all.Go(func() { other.Run(t.Context(), rows(300)) })
	<-inside
	all.Go(func() {
		if _, err := model.Run(t.Context(), rows(1)); !errors.Is(err, smelt.ErrClosed) {
			t.Errorf("got %v", err)
		}
	})
	time.Sleep(10 * time.Millisecond)
	finishes(t, "Close", func() { model.Close() })
	close(release)
	all.Wait()
}

func TestCloseStopsAKernel(t *testing.T) {
	const n = 1 << 20
	inputs := smelt.Values{"x": smelt.Tensor(make([]float32, 8*n), 2, 2, 2, n), "v": smelt.Tensor([]float32{0, 1, 2}, 3)}
	for name, nodes := range map[string]string{
		"plain":    "y = Exp(x)",
		"deferred": "axes = Cast<to=7>(v)  y = ReduceLogSumExp(x, axes)",
	} {
		var model *smelt.Model
		var calls atomic.Int64
		model = compile(t, "g(float[2,2,2,N] x, float[3] v) => (y) { "+nodes+" }", smelt.Threads(1), watch(func(int64) {
			if calls.Add(1) == 1 {
				finishes(t, "a run that starts while Close waits", func() { beginClosing(model) })
				time.Sleep(10 * time.Millisecond)
			}
		}))
		if _, err := model.Run(t.Context(), inputs); !errors.Is(err, smelt.ErrClosed) || calls.Load() > 3 {
			t.Errorf("%s: got %v after %d batches of tasks", name, err, calls.Load())
		}
	}
}
