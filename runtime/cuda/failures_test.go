package cuda

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/runtime/cuda/internal/gputest"
)

// withBothLibraries has a product for each, and plain kernels around them.
const withBothLibraries = `g(float[1,64,16,16] x, float[32,512] v) => (y) <float[32,64,3,3] w = noise(18432), float[32] b = noise(32)> {
	c = Conv<pads = [1,1,1,1]>(x, w, b)  t = Transpose<perm = [0,2,3,1]>(c)  p = MatMul(t, v)  y = Abs(p) }`

// useEverything opens a model, runs it until it is replayed, and closes it.
func useEverything(t *testing.T, file []byte, inputs smelt.Values) error {
	model, err := smelt.Compile(file, smelt.Target(settings.CUDA))
	if err != nil {
		return err
	}
	session := model.NewSession()
	for i := 0; i < 3 && err == nil; i++ {
		err = session.Run(t.Context(), inputs, smelt.Values{})
	}
	return errors.Join(err, model.Close())
}

var (
	failedCall = regexp.MustCompile(`fail (\w+)`)
	// Nothing could be done about a failure of these.
	releases = regexp.MustCompile(`Destroy|Free|Unload`)
)

// A hang ends the test by its timeout.
func TestEachCallMayFail(t *testing.T) {
	traced, live, file := gputest.Trace(t), gputest.Live(t), encode(withBothLibraries)
	inputs := feed(open(t, withBothLibraries, smelt.Target(settings.Reference)), nil)
	must[any](t)(nil, useEverything(t, file, inputs))
	if lines := traced(); !strings.Contains(lines, "convolve") || !strings.Contains(lines, "multiply") || !strings.Contains(lines, "replay") {
		t.Fatalf("the model does not use everything:\n%s", lines)
	}
	collect()
	before := live()
	t.Setenv("STANDIN_IDLE", "1") // results do not matter
	for n := 1; ; n++ {
		t.Setenv("STANDIN_FAIL", fmt.Sprint(n))
		err := useEverything(t, file, inputs)
		call := failedCall.FindStringSubmatch(traced())
		if call == nil {
			t.Logf("%d calls have failed", n-1)
			must[any](t)(nil, err)
			return
		}
		if err == nil && !releases.MatchString(call[1]) {
			t.Errorf("call %d, of %s, fails with no error", n, call[1])
		}
		if after := live(); after != before {
			t.Fatalf("once call %d, of %s, has failed, %s things are live and not %s", n, call[1], after, before)
		}
	}
}

// These calls are made once in a process, or only when the cache lacks a kernel.
func TestFirstCallsMayFail(t *testing.T) {
	gputest.NeedStandIn(t)
	if os.Getenv("STANDIN_FAIL") != "" {
		t.Setenv("SMELT_CUDA_CACHE", t.TempDir())
		_, err := smelt.Compile(encode(embedding), smelt.Target(settings.CUDA))
		fmt.Println("failed:", err != nil)
		return
	}
	for call := range strings.FieldsSeq(`cuInit cuDriverGetVersion cuDeviceGet cuDeviceGetName cuDeviceGetAttribute cuDevicePrimaryCtxRetain
		cuCtxSetCurrent cuStreamCreate cuMemAllocHost_v2 nvrtcCreateProgram nvrtcCompileProgram nvrtcGetCUBINSize nvrtcGetCUBIN`) {
		if out := gputest.Child(t, "STANDIN_FAIL="+call); !strings.Contains(out, "failed: true\nPASS") {
			t.Errorf("a failure of %s gives\n%s", call, out)
		}
	}
}

// A failure while one session sets a library up must not stop its later runs, or those of others.
func TestSessionOutlivesAFailure(t *testing.T) {
	gputest.NeedStandIn(t)
	model, cpu := open(t, withBothLibraries), open(t, withBothLibraries, smelt.Target("auto"))
	session, inputs, outputs := model.NewSession(), feed(model, nil), smelt.Values{}
	for _, call := range []string{"cudnnCreate", "cublasLtCreate", "cublasLtMatmul"} {
		t.Setenv("STANDIN_FAIL", call)
		for range 3 {
			wantError(t, session.Run(t.Context(), inputs, outputs), call)
		}
	}
	os.Unsetenv("STANDIN_FAIL")
	for range 4 {
		must[any](t)(nil, session.Run(t.Context(), inputs, outputs))
	}
	agree(t, outputs, must[smelt.Values](t)(cpu.Run(t.Context(), inputs)), 1e-5)
}
