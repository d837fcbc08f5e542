package cuda

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/runtime/cuda/internal/gputest"
)

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

func TestRepeatedShapeIsReplayed(t *testing.T) {
	traced, model := gputest.Trace(t), open(t, convolution)
	session, inputs, outputs := model.NewSession(), feed(model, map[string]int{"N": 5}), smelt.Values{}
	for range 3 {
		traced()
		must[any](t)(nil, session.Run(t.Context(), inputs, outputs))
	}
	var verbs []string
	for line := range strings.Lines(traced()) {
		verbs = append(verbs, strings.Fields(line)[0])
	}
	if want := []string{"upload", "replay", "download"}; !slices.Equal(verbs, want) {
		t.Errorf("the third run does %v, want %v", verbs, want)
	}
}

func TestWarmRunAllocatesNothing(t *testing.T) {
	for _, text := range []string{convolution, embedding} {
		model := open(t, text)
		session, inputs, outputs, ctx := model.NewSession(), feed(model, nil), smelt.Values{}, t.Context()
		run := func() { must[any](t)(nil, session.Run(ctx, inputs, outputs)) }
		run()
		if n := testing.AllocsPerRun(10, run); n > 0 {
			t.Errorf("a run allocates %v times", n)
		}
	}
}

const growing = `g(float[P,4] past, float[1,4] x) => (present, sum) { e = Exp(x)  present = Concat<axis = 0>(past, e)  sum = ReduceSum(present) }`

func TestOutputsAreFedBack(t *testing.T) {
	model, reference := open(t, growing, KeepOutputs("present")), open(t, growing, smelt.Target(settings.Reference))
	inputs, plain := feed(model, map[string]int{"P": 0}), feed(model, map[string]int{"P": 0})
	inputs["x"] = must[*smelt.Value](t)(Upload(inputs["x"]))
	traced := func() string { return "" }
	if !gputest.Real() {
		traced = gputest.Trace(t)
	}
	session, outputs := model.NewSession(), smelt.Values{}
	for step := range 12 {
		traced()
		must[any](t)(nil, session.Run(t.Context(), inputs, outputs))
		// What goes up just before a replay is the changes to its arguments.
		if lines := traced(); step > 0 && (strings.Count(lines, "upload") > strings.Count(lines, "replay") || strings.Count(lines, "download") > 1) {
			t.Errorf("step %d copies more than the sum:\n%s", step, lines)
		}
		want := must[smelt.Values](t)(reference.Run(t.Context(), plain))
		agree(t, outputs, want, 1e-6)
		// Later steps leave the input among the outputs too, where its memory must not be used again.
		spare := inputs["past"]
		if inputs["past"], plain["past"] = outputs["present"], want["present"]; step < 8 {
			outputs["present"] = spare
		}
	}

	kept := inputs["past"]
	_, err := smelt.Data[float32](kept)
	wantError(t, err, "must be downloaded from the GPU")
	_, err = reference.Run(t.Context(), inputs)
	wantError(t, err, `input "past" is on the GPU`)
	must[any](t)(nil, model.Close())
	agree(t, smelt.Values{"past": kept}, smelt.Values{"past": plain["past"]}, 1e-6)
	Free(kept)
	_, err = Download(kept)
	wantError(t, err, "has been freed")
	_, err = smelt.Compile(encode(growing), smelt.Target(settings.CUDA), KeepOutputs("future"))
	wantError(t, err, `"future" cannot be kept`)
}

func TestStreamKeepsItsLinksOnTheDevice(t *testing.T) {
	traced, links := gputest.Trace(t), map[string]string{"past": "present"}
	model := open(t, growing)
	stream := must[*smelt.Stream](t)(model.NewStream(links))
	reference := must[*smelt.Stream](t)(open(t, growing, smelt.Target(settings.Reference)).NewStream(links))
	inputs, got, want := smelt.Values{"x": feed(model, nil)["x"]}, smelt.Values{}, smelt.Values{}
	for step := range 10 {
		if step == 6 {
			stream.Reset()
			reference.Reset()
		}
		must[any](t)(nil, errors.Join(stream.Run(t.Context(), inputs, got), reference.Run(t.Context(), inputs, want)))
		agree(t, got, want, 1e-6)
		if lines := traced(); strings.Count(lines, "download") != 1 {
			t.Errorf("step %d downloads more than the sum:\n%s", step, lines)
		}
	}
	agree(t, must[smelt.Values](t)(stream.Caches()), must[smelt.Values](t)(reference.Caches()), 1e-6)
	fork := must[*smelt.Stream](t)(stream.Fork())
	must[any](t)(nil, errors.Join(fork.Run(t.Context(), inputs, got), reference.Run(t.Context(), inputs, want)))
	agree(t, got, want, 1e-6)
}

func TestBadIndexIsReportedAndSurvived(t *testing.T) {
	model := open(t, embedding)
	session := model.NewSession()
	run := func(id int64) error {
		return session.Run(t.Context(), smelt.Values{"ids": smelt.Tensor([]int64{0, id, 1}, 1, 3)}, smelt.Values{})
	}
	for _, id := range []int64{3, -4, 1 << 40} {
		wantError(t, run(id), fmt.Sprintf("the index %d is out of range for a dim of 3", id))
		must[any](t)(nil, run(-3))
	}
}

func TestManyGoroutines(t *testing.T) {
	model, reference := open(t, convolution), open(t, convolution, smelt.Target(settings.Reference))
	var group sync.WaitGroup
	for n := range 6 {
		group.Go(func() {
			inputs := feed(model, map[string]int{"N": 1 + n%3})
			want, _ := reference.Run(t.Context(), inputs)
			for range 6 {
				if got, err := model.Run(t.Context(), inputs); err != nil {
					t.Error(err)
				} else {
					agree(t, got, want, 1e-5)
				}
			}
		})
	}
	group.Wait()
}

func TestTF32IsOptIn(t *testing.T) {
	traced, exact, rounded := gputest.Trace(t), open(t, dense), open(t, dense, TF32())
	inputs := feed(exact, map[string]int{"N": 30})
	want := must[smelt.Values](t)(exact.Run(t.Context(), inputs))
	before := traced()
	agree(t, must[smelt.Values](t)(rounded.Run(t.Context(), inputs)), want, 1e-2)
	if after := traced(); strings.Contains(before, "tf32") || !strings.Contains(after, "tf32") {
		t.Errorf("by default:\n%s\nwith TF32:\n%s", before, after)
	}
}

func TestDeviceMemoryIsReturned(t *testing.T) {
	gputest.NeedStandIn(t)
	gpu := openGPU(t)
	collect()
	before, _ := gpu.Memory()
	model := open(t, dense)
	session := model.NewSession()
	for _, n := range []int{1, 50} {
		must[any](t)(nil, session.Run(t.Context(), feed(model, map[string]int{"N": n}), smelt.Values{}))
	}
	must[any](t)(nil, model.Close())
	if after, _ := gpu.Memory(); after < before {
		t.Errorf("a closed model holds %d bytes", before-after)
	}
	runtime.KeepAlive(session)

	// Values that are dropped make room for new ones.
	t.Setenv("STANDIN_MEMORY", fmt.Sprint(16<<20))
	large := smelt.Tensor(make([]byte, 5<<20), 5<<20)
	for range 10 {
		must[*smelt.Value](t)(Upload(large))
	}
}

func TestTooLittleMemory(t *testing.T) {
	gputest.NeedStandIn(t)
	model := open(t, dense)
	t.Setenv("STANDIN_MEMORY", fmt.Sprint(1<<20))
	_, err := model.Run(t.Context(), feed(model, map[string]int{"N": 1000}))
	wantError(t, err, "the GPU has too little memory")
	_, err = smelt.Compile(encode(dense), smelt.Target(settings.CUDA))
	wantError(t, err, "the weights cannot be put on the GPU: the GPU has too little memory")
	os.Unsetenv("STANDIN_MEMORY")
	must[smelt.Values](t)(model.Run(t.Context(), feed(model, map[string]int{"N": 2})))
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	gputest.NeedStandIn(t)
	if lacking := os.Getenv("LACKING"); lacking != "" {
		model, err := smelt.Compile(encode(dense), smelt.Target(settings.CUDA), func(s *settings.Settings) { s.TF32 = lacking == "cuBLAS for TF32" })
		if err == nil {
			inputs := feed(model, map[string]int{"N": 70})
			want := must[smelt.Values](t)(open(t, dense, smelt.Target(settings.Reference)).Run(t.Context(), inputs))
			agree(t, must[smelt.Values](t)(model.Run(t.Context(), inputs)), want, 1e-5)
		}
		fmt.Println("the error is", err)
		return
	}
	folders := filepath.SplitList(os.Getenv("SMELT_CUDA_PATH"))
	driver, nvrtc := "SMELT_CUDA_PATH="+folders[0], ":"+folders[1]
	for _, c := range []struct{ lacking, setting, want string }{
		{"driver", "SMELT_CUDA_PATH=" + t.TempDir(), "the NVIDIA driver cannot be loaded"},
		{"device", "CUDA_VISIBLE_DEVICES=", "there is no CUDA device"},
		{"NVRTC", driver, "NVRTC, CUDA's compiler, cannot be loaded"},
		{"cuBLAS for TF32", driver + nvrtc, "TF32 was asked for, but cuBLAS cannot be loaded"},
		{"cuBLAS", driver + nvrtc, "the error is <nil>\nPASS"},
	} {
		if _, err := os.Stat("/proc/driver/nvidia"); err == nil && c.lacking == "driver" {
			continue // this machine has one
		}
		if out := gputest.Child(t, "LACKING="+c.lacking, c.setting); !strings.Contains(out, c.want) {
			t.Errorf("with no %s:\n%s\nwant %q", c.lacking, out, c.want)
		}
	}
}

// purego is what makes a program dynamic.
func TestOnlyThisPackageNeedsTheLoader(t *testing.T) {
	if gputest.Real() {
		t.Skip("the go command may be missing")
	}
	packages := must[[]byte](t)(exec.Command("go", "list", "-deps", "-tags", "nocuda", "../..", "../../cmd/compile").Output())
	if strings.Contains(string(packages), "purego") {
		t.Error("package smelt, or cmd/compile with the tag nocuda, imports purego")
	}
}
