package smelt_test

import (
	"bytes"
	"os"
	"os/exec"
	"path"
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

// order has every package. Each may import only those before it.
var order = strings.Fields(`
	internal/support internal/support/fault internal/support/cpu internal/support/dtype internal/support/scalar internal/support/sizes
	internal/support/abi internal/support/clock internal/support/memory internal/support/value internal/support/pool internal/support/gemm
	internal/support/library internal/support/library/numeric internal/support/library/picture internal/support/library/catalog
	internal/support/runner internal/support/standalone

	internal/atomicfile internal/mapfile internal/suggest internal/tolerance

	internal/ir/spread internal/ir/lex internal/ir/dim internal/ir/point internal/ir/kernel internal/ir/graph internal/ir/reference internal/ir/fold
	internal/ir/weights internal/ir/plan internal/ir/numbered ir internal/report

	internal/model/onnxpb internal/model/specialise internal/model/settings internal/model/device
	internal/testing/fence internal/testing/onnxtext internal/testing/casetest internal/testing/kerneltest
	internal/testing/differential internal/testing/safety

	onnx/internal/importer onnx/internal/ops onnx/internal/ml onnx/internal/microsoft onnx/internal/training onnx/internal/extra
	onnx onnx/internal/optest
	passes
	lower
	codegen/internal/mach codegen/internal/amd64 codegen/internal/arm64 codegen/internal/vector codegen/internal/execmem
	codegen/internal/portable codegen codegen/gosource codegen/cudasrc

	internal/model/artifact
	runtime/internal/executor runtime runtime/cuda/internal/nvidia runtime/cuda/internal/gputest runtime/cuda
	internal/model/compiler .
	onnxgo

	serve/internal/metrics serve/internal/protocol serve/internal/independence serve/internal/batch serve/internal/repository
	serve/internal/api serve

	cmd/compile/internal/progress cmd/compile/internal/layered cmd/compile/internal/tensorfile cmd/compile/internal/feed
	cmd/compile/internal/bench cmd/compile/internal/verify cmd/compile/internal/gotarget cmd/compile/internal/inspect cmd/compile
	examples/digits bench/surprise
`)

// folder returns where a package of ours lies.
func folder(importPath string) (string, bool) {
	within, ours := strings.CutPrefix(importPath, module)
	return path.Clean("./" + within), ours
}

func TestImportsPointOneWay(t *testing.T) {
	architecture, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	unseen := slices.Clone(order)
	for line := range strings.Lines(goTool(t, "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")) {
		paths := strings.Fields(line)
		from, _ := folder(paths[0])
		unseen = slices.DeleteFunc(unseen, func(name string) bool { return name == from })
		if !slices.Contains(order, from) || !bytes.Contains(architecture, []byte("`"+from+"`")) {
			t.Errorf("%s needs a place in order, and a row in docs/architecture.md", from)
			continue
		}
		for _, imported := range paths[1:] {
			if to, ours := folder(imported); ours && slices.Index(order, to) > slices.Index(order, from) {
				t.Errorf("%s imports %s, which comes after it", from, to)
			}
		}
	}
	if len(unseen) > 0 {
		t.Errorf("there are no packages %q", unseen)
	}
}

func TestAProgramLinksOnlyWhatItUses(t *testing.T) {
	never := []string{"onnx-go", "purego", "grpc", "prometheus", "net/http", module + "/serve", module + "/codegen/gosource", module + "/internal/testing"}
	for from, also := range map[string][]string{".": nil, "./runtime": {module + "/onnx", "protobuf"}} {
		for dep := range strings.FieldsSeq(goTool(t, "list", "-deps", from)) {
			if slices.ContainsFunc(slices.Concat(never, also), func(part string) bool { return strings.Contains(dep, part) }) {
				t.Errorf("%s links %s", from, dep)
			}
		}
	}
}

func TestAProgramThatOnlyRunsArtifactsIsSmall(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "runner")
	goTool(t, "build", "-ldflags=-s -w", "-o", binary, "./testdata/runner")
	if info, err := os.Stat(binary); err != nil || info.Size() >= 8e6 {
		t.Errorf("it takes %d bytes, %v", info.Size(), err)
	} else {
		t.Logf("it takes %d bytes", info.Size())
	}
}
