package smelt_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

func TestErrorsHaveOneKind(t *testing.T) {
	const lookup = "g(float[N] x, int64[N] i, int64[1] n) => (y, z) { y = Gather(x, i)  s = ReduceSum(x)  z = Expand(s, n) }"
	ints := func(n ...int64) *smelt.Value { return smelt.Tensor(n, len(n)) }
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, target := range targets {
		model := compile(t, lookup, smelt.Target(target), smelt.MemoryLimit(1<<20))
		run := func(ctx context.Context, x, i, n *smelt.Value) error {
			_, err := model.Run(ctx, smelt.Values{"x": x, "i": i, "n": n})
			return err
		}
		open := func(file []byte, options ...smelt.Option) error {
			_, err := smelt.Compile(file, append(options, smelt.Target(target))...)
			return err
		}
		_, panicked := compile(t, "g(float[N] x) => (y) { y = my.Op(x) }", smelt.Target(target), smelt.CustomOp(smelt.Op{
			Domain: "my", Name: "Op", Func: func([]*smelt.Value) ([]*smelt.Value, error) { panic("a mishap") },
		})).Run(t.Context(), smelt.Values{"x": floats(1)})
		_, absent := smelt.Open(filepath.Join(t.TempDir(), "absent.onnx"))
		for _, c := range []struct {
			err, kind error
			input     string
		}{
			{run(t.Context(), floats(1), nil, ints(1)), smelt.ErrInput, "i"},
			{run(t.Context(), ints(1), ints(0), ints(1)), smelt.ErrInput, "x"},
			{run(t.Context(), floats(1), ints(5), ints(1)), smelt.ErrInput, ""},
			{run(t.Context(), floats(1), ints(0), ints(1<<30)), smelt.ErrLimit, ""},
			{run(cancelled, floats(1), ints(0), ints(1)), context.Canceled, ""},
			{open([]byte("<html>")), smelt.ErrModel, ""},
			{open(onnxtext.Model("g(float x) => (y) { y = my.Unknown(x) }").Encode()), smelt.ErrModel, ""},
			{open(onnxtext.Model(lookup).Encode(), smelt.Limit(smelt.Limits{Nodes: 1})), smelt.ErrLimit, ""},
			{panicked, smelt.ErrInternal, ""},
			{absent, os.ErrNotExist, ""},
		} {
			for _, kind := range []error{smelt.ErrInput, smelt.ErrLimit, smelt.ErrModel, smelt.ErrInternal, context.Canceled, os.ErrNotExist} {
				if errors.Is(c.err, kind) != (kind == c.kind) {
					t.Errorf("%s: %q must be of the kind %q alone", target, c.err, c.kind)
				}
			}
			if e, ok := errors.AsType[*smelt.Error](c.err); ok && (e.Kind != c.kind || c.input != "" && e.Input != c.input) {
				t.Errorf("%s: %q has the kind %q and the input %q", target, c.err, e.Kind, e.Input)
			}
		}
	}
}

// A model that is compiled for its inputs meets its own faults only in a run.
func TestAModelsFaultIsNotBlamedOnARequest(t *testing.T) {
	const text = "g(float[2,2] x, int64[1] axes) => (y) <float[2] w = {1, 2}> { s = ReduceSum(x, axes)  y = OP(s, w) }"
	for name, c := range map[string]struct {
		op      string
		weights []byte // or nil for no file
	}{
		"an unknown op":   {"my.Unknown", make([]byte, 8)},
		"missing weights": {"Add", nil},
		"too few weights": {"Add", make([]byte, 4)},
	} {
		file, folder := onnxtext.Model(strings.Replace(text, "OP", c.op, 1)), t.TempDir()
		w := file.Graph.Initializers[0]
		file.Graph.Initializers[0] = &onnxpb.Tensor{Name: w.Name, Elem: w.Elem, Shape: w.Shape, External: &onnxpb.External{Location: "w", Length: 8}}
		err := os.WriteFile(filepath.Join(folder, "m"), file.Encode(), 0o666)
		if c.weights != nil {
			err = errors.Join(err, os.WriteFile(filepath.Join(folder, "w"), c.weights, 0o666))
		}
		if err != nil {
			t.Fatal(err)
		}
		model, err := smelt.Open(filepath.Join(folder, "m"))
		if err == nil {
			_, err = model.Run(t.Context(), smelt.Values{"x": smelt.Tensor(make([]float32, 4), 2, 2), "axes": smelt.Tensor([]int64{0}, 1)})
			model.Close()
		}
		if errors.Is(err, smelt.ErrInput) || !errors.Is(err, smelt.ErrModel) && !errors.Is(err, os.ErrNotExist) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestMetadataIsKeptInArtifacts(t *testing.T) {
	for name, text := range map[string]string{
		"graph":   "<opset: 17> g(float[N] x) => (y) { y = Neg(x) }",
		"carried": "<opset: 17> g(float[N] x, int64[1] axes) => (y) { y = Unsqueeze(x, axes) }",
	} {
		file := onnxtext.Model(text)
		file.Producer, file.ProducerVersion, file.Domain, file.Version, file.Doc = "tool", "1.2", "com.example", 7, "Négatif\n\xff"
		file.Properties = []onnxpb.Property{{Key: "labels", Value: "a, b"}, {Key: "empty"}}
		want := smelt.Metadata{
			Producer: "tool", ProducerVersion: "1.2", Domain: "com.example", Version: 7, Doc: "Négatif\n\uFFFD", GraphName: "g",
			Opsets: file.Opsets, Properties: map[string]string{"labels": "a, b", "empty": ""},
		}
		path := filepath.Join(t.TempDir(), "model")
		if err := errors.Join(os.WriteFile(path, file.Encode(), 0o666), smelt.Build(path, path+"1"), smelt.Build(path+"1", path+"2")); err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{path, path + "1", path + "2"} {
			model, err := smelt.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			clear(model.Metadata().Properties)
			if model.Close(); !reflect.DeepEqual(model.Metadata(), want) || want.Opsets[""] != 17 {
				t.Errorf("%s, %s: got %+v", name, filepath.Base(path), model.Metadata())
			}
		}
	}
}

func TestConvert(t *testing.T) {
	inf := float32(math.Inf(1))
	half, err := smelt.Convert(smelt.Tensor([]float32{1, -2, 2049, 1e6, 6e-8, 0.1}, 2, 3), "float16")
	if err != nil || half.String() != "float16[2 3]" || !bytes.HasPrefix(half.Bytes(), []byte{0, 0x3c, 0, 0xc0}) {
		t.Fatalf("got %v, %v", half, err)
	}
	single, err := smelt.Convert(half, "float32")
	if got, _ := smelt.Data[float32](single); err != nil || !slices.Equal(got, []float32{1, -2, 2048, inf, 0x1p-24, 0.0999755859375}) {
		t.Errorf("got %v, %v", got, err)
	}
	for want, v := range map[string]*smelt.Value{
		"cannot be converted": smelt.Tensor([]string{"1"}), "it is nil": nil, "takes 2": smelt.Tensor([]float32{1}, 2),
	} {
		_, err := smelt.Convert(v, "float16")
		expectError(t, err, want)
	}
	_, err = smelt.Convert(half, "half")
	expectError(t, err, `cannot be converted to "half"`)
}

func TestCountersAndLog(t *testing.T) {
	var log strings.Builder
	model := compile(t, "g(float[N] a, float[N] b) => (y) { s = Add(a, b)  y = Softmax(s) }", smelt.Name("adder"), smelt.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	if s := model.Stats(); s.Runs != 0 || s.Compiles != 1 || s.CompileTime <= 0 || s.Memory != 0 || strings.Contains(log.String(), "compiled") {
		t.Errorf("a new model has %+v, and has logged %q", s, &log)
	}
	model.Run(t.Context(), smelt.Values{"a": floats(1, 2), "b": floats(1, 2)})
	model.Run(t.Context(), smelt.Values{"a": floats(1, 2), "b": floats(1)}) // the two Ns differ
	model.NewSession().Run(t.Context(), nil, smelt.Values{})
	if s := model.Stats(); s.Runs != 3 || s.Failures != 1 || s.RunTime <= 0 || s.Compiles != 2 || s.Memory <= 0 {
		t.Errorf("got %+v", s)
	}
	if text := log.String(); strings.Count(text, "compiled a program") != 1 || !strings.Contains(text, "model=adder") || !strings.Contains(text, "dims_apart=true") {
		t.Errorf("the log has %q", text)
	}
	if model.Close(); model.Stats().Memory != 0 {
		t.Errorf("a closed model has %+v", model.Stats())
	}
}

// A dump of the goroutines shows the labels that a sample of the CPU profile would have.
func TestKernelsAreLabelled(t *testing.T) {
	labels := func() string {
		var dump strings.Builder
		pprof.Lookup("goroutine").WriteTo(&dump, 1)
		for entry := range strings.SplitSeq(dump.String(), "\n\n") {
			if _, rest, ok := strings.Cut(entry, "# labels: "); ok && strings.Contains(entry, "pprof.writeRuntimeProfile") {
				return rest[:strings.Index(rest, "\n")]
			}
		}
		return ""
	}
	var during string
	model := compile(t, "g(float[N] x) => (y) { y = Exp(x) }", smelt.Name("exp"), smelt.Threads(1), func(s *settings.Settings) {
		s.Watch = func(int64) { during = labels() }
	})
	inputs := smelt.Values{"x": smelt.Tensor(make([]float32, 1<<17), 1<<17)}
	const ours = `"smelt.kernel":"k0", "smelt.model":"exp"}`
	for _, route := range []string{"a", "b"} {
		pprof.Do(t.Context(), pprof.Labels("route", route), func(ctx context.Context) {
			model.Run(ctx, inputs)
			if callers := `{"route":"` + route + `"`; during != callers+", "+ours || labels() != callers+"}" {
				t.Errorf("the labels are %s during the run, and %s after it", during, labels())
			}
		})
	}
	if model.Run(t.Context(), inputs); during != "{"+ours || labels() != "" {
		t.Errorf("the labels are %s during the run, and %s after it", during, labels())
	}
}

// A run that started again for lack of budget would slide the window twice.
func TestABudgetDoesNotRepeatAStepOfASlidingCache(t *testing.T) {
	nodes := strings.NewReplacer("%", sliding, "y,", "a,").Replace(grouped) + "  l = my.Large(a)  r = ReduceSum(l)  w = my.Wait(r)  y = Add(a, w)"
	var hold atomic.Bool
	holding := make(chan struct{})
	model := compile(t, cacheModel(nodes), smelt.MemoryBudget(1<<20), smelt.CustomOp(smelt.Op{
		Domain: "my", Name: "Large",
		Func: func([]*smelt.Value) ([]*smelt.Value, error) {
			return []*smelt.Value{smelt.Tensor(make([]float32, 150_000), 150_000)}, nil
		},
		Results: func([]smelt.Port) ([]smelt.Port, error) {
			return []smelt.Port{{Elem: "float32", Shape: []smelt.Dim{{Size: -1}}}}, nil
		},
	}), smelt.CustomOp(smelt.Op{Domain: "my", Name: "Wait", Func: func(args []*smelt.Value) ([]*smelt.Value, error) {
		if hold.Swap(false) {
			holding <- struct{}{}
			time.Sleep(20 * time.Millisecond)
		}
		return args, nil
	}}))
	first := step(seeded(), 0, 6, 2)
	first["k"], first["v"] = zeroCache(7), zeroCache(7)
	decode := func(crowded bool) (all []byte) {
		stream, err := model.NewStream(map[string]string{"k": "keys", "v": "values"})
		if err != nil {
			t.Fatal(err)
		}
		inputs, random := first, seeded()
		for seen := 6; seen < 12; seen++ {
			var other sync.WaitGroup
			if hold.Store(crowded); crowded {
				other.Go(func() { model.Run(t.Context(), first) })
				<-holding
			}
			outputs := smelt.Values{}
			if err := stream.Run(t.Context(), inputs, outputs); err != nil {
				t.Fatal(err)
			}
			other.Wait()
			all, inputs = append(all, outputs["y"].Bytes()...), step(random, seen, 1, 2)
		}
		return all
	}
	if !bytes.Equal(decode(true), decode(false)) {
		t.Error("the results depend on what else has the budget")
	}
}
