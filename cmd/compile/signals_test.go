//go:build linux

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/smelt/smelt/internal/testing/onnxtext"
)

// The second output is a pipe that nothing reads, so the command is stuck with the first one staged.
func TestTerminationLeavesNoFiles(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	model, out := filepath.Join(folder, "m.onnx"), filepath.Join(folder, "out")
	os.WriteFile(model, onnxtext.Model(`g(float x) => (y, z) { y = Neg(x)  z = Abs(x) }`).Encode(), 0o666)
	os.Mkdir(out, 0o777)
	if err := syscall.Mkfifo(filepath.Join(out, "output_1.pb"), 0o600); err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "compile", "run", model, "--random", "--out", out)
	if cmd.Stderr = &stderr; cmd.Start() != nil {
		t.Fatal("the command does not start")
	}
	files := func() int { entries, _ := os.ReadDir(out); return len(entries) }
	for start := time.Now(); files() < 2; time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("no output is staged")
		}
	}
	cmd.Process.Signal(syscall.SIGTERM)
	if cmd.Wait(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), "interrupted") || files() != 1 {
		t.Errorf("it ends with %v and %q, and leaves %d files", cmd.ProcessState, stderr.String(), files()-1)
	}
}
