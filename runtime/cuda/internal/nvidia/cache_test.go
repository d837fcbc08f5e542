package nvidia

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt/runtime/cuda/internal/gputest"
)

const emptyKernel = "extern \"C\" __global__ void nothing(\n    int n) {}\n"

func TestCubinsAreCached(t *testing.T) {
	traced, folder := gputest.Trace(t), t.TempDir()
	t.Setenv(cacheVariable, folder)
	compiles := func(when string, want int, source string, architecture int) {
		t.Helper()
		if _, err := Compile(source, architecture, nil); err != nil {
			t.Fatal(err)
		} else if got := strings.Count(traced(), "compile"); got != want {
			t.Errorf("%s, NVRTC ran %d times, want %d", when, got, want)
		}
	}
	compiles("at first", 1, emptyKernel, 80)
	compiles("again", 0, emptyKernel, 80)
	files, _ := filepath.Glob(filepath.Join(folder, "*"))
	if err := os.Truncate(files[0], 100); err != nil {
		t.Fatal(err)
	}
	compiles("with half a file", 1, emptyKernel, 80)
	compiles("once that is mended", 0, emptyKernel, 80)
	compiles("for another architecture", 1, emptyKernel, 90)
	compiles("for another source", 1, emptyKernel+"\n", 80)
	t.Setenv(cacheVariable, filepath.Join(files[0], "not a folder"))
	compiles("with no cache", 1, emptyKernel, 80)
}

func TestCompileErrorHasTheLog(t *testing.T) {
	gputest.Need(t)
	if _, err := Compile("no_such_type x;", 80, nil); err == nil || !strings.Contains(err.Error(), "no_such_type") {
		t.Errorf("got %v", err)
	}
}
