package smelt_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/smelt/smelt"

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

// Each stage may link only the stages listed, and internal packages, through which no other may come.
func TestImportsPointOneWay(t *testing.T) {
	allowed := map[string][]string{
		"ir": nil, "onnx": nil, "passes": nil, "lower": nil, "codegen": nil,
		"runtime": {"passes", "lower", "codegen"},
		".":       {"onnx", "passes", "runtime", "lower", "codegen", "ir"},
		"serve":   {"onnx", "passes", "runtime", "lower", "codegen", "ir"},
	}
	for stage, others := range allowed {
		for dep := range strings.FieldsSeq(goTool(t, "list", "-deps", "./"+stage)) {
			within, ours := strings.CutPrefix(dep, module+"/")
			top, _, _ := strings.Cut(within, "/")
			if ours && top != stage && top != "internal" && !slices.Contains(others, top) || strings.Contains(dep, "onnx-go") || strings.Contains(dep, "purego") ||
				stage != "serve" && (dep == "net/http" || strings.Contains(dep, "connectrpc") || strings.Contains(dep, "prometheus")) {
				t.Errorf("%s links %s", stage, dep)
			}
		}
	}
}

func TestAProgramThatOnlyRunsArtifactsIsSmall(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "runner")
	goTool(t, "build", "-ldflags=-s -w", "-o", binary, "./testdata/runner")
	if info, err := os.Stat(binary); err != nil || info.Size() >= 6e6 {
		t.Errorf("it takes %d bytes, %v", info.Size(), err)
	} else {
		t.Logf("it takes %d bytes", info.Size())
	}
}
