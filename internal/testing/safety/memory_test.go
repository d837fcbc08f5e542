package safety

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"
	"weak"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

// wide needs 4 KiB of arena for each row. Its second part has a size that comes from data.
const wide = `g(float[N,1] x, int64[2] size) => (y, z) <int64[2] across = {1, 1024}, int64 down = {0}> {
	a = Expand(x, across)  b = CumSum(a, down)  y = ReduceSum(b)
	c = Expand(y, size)  d = CumSum(c, down)  z = ReduceMax(d) }`

func wideInputs(rows, later int) smelt.Values {
	return smelt.Values{"x": smelt.Tensor(make([]float32, rows), rows, 1), "size": smelt.Tensor([]int64{int64(later), 1024}, 2)}
}

func TestWhatFitsANewModelFitsAUsedOne(t *testing.T) {
	options := []smelt.Option{smelt.MemoryLimit(1 << 20), smelt.Threads(2)}
	model, random := compile(t, wide, options...), rand.New(rand.NewPCG(1, 2))
	used, other, refusals := model.NewSession(), compile(t, wide, options...), 0
	for range 300 {
		inputs := wideInputs(1+random.IntN(160), 1+random.IntN(160))
		want := other.NewSession().Run(t.Context(), inputs, smelt.Values{})
		if got := used.Run(t.Context(), inputs, smelt.Values{}); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("for %v a used session gives %v, and a new one %v", inputs, got, want)
		}
		if errors.Is(want, smelt.ErrLimit) {
			refusals++
		}
	}
	if refusals < 20 || refusals > 280 {
		t.Errorf("%d of the sizes were refused, which tests too little", refusals)
	}
}

func TestALargeRunsMemoryIsGivenBack(t *testing.T) {
	const large = 8192
	small := func(t *testing.T, model *smelt.Model, run func(smelt.Values)) {
		if held := model.Stats().Memory; held < large*4096 {
			t.Fatalf("the large run has left only %d bytes", held)
		}
		for range 2000 {
			run(wideInputs(1, 1))
		}
		if held := model.Stats().Memory; held > 1<<20 {
			t.Errorf("%d bytes are still held", held)
		}
	}
	t.Run("by a session", func(t *testing.T) {
		model := compile(t, wide)
		session, before := model.NewSession(), measure()
		run := func(inputs smelt.Values) {
			if err := session.Run(t.Context(), inputs, smelt.Values{}); err != nil {
				t.Fatal(err)
			}
		}
		run(wideInputs(large, 1))
		small(t, model, run)
		if after := measure(); after.heap > before.heap+1<<20 {
			t.Errorf("the heap grew from %d to %d", before.heap, after.heap)
		}
		runtime.KeepAlive(session)
	})
	// The large run's session is then not the one that serves the small runs.
	t.Run("by a burst of callers", func(t *testing.T) {
		var model *smelt.Model
		var once sync.Once
		inside, release := make(chan struct{}), make(chan struct{})
		model = compile(t, strings.Replace(wide, "y = ReduceSum(b)", "s = ReduceSum(b)  y = my.Wait(s)", 1), smelt.Threads(2), waitOp(func() {
			first := false
			if once.Do(func() { first = true }); first {
				close(inside)
				<-release
			}
		}))
		var first sync.WaitGroup
		first.Go(func() { model.Run(t.Context(), wideInputs(1, 1)) })
		<-inside
		run(t, model, wideInputs(large, 1))
		close(release)
		first.Wait()
		small(t, model, func(inputs smelt.Values) { run(t, model, inputs) })
	})
}

// waitOp is the custom op my.Wait, which calls f and gives its argument.
func waitOp(f func()) smelt.Option {
	return smelt.CustomOp(smelt.Op{Domain: "my", Name: "Wait", Func: func(args []*smelt.Value) ([]*smelt.Value, error) {
		f()
		return args, nil
	}})
}

func TestARunKeepsNothingOfTheCallers(t *testing.T) {
	const text = `g(float[N] x, string[M] words, bool c) => (y, x, texts, list, found) <int64 two = {2}> {
		y = If<then_branch = t() => (u) { u = Neg(x) }, else_branch = e() => (v) { v = Abs(x) }>(c)
		texts = Loop<body = b(i, go, w) => (go, w) {}>(two, "", words)  list = SequenceConstruct(x)  found = NonZero(x) }`
	onTargets(t, func(t *testing.T, target smelt.Option) {
		model := compile(t, text, target)
		watched := map[string]weak.Pointer[byte]{}
		func() {
			word := strings.Repeat("w", 100)
			inputs := smelt.Values{"x": smelt.Tensor(noise(1, 100), 100), "words": smelt.Tensor([]string{word}, 1), "c": smelt.Tensor([]bool{true})}
			outputs := run(t, model, inputs)
			watched["a string"] = weak.Make(unsafe.StringData(word))
			watched["an input"] = weak.Make(&inputs["x"].Bytes()[0])
			watched["an item"] = weak.Make(&outputs["list"].Items()[0].Bytes()[0])
			for _, name := range []string{"y", "x", "found"} {
				watched["the output "+name] = weak.Make(&outputs[name].Bytes()[0])
			}
		}()
		runtime.GC()
		for what, p := range watched {
			if p.Value() != nil {
				t.Errorf("%s is still alive", what)
			}
		}
		runtime.KeepAlive(model)
	})
}

// heavy writes a model with 16 MiB of weights, which are packed when it is opened.
func heavy(t *testing.T) string {
	m := onnxtext.Model(`g(float[N,2048] x) => (y) { y = MatMul(x, w) }`)
	m.Graph.Initializers = append(m.Graph.Initializers, onnxpb.TensorOf("w", value.Of(make([]float32, 2048*2048), 2048, 2048)))
	path := filepath.Join(t.TempDir(), "layer.onnx")
	if err := os.WriteFile(path, m.Encode(), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func openFile(t testing.TB, path string, options ...smelt.Option) *smelt.Model {
	t.Helper()
	model, err := smelt.Open(path, options...)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func TestAModelIsFreedByCloseOrWhenDropped(t *testing.T) {
	path, inputs := heavy(t), smelt.Values{"x": smelt.Tensor(make([]float32, 2048), 1, 2048)}
	for _, closed := range []bool{true, false} {
		before := measure()
		model := openFile(t, path, smelt.Threads(3))
		session := model.NewSession()
		if run(t, model, inputs); session.Run(t.Context(), inputs, smelt.Values{}) != nil || measure().heap < before.heap+16<<20 {
			t.Fatal("the model does not run, or has packed no weights")
		}
		if closed {
			model.Close()
		} else {
			model, session = nil, nil
		}
		freed := func(now footprint) bool {
			return now.heap < before.heap+1<<20 && now.goroutines <= before.goroutines && now.mappings <= before.mappings
		}
		after := measure()
		for tries := 0; tries < 100 && !freed(after); tries++ {
			after = measure()
		}
		if !freed(after) {
			t.Errorf("closed %v: it grew from %+v to %+v", closed, before, after)
		}
		runtime.KeepAlive(session)
	}
}

func TestASessionKeepsItsModelOpen(t *testing.T) {
	session := openFile(t, heavy(t)).NewSession()
	measure()
	if err := session.Run(t.Context(), smelt.Values{"x": smelt.Tensor(make([]float32, 2048), 1, 2048)}, smelt.Values{}); err != nil {
		t.Error(err)
	}
}

func TestTheLimitCountsStrings(t *testing.T) {
	for name, text := range map[string]string{
		"a result": `g(string[N] s) => (y) <string[1] end = {"!"}, int64[1] n = {1000}> { all = Expand(s, n)  y = StringConcat(all, end) }`,
		"a stack":  `g(string[N] s) => (y) <int64 n = {1000}> { y = Loop<body = b(i, go) => (go, v) { v = StringConcat(s, s) }>(n, "") }`,
		"doubling": `g(string[N] s) => (y) { y = Loop<body = b(i, go, u) => (go, v) { v = StringConcat(u, u) }>("", "", s) }`,
	} {
		model := compile(t, text, smelt.MemoryLimit(1<<20))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := model.Run(t.Context(), smelt.Values{"s": smelt.Tensor([]string{strings.Repeat("s", 100_000)}, 1)})
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, smelt.ErrLimit) || taken > 4<<20 {
			t.Errorf("%s: got %v after %d bytes", name, err, taken)
		}
	}
}

func TestABudgetBoundsAllRunsTogether(t *testing.T) {
	const budget = 3 << 20
	var model *smelt.Model
	var most atomic.Int64
	model = compile(t, wide, smelt.MemoryBudget(budget), smelt.Threads(2), watch(func(int64) {
		raise(&most, model.Stats().Memory)
		runtime.Gosched()
	}))
	var all sync.WaitGroup
	for id := range uint64(12) {
		all.Go(func() {
			session, random := model.NewSession(), rand.New(rand.NewPCG(id, 0))
			for range 40 {
				rows, later := 1+random.IntN(150), 1+random.IntN(150)
				inputs, outputs := wideInputs(rows, later), smelt.Values{}
				x, _ := smelt.Data[float32](inputs["x"])
				x[rows-1] = 1
				err := session.Run(t.Context(), inputs, outputs)
				if z, _ := smelt.Data[float32](outputs["z"]); err != nil || z[0] != float32(1024*later) {
					t.Errorf("got %v, %v", z, err)
				}
			}
		})
	}
	if all.Wait(); most.Load() > budget || most.Load() < budget/4 {
		t.Errorf("the runs held up to %d bytes", most.Load())
	}
	if _, err := model.Run(t.Context(), wideInputs(1000, 1)); !errors.Is(err, smelt.ErrLimit) {
		t.Errorf("a run that is past the whole budget gives %v", err)
	}
}

func TestARunWaitsForTheBudget(t *testing.T) {
	var calls atomic.Int64
	inside, release := make(chan struct{}), make(chan struct{})
	model := compile(t, strings.Replace(wide, "y = ReduceSum(b)", "s = ReduceSum(b)  y = my.Wait(s)", 1), smelt.MemoryBudget(1<<20), waitOp(func() {
		if calls.Add(1) == 1 {
			close(inside)
			<-release
		}
	}))
	rows := 1 // the most that fit, in steps of a tenth
	for probe := compile(t, wide, smelt.MemoryLimit(900<<10)); ; rows += 1 + rows/10 {
		if _, err := probe.Run(t.Context(), wideInputs(rows+1+rows/10, 1)); err != nil {
			break
		}
	}
	var all sync.WaitGroup
	succeed := func() {
		if _, err := model.Run(t.Context(), wideInputs(rows, 1)); err != nil {
			t.Error(err)
		}
	}
	all.Go(succeed)
	<-inside
	all.Go(succeed)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := model.Run(ctx, wideInputs(rows, 1)); !errors.Is(err, context.DeadlineExceeded) || calls.Load() != 1 {
		t.Errorf("got %v, and %d runs have begun", err, calls.Load())
	}
	close(release)
	all.Wait()
}

// Each run fits the budget, but not together with the block that the one before has left.
func TestABudgetCountsWhatEarlierRunsLeft(t *testing.T) {
	const budget = 3 << 20
	var model *smelt.Model
	var most atomic.Int64
	model = compile(t, wide, smelt.MemoryBudget(budget), watch(func(int64) { raise(&most, model.Stats().Memory) }))
	session := model.NewSession()
	for n := 100; session.Run(t.Context(), wideInputs(n, 1), smelt.Values{}) == nil; n += 50 {
		if err := session.Run(t.Context(), wideInputs(1, n/2), smelt.Values{}); err != nil {
			t.Error(err)
		}
	}
	if most.Load() > budget || most.Load() < budget/2 {
		t.Errorf("the runs held up to %d bytes", most.Load())
	}
}

func TestTheLimitCountsManySmallSequences(t *testing.T) {
	var ports, results, nodes []string
	inputs, x := smelt.Values{}, smelt.Tensor(make([]float32, 25_000), 25_000)
	for i := range 30 {
		inputs[fmt.Sprint("x", i)] = x
		ports, results = append(ports, fmt.Sprint("float[N] x", i)), append(results, fmt.Sprint("s", i))
		nodes = append(nodes, fmt.Sprintf("s%d = SequenceConstruct(x%[1]d)", i))
	}
	text := fmt.Sprintf("g(%s) => (%s) { %s }", strings.Join(ports, ", "), strings.Join(results, ", "), strings.Join(nodes, "  "))
	if _, err := compile(t, text, smelt.MemoryLimit(1<<20)).Run(t.Context(), inputs); !errors.Is(err, smelt.ErrLimit) {
		t.Errorf("3 MB of sequences under a limit of 1 MiB give %v", err)
	}
	run(t, compile(t, text, smelt.MemoryLimit(4<<20)), inputs)
}

// No budget counts that memory between runs, and Close cannot reach it.
func TestADeferredNodeKeepsLittleMemory(t *testing.T) {
	const n = 1 << 19
	model := compile(t, "g(float[2,2,2,N] x, float[3] v) => (y) { axes = Cast<to=7>(v)  y = ReduceLogSumExp(x, axes) }")
	run(t, model, smelt.Values{"x": smelt.Tensor(make([]float32, 8*n), 2, 2, 2, n), "v": smelt.Tensor([]float32{0, 1, 2}, 3)})
	if model.Close(); model.Stats().Memory > 1<<20 {
		t.Errorf("the closed model holds %d bytes", model.Stats().Memory)
	}
}
