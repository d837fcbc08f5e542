package safety

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/settings"
	smeltruntime "github.com/smelt/smelt/runtime"
)

func TestASecondGoroutineIsRefused(t *testing.T) {
	for _, kind := range []string{"session", "stream"} {
		inside, release := make(chan struct{}), make(chan struct{})
		model := compile(t, "g(float[1] x, float[1] sum) => (y, more) { y = my.Wait(x)  more = Add(sum, y) }", waitOp(func() {
			inside <- struct{}{}
			<-release
		}))
		run, inputs := model.NewSession().Run, feed(model, "float[1] {1}, float[1] {2}")
		if kind == "stream" {
			stream, err := model.NewStream(map[string]string{"sum": "more"})
			if err != nil {
				t.Fatal(err)
			}
			run = stream.Run
		}
		for range 2 {
			first, outputs := make(chan error), smelt.Values{}
			go func() { first <- run(t.Context(), inputs, outputs) }()
			<-inside
			if err := run(t.Context(), inputs, smelt.Values{}); !errors.Is(err, smelt.ErrInUse) {
				t.Errorf("%s: the second goroutine gets %v", kind, err)
			}
			release <- struct{}{}
			if err := <-first; err != nil || !same(smelt.Values{"y": inputs["x"]}, smelt.Values{"y": outputs["y"]}) {
				t.Errorf("%s: the first goroutine gets %v, %v", kind, outputs, err)
			}
		}
	}
}

func needMappings(t *testing.T) {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		t.Skip("this system does not let a mapped file be cut short")
	}
}

// The file is cut between the two halves of Open, so that the goroutines which pack weights meet the fault.
func TestAFileThatIsCutShortIsAnError(t *testing.T) {
	needMappings(t)
	path := heavy(t)
	s, _ := settings.New([]smelt.Option{})
	source, err := compiler.Open(path, s)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, 1<<20); err != nil {
		t.Fatal(err)
	}
	if _, err := smeltruntime.New(source); !errors.Is(err, smelt.ErrInternal) {
		t.Errorf("got %v", err)
	}
}

// Here it is cut at any moment of Open, Build or a run.
func TestCuttingAFileNeverEndsTheProcess(t *testing.T) {
	needMappings(t)
	onnx, inputs := heavy(t), smelt.Values{"x": smelt.Tensor(make([]float32, 2048), 1, 2048)}
	artifact, path := filepath.Join(t.TempDir(), "model.smelt"), filepath.Join(t.TempDir(), "victim")
	if err := smelt.Build(onnx, artifact); err != nil {
		t.Fatal(err)
	}
	for i := range 16 {
		data, _ := os.ReadFile([]string{onnx, artifact}[i%2])
		if err := os.WriteFile(path, data, 0o666); err != nil {
			t.Fatal(err)
		}
		cut := make(chan error)
		time.AfterFunc(time.Microsecond<<i, func() { cut <- os.Truncate(path, 0) })
		if i%4 < 2 {
			smelt.Build(path, path+".smelt")
		}
		model, err := smelt.Open(path, smelt.CheckWeights())
		if failure := <-cut; failure != nil {
			t.Fatal(failure)
		}
		if err == nil {
			// The weights of an artifact are read from the file at each run.
			if _, err := model.Run(t.Context(), inputs); i%2 == 1 && !errors.Is(err, smelt.ErrInternal) {
				t.Errorf("a run gives %v", err)
			}
			model.Close()
		}
	}
}

func TestCopiedWeightsOutliveTheirFile(t *testing.T) {
	onnx, artifact := filepath.Join(t.TempDir(), "layer.onnx"), filepath.Join(t.TempDir(), "layer.smelt")
	if err := errors.Join(os.WriteFile(onnx, layer(), 0o666), smelt.Build(onnx, artifact)); err != nil {
		t.Fatal(err)
	}
	alone, err := smeltruntime.Open(artifact, smelt.CopyWeights())
	if err != nil {
		t.Fatal(err)
	}
	reference := smelt.Target("reference") // it reads the weights where they lie
	models := []*smelt.Model{alone, openFile(t, artifact, smelt.CopyWeights()), openFile(t, onnx, smelt.CopyWeights(), reference)}
	if err := errors.Join(os.WriteFile(onnx, nil, 0o666), os.WriteFile(artifact, make([]byte, 1<<20), 0o666)); err != nil {
		t.Fatal(err)
	}
	for i, want := range []*smelt.Model{openLayer(t), openLayer(t), openLayer(t, reference)} {
		if !same(run(t, models[i], rows(7)), run(t, want, rows(7))) || models[i].Close() != nil {
			t.Errorf("model %d has changed", i)
		}
	}
}
