package onnx_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/reference"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/casetest"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/onnx/internal/optest"
)

// external returns a model that adds a weight from another file, and the contents of that file.
func external(location string) (model, weights []byte) {
	m := onnxtext.Model(`g(float[2] x) => (y) <float[2] w = {10, 20}> { y = Add(x, w) }`)
	w := m.Graph.Initializers[0]
	weights, w.Raw, w.External = append([]byte{0}, w.Raw...), nil, &onnxpb.External{Location: location, Offset: 1}
	return m.Encode(), weights
}

func addsWeight(m *onnx.Model, err error) error {
	if err != nil {
		return err
	}
	defer m.Close()
	got, err := optest.Run(m, specialise.Options{}, onnxtext.Values(`float[2] {1, 2}`))
	if err != nil {
		return err
	}
	return casetest.Tolerance{}.CompareAll(got, onnxtext.Values(`float[2] {11, 22}`))
}

func TestExternalData(t *testing.T) {
	model, weights := external("w.bin")
	escaping, _ := external("../plain/w.bin")
	root := t.TempDir()
	if err := os.CopyFS(root, fstest.MapFS{
		"plain/model.onnx": {Data: model}, "plain/w.bin": {Data: weights},
		"blobs/1": {Data: model}, "blobs/2": {Data: weights},
		"snapshot/model.onnx": {Data: []byte("../blobs/1"), Mode: fs.ModeSymlink},
		"snapshot/w.bin":      {Data: []byte("../blobs/2"), Mode: fs.ModeSymlink},
		"linked/model.onnx":   {Data: model}, "linked/w.bin": {Data: []byte("../plain/w.bin"), Mode: fs.ModeSymlink},
		"escaping/model.onnx": {Data: escaping},
		"missing/model.onnx":  {Data: model},
		"folder/model.onnx":   {Data: model}, "folder/w.bin/x": {},
	}); err != nil {
		t.Skip(err) // Windows may forbid links
	}
	for folder, want := range map[string]string{
		"plain": "<nil>", "snapshot": "<nil>", "linked": "outside the model's folder",
		"escaping": "not a file inside", "missing": "w.bin", "folder": "not a regular file",
	} {
		if err := addsWeight(onnx.Open(filepath.Join(root, folder, "model.onnx"))); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", folder, err, want)
		}
	}
}

func TestExternalDataInASharedBlobStore(t *testing.T) {
	model, weights := external("w.bin")
	link := func(to string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(to), Mode: fs.ModeSymlink} }
	const outside = "outside the model's folder"
	for name, c := range map[string]struct{ model, data, want string }{
		"both shared":           {"../../blobs/shared-model", "../../blobs/shared-data", "<nil>"},
		"only the data shared":  {"../../blobs/own-model", "../../blobs/shared-data", "<nil>"},
		"only the model shared": {"../../blobs/shared-model", "../../blobs/own-data", "<nil>"},
		"past the repository":   {"../../blobs/shared-model", "../../../blobs/aa/data", outside},
		"both past it":          {"../../../blobs/aa/model", "../../../blobs/aa/data", outside},
		"another repository's":  {"../../blobs/shared-model", "../../../models--b/blobs/data", outside},
		"an unmarked store":     {"../../blobs/own-model", "../../blobs/unmarked", outside},
		"another cache's store": {"../../blobs/own-model", "../../blobs/foreign", outside},
	} {
		root := t.TempDir()
		if err := os.CopyFS(root, fstest.MapFS{
			"hub/blobs/.huggingface-shared-blobs": {}, "hub/blobs/aa/model": {Data: model}, "hub/blobs/aa/data": {Data: weights},
			"far/blobs/.huggingface-shared-blobs": {}, "far/blobs/aa/data": {Data: weights}, "hub/other/aa/data": {Data: weights},
			"hub/models--a/blobs/own-model": {Data: model}, "hub/models--a/blobs/own-data": {Data: weights},
			"hub/models--a/blobs/shared-model": link("../../blobs/aa/model"), "hub/models--a/blobs/shared-data": link("../../blobs/aa/data"),
			"hub/models--a/blobs/unmarked": link("../../other/aa/data"), "hub/models--a/blobs/foreign": link("../../../far/blobs/aa/data"),
			"hub/models--b/blobs/data":             link("../../blobs/aa/data"),
			"hub/models--a/snapshots/1/model.onnx": link(c.model), "hub/models--a/snapshots/1/w.bin": link(c.data),
		}); err != nil {
			t.Skip(err) // Windows may forbid links
		}
		if err := addsWeight(onnx.Open(filepath.Join(root, "hub/models--a/snapshots/1/model.onnx"))); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}

func TestBytesStandAlone(t *testing.T) {
	model, weights := external("data/w.bin")
	if err := addsWeight(onnx.Parse(model)); err == nil {
		t.Error("a model ran without its weights")
	}
	m, err := onnx.OpenFS(fstest.MapFS{"m/model.onnx": {Data: model}, "m/data/w.bin": {Data: weights}}, "m/model.onnx")
	if err != nil {
		t.Fatal(err)
	}
	whole, err := m.Bytes()
	if err := errors.Join(err, addsWeight(m, nil), addsWeight(onnx.Parse(whole))); err != nil {
		t.Error(err)
	}
}

// FuzzImport checks that whatever imports is a valid graph, and runs or fails in good order.
func FuzzImport(f *testing.F) {
	for _, model := range []string{
		`g(float[N,2,4] x) => (y) <float[2,1,2] w = {1, 2, 3, 4}> {
			c = Conv<group=2, pads=[1,0]>(x, w)  p, i = MaxPool<kernel_shape=[2], ceil_mode=1>(c)  a, b = Split<axis=1>(p)  y = MatMul(b, i) }`,
		`g(float[N,3] x, int64[2] s) => (y) <int64[1] k = {-1}> {
			r = Reshape(x, s)  e = Expand(r, s)  t = Slice(e, k, k)  g = Gather(t, s)  u = Tile(g, s)  y = Softmax<axis=0>(u) }`,
		`g(int64 n, bool c, float[N] x) => (y, z) { y, z = Loop<body = b(i, d, u) => (d, v, i) {
			v = If<then_branch = t() => (p) { p = local.F<k=0>(u) }, else_branch = e() => (x) {}>(c) }>(n, "", x) }
			local.F<k>(x) => (y) { y = Concat<axis=@k>(x, x) }`,
	} {
		f.Add(onnxtext.Model(model).Encode())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := onnx.Parse(data)
		if err != nil {
			return
		}
		g, err := m.Import(specialise.Options{MaxNodes: 1000}, specialise.Spec{})
		if err != nil {
			return
		}
		if err := graph.Verify(g); err != nil {
			t.Fatal(err)
		}
		var inputs []*value.Value
		for _, v := range g.Inputs {
			inputs = append(inputs, smallValue(v.Type))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if outputs, err := reference.Run(ctx, g, inputs, reference.Options{MaxBytes: 1 << 20}); err == nil && len(outputs) != len(g.Outputs) {
			t.Errorf("got %d outputs, want %d", len(outputs), len(g.Outputs))
		}
	})
}

// smallValue returns ones, with 2 for each symbolic dim, or nil if t has no small tensor.
func smallValue(t graph.Type) *value.Value {
	shape := slices.Repeat([]int{2}, t.Rank())
	for i, d := range t.Shape {
		if n, ok := d.Const(); ok {
			shape[i] = int(n)
		}
	}
	if n, err := value.Count(shape); err != nil || n > 1000 || !t.IsRanked() {
		return nil
	}
	v := value.New(t.Elem, shape...)
	for i := 0; i < v.Len() && (t.Elem.IsNumber() || t.Elem == dtype.Bool); i++ {
		t.Elem.Store(v.Data, i, t.Elem.FromInt(1))
	}
	return v
}
