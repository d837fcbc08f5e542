package safety

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

// inOwnProcess reports whether this process is there for the test alone. If not, it starts one that
// is, so that the test may restrict it for good.
func inOwnProcess(t *testing.T) bool {
	if os.Getenv("SMELT_OWN_PROCESS") != "" {
		return true
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "SMELT_OWN_PROCESS=1")
	if out, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	} else if bytes.Contains(out, []byte("--- SKIP")) {
		t.Skipf("%s", out)
	}
	return false
}

func TestABlockThatTheSystemRefusesIsAnError(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	const large = 512 << 20
	sparse := onnxtext.Model(`g(float[1] x) => (y) { y = Add(x, w) }`)
	sparse.Graph.Initializers = []*onnxpb.Tensor{{Name: "w", Elem: dtype.Float32, Shape: []int{large / 4}, Sparse: &onnxpb.Sparse{
		Values: onnxpb.TensorOf("w", value.Of([]float32{1}, 1)), Indices: onnxpb.TensorOf("", value.Of([]int64{0}, 1)),
	}}}
	hollow := filepath.Join(t.TempDir(), "hollow.onnx")
	if err := errors.Join(os.WriteFile(hollow, nil, 0o666), os.Truncate(hollow, large)); err != nil {
		t.Fatal(err)
	}
	unique := compile(t, `g(uint8[N] x) => (y, first, inverse, counts) { y, first, inverse, counts = Unique(x) }`)
	manyBytes := smelt.Values{"x": smelt.Tensor(make([]uint8, large/8), large/8)}
	expand := compile(t, `g(float x, int64[1] n) => (y) { y = Expand(x, n) }`)
	decoder := compile(t, `g(float[B,1] x, float[B,P] past) => (y, present) { present = Concat<axis = 1>(past, x)  y = ReduceSum(present) }`)
	stream, err := decoder.NewStream(map[string]string{"past": "present"})
	if err != nil {
		t.Fatal(err)
	}
	manyRows := smelt.Values{"x": smelt.Tensor(make([]float32, large/128/4), large/128/4, 1)}

	var pages uint64
	status, _ := os.ReadFile("/proc/self/statm")
	fmt.Sscan(string(status), &pages)
	limit := pages*uint64(os.Getpagesize()) + large/2
	if err := unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: limit, Max: limit}); err != nil {
		t.Skip(err)
	}
	second := func(_ any, err error) error { return err }
	for what, err := range map[string]error{
		"a constant":       second(smelt.Compile(sparse.Encode())),
		"a copy of a file": second(smelt.Open(hollow, smelt.CopyWeights())),
		"a file in an FS":  second(smelt.OpenFS(os.DirFS(filepath.Dir(hollow)), "hollow.onnx")),
		"an output":        second(expand.Run(t.Context(), feed(expand, fmt.Sprintf("float {1}, int64[1] {%d}", large/4)))),
		"a library call":   second(unique.Run(t.Context(), manyBytes)),
		"a cache":          stream.Run(t.Context(), manyRows, smelt.Values{}),
	} {
		if !errors.Is(err, smelt.ErrLimit) || !strings.Contains(err.Error(), "this machine cannot give") {
			t.Errorf("%s: got %v", what, err)
		}
	}
}

func TestForbiddenExecutableMemoryIsNoSecret(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	allowed := openLayer(t, smelt.Target("portable"))
	if openLayer(t).Target() == "portable" {
		t.Skip("this machine has no vector target")
	}
	if err := unix.Prctl(unix.PR_SET_MDWE, unix.PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0); err != nil {
		t.Skip("forbidding executable memory takes Linux 6.3: ", err)
	}
	var log strings.Builder
	model := openLayer(t, smelt.Logger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))))
	if model.Target() != "portable" || !strings.Contains(log.String(), "forbids executable memory") {
		t.Errorf("the target is %q, and the log has %q", model.Target(), &log)
	}
	if !same(run(t, model, rows(7)), run(t, allowed, rows(7))) {
		t.Error("the results are not those of the target portable")
	}
}
