package safety

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

const width = 48

func noise(seed, n int) []float32 {
	r, data := rand.New(rand.NewPCG(uint64(seed), 0)), make([]float32, n)
	for i := range data {
		data[i] = float32(r.NormFloat64())
	}
	return data
}

// layer has a kernel of each kind. Its sums all round, so their order shows in their bits.
func layer() []byte {
	m := onnxtext.Model(`g(float[N,48] x) => (y, total, columns, running, count) <int64[1] first = {0}, int64 down = {0}, int64 trips = {2}> {
		q = MatMul(x, w)  k = Transpose(x)  scores = MatMul(q, k)  p = Softmax(scores)  a = MatMul(p, x)
		y = Loop<body = b(i, go, u) => (go, v) { h = MatMul(u, w)  v = Tanh(h) }>(trips, "", a)
		total = ReduceSum(scores)  columns = ReduceSum(y, first)  running = CumSum(y, down)
		positive = Relu(columns)  count = NonZero(positive) }`)
	m.Graph.Initializers = append(m.Graph.Initializers, onnxpb.TensorOf("w", value.Of(noise(0, width*width), width, width)))
	return m.Encode()
}

func openLayer(t testing.TB, options ...smelt.Option) *smelt.Model {
	model, err := smelt.Compile(layer(), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	return model
}

func rows(n int) smelt.Values { return smelt.Values{"x": smelt.Tensor(noise(n, n*width), n, width)} }

var lengths = []int{1, 0, 7, 16, 33, 97, 150, 300}

func TestThreadsChangeNoBit(t *testing.T) {
	for _, target := range []string{"auto", "portable"} {
		alone := openLayer(t, smelt.Target(target), smelt.Threads(1))
		for _, threads := range []int{2, 3, 8} {
			shared := openLayer(t, smelt.Target(target), smelt.Threads(threads))
			for _, n := range append(lengths, 700) {
				if !same(run(t, shared, rows(n)), run(t, alone, rows(n))) {
					t.Errorf("%s: %d rows differ on %d threads", target, n, threads)
				}
			}
		}
	}
}

// TestManyGoroutines is meant for -race, which sees the memory of portable kernels too.
func TestManyGoroutines(t *testing.T) {
	if pprof.StartCPUProfile(io.Discard) == nil { // it fails if the test is being profiled anyway
		defer pprof.StopCPUProfile()
	}
	for target, runs := range map[string]int{"auto": 24, "portable": 2} {
		model := openLayer(t, smelt.Target(target), smelt.Threads(4))
		var want []smelt.Values
		for _, n := range lengths {
			want = append(want, run(t, model, rows(n)))
		}
		var all sync.WaitGroup
		for id := range 64 {
			all.Go(func() {
				session, reused := model.NewSession(), smelt.Values{}
				for i := range runs {
					k, got, err := (id+i*i)%len(lengths), reused, error(nil)
					if (id/8+i)%2 == 0 {
						err = session.Run(t.Context(), rows(lengths[k]), reused)
					} else {
						got, err = model.Run(t.Context(), rows(lengths[k]))
					}
					if err != nil || !same(got, want[k]) {
						t.Errorf("%s: %d rows differ, with the error %v", target, lengths[k], err)
					}
					if (id+i)%16 == 0 {
						runtime.GC()
					}
				}
			})
		}
		all.Wait()
	}
}

// Here each input decides the model's structure, so that programs leave the cache while they run.
func TestProgramsComeAndGo(t *testing.T) {
	model := compile(t, "g(float[2,2,2] x, int64[N] axes) => (y) { y = ReduceSum<keepdims = 0>(x, axes) }")
	x := smelt.Tensor([]float32{1, 1, 1, 1, 1, 1, 1, 1}, 2, 2, 2)
	var all sync.WaitGroup
	for id := range int64(8) {
		all.Go(func() {
			for i := range int64(24) {
				a := (id + i) % 3
				got, err := model.Run(t.Context(), smelt.Values{"x": x, "axes": smelt.Tensor([]int64{a - i/3%2*3, (a+1+i/6%2)%3 - i/12*3}, 2)})
				if sums, _ := smelt.Data[float32](got["y"]); err != nil || sums[0] != 4 || sums[1] != 4 {
					t.Errorf("got %v, %v", sums, err)
				}
				runtime.GC()
			}
		})
	}
	all.Wait()
}

type footprint struct{ heap, goroutines, mappings int }

func measure() footprint {
	var stats runtime.MemStats
	for range 3 { // cleanups run between collections, and free more
		runtime.GC()
		time.Sleep(5 * time.Millisecond)
	}
	runtime.ReadMemStats(&stats)
	maps, _ := os.ReadFile("/proc/self/maps") // elsewhere, mappings go uncounted
	return footprint{int(stats.HeapAlloc), runtime.NumGoroutine(), strings.Count(string(maps), " r-xp ") + strings.Count(string(maps), "layer.")}
}

// staysFlat allows for less than 3 bytes a run, or 300 a load.
func staysFlat(t *testing.T, times int, do func(i int)) {
	for i := range times / 10 {
		do(i)
	}
	before := measure()
	for i := range times {
		do(i)
	}
	if after := measure(); after.heap > before.heap+256<<10 || after.goroutines > before.goroutines || after.mappings > before.mappings {
		t.Errorf("it grew from %+v to %+v", before, after)
	}
}

func TestRunsLeaveNothing(t *testing.T) {
	model, x := openLayer(t), noise(0, 8*width)
	staysFlat(t, 100_000, func(i int) { run(t, model, smelt.Values{"x": smelt.Tensor(x[:i%9*width], i%9, width)}) })
}

func TestLoadsLeaveNothing(t *testing.T) {
	paths := []string{filepath.Join(t.TempDir(), "layer.onnx"), filepath.Join(t.TempDir(), "layer.smelt")}
	if err := os.WriteFile(paths[0], layer(), 0o666); err != nil {
		t.Fatal(err)
	}
	if err := smelt.Build(paths[0], paths[1]); err != nil {
		t.Fatal(err)
	}
	staysFlat(t, 1000, func(i int) {
		model, err := smelt.Open(paths[i%2], smelt.Threads(3))
		if err != nil {
			t.Fatal(err)
		}
		run(t, model, rows(3))
		if err := model.Close(); err != nil {
			t.Fatal(err)
		}
	})
}
