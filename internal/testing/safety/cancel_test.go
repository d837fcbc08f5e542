package safety

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/smelt/smelt"
)

// lengthy are models that take seconds at least, though they need little memory.
var lengthy = map[string]string{
	"loop":     endless,
	"sum":      `g(float x, int64[1] n) => (y) { all = Expand(x, n)  y = ReduceSum(all) }`,
	"rows":     `g(float x) => (y) <int64[2] n = {1000000, 100000}, int64[1] last = {1}> { all = Expand(x, n)  y = ReduceSum(all, last) }`,
	"products": `g(float x) => (y) <int64[2] n = {1024, 1024}> { a = Expand(x, n)  y = Loop<body = b(i, go, u) => (go, v) { v = MatMul(u, u) }>("", "", a) }`,
}

func lengthyInputs(model *smelt.Model) smelt.Values {
	if len(model.Inputs()) > 1 {
		return feed(model, "float {0}, int64[1] {100000000000}")
	}
	return feed(model, "float {0}")
}

// lateness cancels a run, and returns how long it went on for.
func lateness(t testing.TB, model *smelt.Model) time.Duration {
	inputs := lengthyInputs(model)
	ctx, cancel := context.WithCancel(t.Context())
	cancelled := make(chan time.Time, 1)
	time.AfterFunc(30*time.Millisecond, func() { cancelled <- time.Now(); cancel() })
	if _, err := model.Run(ctx, inputs); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	return time.Since(<-cancelled)
}

// A run is cancelled as one of its threads starts on some tasks. Each thread may still do as many.
func TestCancelling(t *testing.T) {
	const threads, mostOperations = 3, 1 << 26 // a tile of a GEMM, which takes under a millisecond
	for name, text := range lengthy {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var started, late, largest atomic.Int64
			model := compile(t, text, smelt.Threads(threads), watch(func(operations int64) {
				if started.Add(1) == 20 {
					cancel()
				}
				if ctx.Err() != nil {
					late.Add(1)
					raise(&largest, operations)
				}
			}))
			if _, err := model.Run(ctx, lengthyInputs(model)); !errors.Is(err, context.Canceled) {
				t.Fatalf("got %v", err)
			}
			if late.Load() > threads || largest.Load() > mostOperations {
				t.Errorf("after the cancel, threads started %d times on up to %d operations", late.Load(), largest.Load())
			}
		})
	}
}

func BenchmarkCancel(b *testing.B) {
	for name, text := range lengthy {
		b.Run(name, func(b *testing.B) {
			model := compile(b, text, smelt.Threads(1)) // a thread is left for the goroutine that cancels
			var worst time.Duration
			for b.Loop() {
				worst = max(worst, lateness(b, model))
			}
			b.ReportMetric(worst.Seconds()*1000, "worst-ms")
		})
	}
}
