package safety

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/smelt/smelt"
)

// busyWith keeps that many goroutines running a model, until the function that it returns is called.
func busyWith(t testing.TB, model *smelt.Model, inputs smelt.Values, callers int) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var all sync.WaitGroup
	for range callers {
		all.Go(func() {
			for ctx.Err() == nil {
				if _, err := model.Run(ctx, inputs); err != nil && ctx.Err() == nil {
					t.Error(err)
					return
				}
			}
		})
	}
	return func() {
		cancel()
		all.Wait()
	}
}

func TestCoresAreShared(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	for name, c := range map[string]struct {
		option smelt.Option
		want   int64
	}{
		"by default":              {smelt.Threads(0), 4},
		"with one thread to each": {smelt.Threads(1), 4},
		"within a bound":          {smelt.ShareCores(smelt.NewCores(2)), 2},
	} {
		var working, most, calls atomic.Int64
		count := watch(func(operations int64) {
			if operations > 1<<21 { // a run may start on less before it takes a core
				raise(&most, working.Add(1))
				time.Sleep(time.Millisecond)
				working.Add(-1)
				calls.Add(1)
			}
		})
		var stops []func()
		for range 2 {
			model := compile(t, lengthy["products"], c.option, count)
			stops = append(stops, busyWith(t, model, lengthyInputs(model), 4))
		}
		for calls.Load() < 100 {
			time.Sleep(time.Millisecond)
		}
		for _, stop := range stops {
			stop()
		}
		if most.Load() != c.want {
			t.Errorf("%s: up to %d threads worked at once, want %d", name, most.Load(), c.want)
		}
	}
	_, err := smelt.Compile(layer(), smelt.ShareCores(smelt.NewCores(0)))
	wantError(t, err, "a number from 1")
}

// The long runs never end, so a run that queued behind them would not either.
func TestAShortRunPassesLongOnes(t *testing.T) {
	cores := smelt.ShareCores(smelt.NewCores(1))
	var started atomic.Int64
	for _, name := range []string{"products", "loop"} {
		long := compile(t, lengthy[name], cores, watch(func(int64) { started.Add(1) }))
		defer busyWith(t, long, lengthyInputs(long), 2)()
	}
	for started.Load() < 20 {
		time.Sleep(time.Millisecond)
	}
	short := openLayer(t, cores)
	for _, n := range lengths {
		run(t, short, rows(n))
	}
}

// The long runs give their core up at each library call. The time until then must count as served too.
func TestAShortRunPassesLoopsOfLibraryCalls(t *testing.T) {
	cores := smelt.ShareCores(smelt.NewCores(1))
	long := compile(t, `g(float[N] x) => (y) <int64[1] k = {20000}> {
		y = Loop<body = b(i, go, u) => (go, v) { w, at = TopK(u, k)  v = Neg(w) }>("", "", x) }`, cores)
	defer busyWith(t, long, smelt.Values{"x": smelt.Tensor(noise(1, 20000), 20000)}, 8)()
	time.Sleep(20 * time.Millisecond)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	if _, err := openLayer(t, cores).Run(ctx, rows(300)); err != nil {
		t.Error(err)
	}
}

func TestACustomOpMayRunAnotherModel(t *testing.T) {
	cores := smelt.ShareCores(smelt.NewCores(1))
	other := openLayer(t, cores)
	model := compile(t, "g(float x) => (y) { n = Neg(x)  y = my.Wait(n) }", cores, waitOp(func() { run(t, other, rows(300)) }))
	run(t, model, feed(model, "float {1}"))
}

// BenchmarkHandler is the delay of an empty HTTP handler while 16 goroutines run a model.
func BenchmarkHandler(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	model := openLayer(b)
	defer busyWith(b, model, rows(3000), 16)()
	var delays []time.Duration
	for b.Loop() {
		start := time.Now()
		response, err := server.Client().Get(server.URL)
		if err != nil {
			b.Fatal(err)
		}
		io.Copy(io.Discard, response.Body)
		response.Body.Close()
		delays = append(delays, time.Since(start))
		time.Sleep(3 * time.Millisecond)
	}
	slices.Sort(delays)
	b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(delays[len(delays)*99/100].Seconds()*1000, "p99-ms")
}
