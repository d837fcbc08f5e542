// Package gputest gives tests a GPU: the stand-in of scripts/with-fake-gpu, or the machine's own
// if SMELT_TEST_GPU is set.
package gputest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// Real reports whether the tests run on hardware.
func Real() bool { return os.Getenv("SMELT_TEST_GPU") != "" }

// missingTool is the status with which the script says so.
const missingTool = 77

var setUp = sync.OnceValue(func() error {
	if Real() || os.Getenv("STANDIN_HOME") != "" {
		return nil
	}
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return err
	}
	script := filepath.Join(filepath.Dir(string(module)), "scripts", "with-fake-gpu")
	environment, err := exec.Command(script, "--no-install", "env").Output()
	for line := range strings.Lines(string(environment)) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), "="); strings.HasPrefix(name, "SMELT_CUDA_") || strings.HasPrefix(name, "STANDIN_") {
			os.Setenv(name, value)
		}
	}
	return err
})

// Need prepares the process for the GPU, or skips the test and says which tool is missing.
func Need(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" && !Real() {
		t.Skip("the stand-in GPU runs only on Linux on amd64")
	}
	exit, exited := errors.AsType[*exec.ExitError](setUp())
	switch {
	case exited && exit.ExitCode() == missingTool:
		t.Skip(string(exit.Stderr))
	case exited:
		t.Fatalf("the stand-in GPU does not build:\n%s", exit.Stderr)
	case setUp() != nil:
		t.Fatal(setUp())
	}
}

// NeedStandIn is Need for a test that hardware cannot run.
func NeedStandIn(t testing.TB) {
	t.Helper()
	if Real() {
		t.Skip("this test looks inside the stand-in GPU")
	}
	Need(t)
}

// Trace returns a function that gives the lines which the stand-in has traced since it was last called.
func Trace(t testing.TB) func() string {
	NeedStandIn(t)
	file := filepath.Join(t.TempDir(), "trace")
	t.Setenv("STANDIN_TRACE", file)
	return func() string {
		lines, _ := os.ReadFile(file)
		os.Remove(file)
		return string(lines)
	}
}

// Live returns a function that gives how many blocks, handles and descriptors of the stand-in have not
// been released. It reads "" until one is next made or released.
func Live(t testing.TB) func() string {
	NeedStandIn(t)
	file := filepath.Join(t.TempDir(), "live")
	t.Setenv("STANDIN_LIVE", file)
	return func() string {
		count, _ := os.ReadFile(file)
		return string(count)
	}
}

// Child runs the test at hand in a process of its own, with more in its environment, and returns what
// that prints. A library is loaded only once in a process.
func Child(t testing.TB, environment ...string) string {
	child := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$", "-test.timeout", "5m")
	child.Env = append(os.Environ(), environment...)
	out, _ := child.CombinedOutput()
	return string(out)
}
