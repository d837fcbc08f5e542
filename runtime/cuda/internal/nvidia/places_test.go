package nvidia

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/runtime/cuda/internal/gputest"
)

func TestLibrariesAreFound(t *testing.T) {
	gputest.NeedStandIn(t)
	home := t.TempDir()
	packages := filepath.Join(home, "versions/3.12/lib/python3.12/site-packages")
	// A shim of pyenv's lies far from the Python that it starts.
	shim, wheel := filepath.Join(home, "shims/python3"), filepath.Join(packages, "nvidia/cu13/lib/libnvrtc.so.13")
	for file, text := range map[string]string{wheel: "", shim: "#!/bin/sh\necho; echo " + packages + "\n"} {
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(file, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv(pathVariable, "")
	t.Setenv("PATH", filepath.Dir(shim))
	t.Setenv("CONDA_PREFIX", filepath.Join(home, "conda"))
	for _, want := range []string{wheel, filepath.Join(home, "conda/lib/libnvrtc.so.12")} {
		if got := slices.Collect(releases("libnvrtc", 13)); !slices.Contains(got, want) {
			t.Errorf("a driver for CUDA 13 looks in %s, and not in %s", got, want)
		}
	}
	if got := fmt.Sprint(slices.Collect(releases("libnvrtc", 12))); strings.Contains(got, ".so.13") {
		t.Errorf("a driver for CUDA 12 looks in %s", got)
	}
}

// The stand-in has NVRTC 13.0, which knows sm_75 to sm_121, and an old one that knows sm_70 and sm_90.
func TestCompilerSuitsTheGPU(t *testing.T) {
	gputest.NeedStandIn(t)
	if os.Getenv("STANDIN_ARCHITECTURE") != "" {
		t.Setenv(cacheVariable, t.TempDir())
		traced := gputest.Trace(t)
		g, err := Open()
		var image []byte
		if err == nil {
			image, err = Compile(emptyKernel, g.Architecture, nil)
		}
		if err == nil {
			_, err = g.Load(image)
		}
		fmt.Println(strings.TrimSpace(traced()), err)
		return
	}
	home := os.Getenv("STANDIN_HOME")
	current, old := filepath.Join(home, "nvrtc"), filepath.Join(home, "old-nvrtc")
	// This folder has the old one under the name that is tried first.
	first := t.TempDir()
	if err := os.Symlink(filepath.Join(old, "libnvrtc.so.12"), filepath.Join(first, "libnvrtc.so.13")); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ architecture, folders, want string }{
		{"70", current + ":" + old, "=sm_70 <nil>"},
		{"70", current, "nothing older than sm_75, and the GPU is sm_70; install the CUDA 12 toolkit, or run pip install nvidia-cuda-nvrtc-cu12"},
		{"120", first + ":" + current, "=sm_120 <nil>"},
		{"120", old, "=compute_90 <nil>"},
		{"72", old, "=sm_70 <nil>"},
		{"52", old, "smelt needs sm_61"},
		{"80", home, "pip install 'nvidia-cuda-nvrtc==13.*'"},
	} {
		if out := gputest.Child(t, "STANDIN_ARCHITECTURE="+c.architecture, pathVariable+"="+home+":"+c.folders); !strings.Contains(out, c.want) {
			t.Errorf("sm_%s with %s gives\n%s\nwant %q", c.architecture, c.folders, out, c.want)
		}
	}
}
