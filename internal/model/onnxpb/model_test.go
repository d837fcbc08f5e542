package onnxpb

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func refused(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want an error with %q", err, word)
		}
	}
}

// everything uses each field of each message.
func everything() *Model {
	dense := TensorOf("w", value.Of([]float32{1, 2, 3, 4, 5, 6}, 2, 3))
	sparse := sparseOf([]int{4}, value.Of([]int64{1, 3}, 2))
	outside := &Tensor{Name: "big", Elem: dtype.Int8, Shape: []int{5}, External: &External{"w.bin", 3, 5}}
	tensor := &Type{Elem: dtype.Float16, HasShape: true, Dims: []Dim{{-1, "batch"}, {0, ""}, {-1, ""}}}
	nested := &Type{Kind: value.Optional, Item: &Type{Kind: value.Sequence, Item: &Type{Kind: value.Map, Elem: dtype.String, Item: tensor}}}
	body := &Graph{Name: "body", Outputs: []ValueInfo{{Name: "untyped"}}}
	node := &Node{Name: "n", Op: "Op", Domain: "local", Overload: "v2", Inputs: []string{"x", "", "w"}, Outputs: []string{"y"}, Attrs: []*Attr{
		{Name: "a", Kind: AttrFloat, Float: 0.5},
		{Name: "b", Kind: AttrInt, Int: -1},
		{Name: "c", Kind: AttrString, String: "\xff"},
		{Name: "d", Kind: AttrTensor, Tensor: dense},
		{Name: "e", Kind: AttrTensor, Tensor: sparse},
		{Name: "f", Kind: AttrGraph, Graph: body},
		{Name: "g", Kind: AttrType, Type: nested},
		{Name: "h", Kind: AttrFloats, Floats: []float32{1, -2}},
		{Name: "i", Kind: AttrInts, Ints: []int64{0, -1 << 63}},
		{Name: "j", Kind: AttrStrings, Strings: []string{"", "s"}},
		{Name: "k", Kind: AttrTensors, Tensors: []*Tensor{dense, outside}},
		{Name: "l", Kind: AttrTensors, Tensors: []*Tensor{sparse}},
		{Name: "m", Kind: AttrGraphs, Graphs: []*Graph{body, body}},
		{Name: "n", Kind: AttrTypes, Types: []*Type{tensor}},
		{Name: "o", Kind: AttrTensor, RefName: "outer"},
	}}
	return &Model{
		IRVersion: 10,
		Opsets:    map[string]int{"": 21, "local": 1},
		Graph: &Graph{
			Name: "g", Nodes: []*Node{node}, Initializers: []*Tensor{dense, sparse, outside},
			Inputs:  []ValueInfo{{"x", tensor}, {"scalar", &Type{Elem: dtype.Bool, HasShape: true}}},
			Outputs: []ValueInfo{{"y", nested}, {"unranked", &Type{Elem: dtype.Int4}}},
		},
		Functions: []*Function{{
			Name: "Op", Domain: "local", Overload: "v2", Inputs: []string{"p"}, Outputs: []string{"q"},
			AttrNames: []string{"outer"}, Defaults: node.Attrs[:2], Nodes: []*Node{node}, Opsets: map[string]int{"": 13},
		}},
	}
}

func TestModelRoundTrip(t *testing.T) {
	got, err := ParseModel(everything().Encode())
	if err != nil {
		t.Fatal(err)
	}
	same(t, got, everything())
}

func TestDefaultDomainHasOneSpelling(t *testing.T) {
	m := &Model{Opsets: map[string]int{"": 17, "ai.onnx": 9}, Graph: &Graph{Nodes: []*Node{{Domain: "ai.onnx"}}}}
	got, err := ParseModel(m.Encode())
	if err != nil {
		t.Fatal(err)
	}
	same(t, got, &Model{Opsets: map[string]int{"": 17}, Graph: &Graph{Nodes: []*Node{{}}}})
}

func TestAttrKinds(t *testing.T) {
	for wire, want := range map[string]*Attr{
		"\xa0\x01\x02":             {Kind: AttrInt},                          // declared, with no value
		"\x18\x07":                 {Kind: AttrInt, Int: 7},                  // a value, and no declaration
		"\x18\x00\xa0\x01\x07":     {Kind: AttrInts},                         // the two disagree
		"\x42\x02\x01\x02\x40\x03": {Kind: AttrInts, Ints: []int64{1, 2, 3}}, // packed, then not
		"\x3a\x04\x00\x00\x80\x3f": {Kind: AttrFloats, Floats: []float32{1}},
		"\xa0\x01\x04":             nil, // a tensor has no zero
		"\xa0\x01\x63":             nil,
		"\x3a\x03\x00\x00\x80":     nil,
	} {
		f := root([]byte(wire))
		got := f.attr()
		if f.err != nil {
			got = nil
		}
		same(t, got, want)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	good := everything().Encode()
	deep := &Graph{}
	for range maxDepth {
		deep = &Graph{Nodes: []*Node{{Attrs: []*Attr{{Kind: AttrGraph, Graph: deep}}}}}
	}
	for _, c := range []struct{ data, want string }{
		{"", "empty"},
		{string(good[:len(good)/3]), "cut off"},
		{string((&Model{IRVersion: 8, Graph: &Graph{}}).Encode()), "no opset"},
		{"\x14\x00\x00\x00ORTM\x00\x00\x0a\x00", "ONNX Runtime's own .ort format"},
		{"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS"},
		{"\n<!doctype html><html></html>", "not an ONNX model: it is a web page"},
		{"PK\x03\x04archive/data.pkl", "zip"},
		{"\x80\x02}q", "pickle"},
		{"Entry not found", "not an ONNX model"},
		{string(EncodeValue(value.Of([]float32{1}, 1), "x")), "not an ONNX model"},
		{string((&Model{Graph: deep}).Encode()), "nested too deeply"},
		{string((&Model{Graph: &Graph{Initializers: []*Tensor{{Name: "w"}}}}).Encode()), `"w": element type number 0`},
	} {
		_, err := ParseModel([]byte(c.data))
		refused(t, err, c.want)
	}
}

func TestWeightsAreNotCopied(t *testing.T) {
	data := (&Model{Graph: &Graph{Initializers: []*Tensor{TensorOf("w", value.Of([]byte("weights"), 7))}}}).Encode()
	m, _ := ParseModel(data)
	v, _ := m.Graph.Initializers[0].Decode(nil)
	if &v.Data[0] != &data[bytes.Index(data, []byte("weights"))] {
		t.Error("raw data was copied")
	}
}

// FuzzParse checks that no input panics or is written to, and that what parses encodes again.
func FuzzParse(f *testing.F) {
	f.Add(everything().Encode())
	for _, v := range containers() {
		f.Add(EncodeValue(v, "v"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		before := bytes.Clone(data)
		if m, err := ParseModel(data); err == nil {
			m.Encode()
			for _, w := range m.Graph.Initializers {
				v, err := w.Decode(func(string) ([]byte, error) { return data, nil })
				if err == nil && len(v.Data) != v.Len()*v.Elem.Size() {
					t.Errorf("%v%v has %d bytes", v.Elem, v.Shape, len(v.Data))
				}
			}
		}
		for kind := value.Tensor; kind <= value.Map; kind++ {
			if v, err := ParseValue(data, kind); err == nil {
				again, _ := ParseValue(EncodeValue(v, ""), kind)
				if !bytes.Equal(EncodeValue(again, ""), EncodeValue(v, "")) {
					t.Errorf("a %v changed in a round trip", kind)
				}
			}
		}
		if !bytes.Equal(data, before) {
			t.Error("parsing changed its input")
		}
	})
}
