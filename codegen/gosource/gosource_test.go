package gosource

import (
	"bytes"
	"cmp"
	"context"
	"go/format"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/ir/reference"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support"
	"github.com/smelt/smelt/internal/support/standalone"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/lower"
	"github.com/smelt/smelt/onnx"
)

// A sample is a model, and inputs for the test that is emitted with it.
type sample struct {
	model, inputs string
	options       Options
	edit          func(*onnxpb.Model)
}

// samples are emitted under their names. testdata/api_test.go.txt calls some of them.
var samples = map[string]sample{
	"dense": {
		model: `g(float[batch,3] raw_x, int64[batch] ids) => (probabilities, same) <
			float[3,2] w = {1, 2, 3, 4, 5, 6}, float[3,2] table = {0, 0, 10, 0, 0, 10}> {
			p = MatMul(raw_x, w)
			e = Gather(table, ids)
			s = Add(p, e)
			probabilities = Softmax(s)
			same = Identity(raw_x)
		}`,
		inputs:  "float[2,3] {1, 0, -1, 0.5, 0.25, 0}, int64[2] {1, -1}",
		options: Options{EmbedLimit: -1},
	},
	"control": {
		model: `g(int64 n, bool grow, float[N] x) => (last, steps, none) <int64 zero = {0}, int64[1] flat = {-1}> {
			last, steps = Loop<body = b(int64 i, bool c, float[?] v) => (c, next, total) {
				next = If<then_branch = t() => (a) { a = Concat<axis = 0>(v, x) }, else_branch = e() => (m) { m = Mul(v, x) }>(grow)
				total = ReduceSum<keepdims = 0>(next)
			}>(n, "", x)
			none = Loop<body = b(int64 j, bool d) => (d, r) { r = Range(zero, j, n) }>(zero, "")
		}`,
		inputs: "int64 {3}, bool {1}, float[2] {1, 2}",
	},
	"values": {
		model: `g(string[N] words, seq(int64[]) list, float16[N] h, int64[2] shape) => (joined, items, wide, shaped) <string[1] end = {"a\"\n"}> {
			joined = Concat<axis = 0>(words, end)
			items = Identity(list)
			wide = Cast<to = 11>(h)
			shaped = Reshape(h, shape)
		}`,
		inputs: `string[2] {"x", ""}, seq(int64[2] {1, 2}, int64 {3}), float16[2] {1.5, -2}, int64[2] {-1, 1}`,
	},
	"names": {
		model:  `g(float[N] a, float[N] b, float[M] c) => (y) { s = Add(a, b) y = Concat<axis = 0>(s, c) }`,
		inputs: "float[1] {1}, float[1] {2}, float[2] {3, 4}",
		edit:   hostileNames,
	},
	"decoder": {
		model:  `g(float[B,S] x, float[B,P] past) => (y, present) { present = Concat<axis = 1>(past, x) y = Neg(present) }`,
		inputs: "float[1,1] {1}, float[1,2] {2, 3}",
	},
	"language": {
		model: `g(int64[B,S] input_ids, int64[B,S] position_ids, int64[B,P] past_0) => (y, present_0) {
			sum = Add(input_ids, position_ids) present_0 = Concat<axis = 1>(past_0, sum) y = Identity(present_0) }`,
		inputs: "int64[1,1] {1}, int64[1,1] {2}, int64[1,2] {2, 3}",
	},
	"custom": {model: `g(float[N] x) => (y) { t = my.Twice(x) y = Neg(t) }`},
	"empty":  {model: `g() => (y) <bool y = {1}> {}`, inputs: " "},
}

// hostile would end a comment, a string or a line, or read as a directive, if it were taken for code.
const hostile = "*/ \"`\n//go:build x\n\x00\ufeff\xff %d {} {{.}} +build é }\nfunc init() { panic(1) }"

func hostileNames(m *onnxpb.Model) {
	names := map[string]string{"a": "1" + hostile, "b": "1 " + hostile, "c": "世界", "y": "type", "N": hostile, "M": "func"}
	renameStrings(reflect.ValueOf(m), func(s string) string { return cmp.Or(names[s], s) })
	m.Graph.Nodes[0].Name = hostile
}

func renameStrings(v reflect.Value, rename func(string) string) {
	switch v.Kind() {
	case reflect.String:
		if v.CanSet() {
			v.SetString(rename(v.String()))
		}
	case reflect.Pointer:
		renameStrings(v.Elem(), rename)
	case reflect.Slice:
		for _, item := range v.Seq2() {
			renameStrings(item, rename)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			renameStrings(field, rename)
		}
	}
}

func (s sample) emit(t *testing.T, name string) []File {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
	}
	file := onnxtext.Model(s.model)
	if s.edit != nil {
		s.edit(file)
	}
	m, err := onnx.Parse(file.Encode())
	check(err)
	unused := func([]*value.Value) ([]*value.Value, error) { return nil, nil }
	options := specialise.Options{Custom: map[specialise.OpName]specialise.Custom{{Domain: "my", Op: "Twice"}: {Func: unused}}}
	g, err := m.Import(options, specialise.Spec{})
	check(err)
	if s.inputs != "" {
		inputs := onnxtext.Values(s.inputs)
		outputs, err := reference.Run(context.Background(), g, inputs, reference.Options{Calls: options.Calls})
		check(err)
		s.options.Recording = &standalone.Recording{Inputs: inputs, Outputs: outputs}
	}
	p, err := lower.Lower(g, plan.CPU)
	check(err)
	s.options.Package, s.options.Source = name, hostile
	files, err := Emit(p, s.options)
	check(err)
	return files
}

func TestPackages(t *testing.T) {
	api, err := os.ReadFile("testdata/api_test.go.txt")
	if err != nil {
		t.Fatal(err)
	}
	root := module(t, []File{{"api_test.go", [][]byte{api}}})
	for name, s := range samples {
		files := s.emit(t, name)
		if !reflect.DeepEqual(files, s.emit(t, name)) {
			t.Errorf("%s is emitted differently the second time", name)
		}
		for _, f := range files {
			if tidy, _ := format.Source(f.Parts[0]); strings.HasSuffix(f.Name, ".go") && !bytes.Equal(tidy, f.Parts[0]) {
				t.Errorf("gofmt would change %s/%s", name, f.Name)
			}
		}
		if err := Write(filepath.Join(root, name), files); err != nil {
			t.Fatal(err)
		}
	}
	goCommand(t, root, "vet", "./...")
	if out := goCommand(t, root, "test", "-vet=off", "-v", "./..."); strings.Count(out, "PASS: TestRecordedRun") != len(samples)-1 {
		t.Errorf("some packages have no test:\n%s", out)
	}
	goCommand(t, root, "test", "-vet=off", "-tags=purego", ".")
}

func TestOtherMachines(t *testing.T) {
	skipUnlessCross(t)
	dir := module(t, samples["dense"].emit(t, "dense"))
	for _, machine := range []string{"windows/amd64", "darwin/arm64", "linux/386"} {
		system, arch, _ := strings.Cut(machine, "/")
		goCommand(t, dir, "GOOS="+system, "GOARCH="+arch, "build")
	}
	node := filepath.Join(strings.TrimSpace(goCommand(t, dir, "env", "GOROOT")), "lib", "wasm", "go_js_wasm_exec")
	goCommand(t, dir, "GOOS=js", "GOARCH=wasm", "test", "-vet=off", "-exec", node)
}

// TestAllSupportCode flattens every declaration that a package could come to need.
func TestAllSupportCode(t *testing.T) {
	e := newEmitter(nil, Options{Package: "support"})
	e.support.libraryFunction("")
	var names []string
	for name := range e.support.byName {
		names = append(names, name)
	}
	if e.supportFiles(e.support.need(strings.Join(names, ";"))); e.err != nil {
		t.Fatal(e.err)
	}
	dir := t.TempDir()
	if err := Write(dir, e.files); err != nil {
		t.Fatal(err)
	}
	// Some of it imports gonum, so it is checked against this module's dependencies.
	for _, name := range []string{"go.mod", "go.sum"} {
		if text, err := os.ReadFile(filepath.Join("..", "..", name)); err != nil || os.WriteFile(filepath.Join(dir, name), text, 0o666) != nil {
			t.Fatalf("cannot copy %s", name)
		}
	}
	goCommand(t, dir, "vet")
	goCommand(t, dir, "build", "-tags=purego")
}

// TestInitsOnlyRegister holds the support code to what flattening assumes, since that drops every init.
func TestInitsOnlyRegister(t *testing.T) {
	inits := regexp.MustCompile(`(?m)^func init\(\) \{\s*([\w.]*)`)
	fs.WalkDir(support.Sources, ".", func(name string, _ fs.DirEntry, _ error) error {
		for _, match := range inits.FindAllStringSubmatch(source(name), -1) {
			if match[1] != "register" && !strings.HasSuffix(name, "_test.go") {
				t.Errorf("%s has an init that emitted packages would lack", name)
			}
		}
		return nil
	})
}
