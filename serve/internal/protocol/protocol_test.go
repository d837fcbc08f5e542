package protocol_test

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/serve/internal/protocol"
)

const limit = 1 << 16

// A sample is the fields of an input called x, and either the tensor that they give or a part of the error.
type sample struct{ fields, binary, want, err string }

var jsonSamples = []sample{
	{fields: `"datatype":"FP32","shape":[2,2],"data":[1,-2.5e1,0.1,-0.0]`, want: `float[2,2] {1, -25, 0.1, -0.0}`},
	{fields: `"data":[[1,2,3], [4,5,6]],"shape":[1,2,3],"parameters":null,"datatype":"INT8"`, want: `int8[1,2,3] {1, 2, 3, 4, 5, 6}`},
	{fields: `"datatype":"FP64","shape":[4],"data":[Infinity,-Infinity,"Infinity","-Infinity"]`, want: `double[4] {inf, -inf, inf, -inf}`},
	{fields: `"datatype":"FP32","shape":[2],"data":[NaN,"NaN"]`, want: `float[2] {nan, nan}`},
	{fields: `"datatype":"FP16","shape":[],"data":0.5`, want: `float16 {0.5}`},
	{fields: `"datatype":"BF16","shape":[],"data":[3]`, want: `bfloat16 {3}`},
	{fields: `"datatype":"UINT64","shape":[1],"data":[18446744073709551615]`, want: `uint64[1] {18446744073709551615}`},
	{fields: `"datatype":"INT64","shape":[3],"data":[9007199254740993,3.0,2e2]`, want: `int64[3] {9007199254740993, 3, 200}`},
	{fields: `"datatype":"BOOL","shape":[3],"data":[true,false,1]`, want: `bool[3] {true, false, true}`},
	{fields: `"datatype":"BYTES","shape":[3],"data":["é\n","\u00e9\"",""]`, want: `string[3] {"é\n", "é\"", ""}`},
	{fields: `"datatype":"FP32","shape":[2,0],"data":[[],[]]`, want: `float[2,0] {}`},
	{fields: `"datatype":"UINT16","shape":[2],"parameters":{"binary_data_size":4}`, binary: "\x01\x00\x00\x01", want: `uint16[2] {1, 256}`},
	{fields: `"datatype":"BYTES","shape":[2],"parameters":{"binary_data_size":10}`, binary: "\x02\x00\x00\x00ab\x00\x00\x00\x00", want: `string[2] {"ab", ""}`},

	{fields: `"datatype":"FLOAT","shape":[1],"data":[1]`, err: `datatype "FLOAT", which is none of BF16, BOOL`},
	{fields: `"datatype":"FP32","data":[1]`, err: `no "shape"`},
	{fields: `"datatype":"FP32","shape":[1]`, err: `either "data" or`},
	{fields: `"datatype":"FP32","shape":[-1],"data":[1]`, err: `negative dim`},
	{fields: `"datatype":"FP32","shape":[1.5],"data":[1]`, err: `where an integer should be`},
	{fields: `"datatype":"FP32","shape":[3],"data":[1,2]`, err: `has 2 elements, but its shape [3] takes 3`},
	{fields: `"datatype":"FP32","shape":[3,2],"data":[[1,2,3],[4,5,6]]`, err: `does not fit its shape [3 2]`},
	{fields: `"datatype":"FP32","shape":[4294967296,4294967296],"data":[]`, err: `past the limit of 65536 bytes`},
	{fields: `"datatype":"FP32","shape":[1000000000,0],"data":[]`, err: `past the limit`},
	{fields: `"datatype":"FP32","shape":[1],"data":[1e39]`, err: `element 0 of input "x": 1e39 is not a value of type FP32`},
	{fields: `"datatype":"UINT8","shape":[2],"data":[1,256]`, err: `element 1 of input "x": 256 is not`},
	{fields: `"datatype":"INT32","shape":[1],"data":[0.5]`, err: `0.5 is not a value of type INT32`},
	{fields: `"datatype":"FP32","shape":[1],"data":[null]`, err: `null is not a value`},
	{fields: `"datatype":"FP32","shape":[1],"data":["1"]`, err: `the string "1" is not`},
	{fields: `"datatype":"BYTES","shape":[1],"data":[1]`, err: `not a value of type BYTES`},
	{fields: "\"datatype\":\"BYTES\",\"shape\":[1],\"data\":[\"\xe9\"]", err: `is not UTF-8`},
	{fields: `"datatype":"FP32","shape":[2],"data":[1,]`, err: `where a value should be`},
	{fields: `"datatype":"FP32","shape":[1],"data":[01]`, err: `where a comma or ] should be`},
	{fields: `"other":` + strings.Repeat("[", 70), err: `nested more than 67 deep`},
	{fields: `"datatype":"FP32","shape":[1],"parameters":{"shared_memory_region":"a"}`, err: `an extension that this server lacks`},
	{fields: `"datatype":"FP32","shape":[1],"parameters":{"binary_data_size":8}`, binary: "1234", err: `4 bytes are left`},
	{fields: `"datatype":"FP32","shape":[2],"parameters":{"binary_data_size":4}`, binary: "1234", err: `has 4 bytes, but FP32 of shape [2] takes 8`},
	{fields: `"datatype":"FP32","shape":[1],"parameters":{"binary_data_size":4}`, binary: "12345", err: `1 bytes after the last`},
	{fields: `"datatype":"BOOL","shape":[1],"parameters":{"binary_data_size":1}`, binary: "\x02", err: `a BOOL is 0 or 1`},
	{fields: `"datatype":"BYTES","shape":[1],"parameters":{"binary_data_size":5}`, binary: "\xff\xff\xff\xffa", err: `ends within string 0`},
}

var protoSamples = []sample{
	{fields: `datatype:"FP32" shape:[2] contents{fp32_contents:[1,-inf]}`, want: `float[2] {1, -inf}`},
	{fields: `datatype:"FP64" contents{fp64_contents:0.1}`, want: `double {0.1}`},
	{fields: `datatype:"INT8" shape:[2,1] contents{int_contents:[-128,127]}`, want: `int8[2,1] {-128, 127}`},
	{fields: `datatype:"INT32" shape:1 contents{int_contents:-7}`, want: `int32[1] {-7}`},
	{fields: `datatype:"INT64" shape:1 contents{int64_contents:-9007199254740993}`, want: `int64[1] {-9007199254740993}`},
	{fields: `datatype:"UINT16" shape:1 contents{uint_contents:65535}`, want: `uint16[1] {65535}`},
	{fields: `datatype:"UINT32" shape:1 contents{uint_contents:4294967295}`, want: `uint32[1] {4294967295}`},
	{fields: `datatype:"UINT64" shape:1 contents{uint64_contents:18446744073709551615}`, want: `uint64[1] {18446744073709551615}`},
	{fields: `datatype:"BOOL" shape:2 contents{bool_contents:[true,false]}`, want: `bool[2] {true, false}`},
	{fields: `datatype:"BYTES" shape:2 contents{bytes_contents:["a",""]}`, want: `string[2] {"a", ""}`},
	{fields: `datatype:"FP32" shape:[0,3]`, want: `float[0,3] {}`},
	{fields: `datatype:"FP16" shape:1 contents{}`, binary: "\x00\x3c", want: `float16[1] {1}`},

	{fields: `datatype:"INT8" shape:1 contents{int_contents:128}`, err: `128 is not a value of type INT8`},
	{fields: `datatype:"FP32" shape:1 contents{fp64_contents:1}`, err: `must be in fp32_contents`},
	{fields: `datatype:"FP16" shape:1 contents{fp32_contents:1}`, err: `must be in raw_input_contents`},
	{fields: `datatype:"FP32" shape:3 contents{fp32_contents:1}`, err: `has 1 elements, but its shape [3] takes 3`},
	{fields: `datatype:"FP32" shape:1 contents{fp32_contents:1}`, binary: "1234", err: `both contents and raw`},
	{fields: `datatype:"FP32" shape:[100000,100000]`, err: `past the limit`},
	{fields: `datatype:"FP32" parameters{key:"shared_memory_region" value{string_param:"a"}}`, err: `an extension that this server lacks`},
}

func (s sample) json() []byte { return []byte(`{"inputs":[{"name":"x",` + s.fields + `}]}`) }

func (s sample) proto() []byte {
	text := `inputs{name:"x" ` + s.fields + `}`
	if s.binary != "" {
		text += fmt.Sprintf("raw_input_contents:%q", s.binary)
	}
	return encode(text)
}

func infer() protoreflect.MethodDescriptor { return protocol.Service().Methods().ByName("ModelInfer") }

func encode(text string) []byte {
	message := dynamicpb.NewMessage(infer().Input())
	if err := prototext.Unmarshal([]byte(text), message); err != nil {
		panic(err)
	}
	data, _ := proto.Marshal(message)
	return data
}

func (s sample) check(t *testing.T, r *protocol.Request, err error) {
	t.Helper()
	switch {
	case s.err != "" && (err == nil || !strings.Contains(err.Error(), s.err) || protocol.Sort(err).Status != 400):
		t.Errorf("%s gives the error %v, not %s", s.fields, err, s.err)
	case s.err == "" && err != nil:
		t.Errorf("%s: %v", s.fields, err)
	case s.err == "" && !value.Same(r.Inputs[0].Value, onnxtext.Values(s.want)[0]):
		t.Errorf("%s gives %+v, not %s", s.fields, r.Inputs[0].Value, s.want)
	}
}

func TestInputs(t *testing.T) {
	for _, s := range jsonSamples {
		r, err := protocol.ParseJSON(s.json(), []byte(s.binary), limit)
		s.check(t, r, err)
	}
	for _, s := range protoSamples {
		r, err := protocol.ParseProto(s.proto(), limit)
		s.check(t, r, err)
	}
}

const (
	fullJSON = "\ufeff" + `{"id":"7","outputs":[{"name":"a"},{"name":"b","parameters":{"binary_data":false}}],"inputs":[],` + "\r\n" +
		`"parameters":{"binary_data_output":true,"timeout":1500,"own":{"a":[1]}}}`
	fullProto = `model_name:"m" model_version:"2" id:"7" outputs{name:"a"} parameters{key:"timeout" value{uint64_param:1500}}`
)

func TestTheRestOfARequest(t *testing.T) {
	r, err := protocol.ParseJSON([]byte(fullJSON), nil, limit)
	if err != nil || r.ID != "7" || r.Timeout != 1500*time.Microsecond || !slices.Equal(r.Outputs, []protocol.Output{{"a", true}, {"b", false}}) {
		t.Errorf("the JSON gives %+v, %v", r, err)
	}
	r, err = protocol.ParseProto(encode(fullProto), limit)
	if err != nil || r.Model+r.Version+r.ID != "m27" || r.Timeout != 1500*time.Microsecond || !slices.Equal(r.Outputs, []protocol.Output{{Name: "a"}}) {
		t.Errorf("the protobuf gives %+v, %v", r, err)
	}
}

func TestBareTensors(t *testing.T) {
	for _, c := range []struct {
		elem        dtype.Type
		shape, want []int
	}{
		{dtype.Uint16, []int{-1, 2}, []int{3, 2}}, {dtype.Uint8, []int{-1, -1, 3}, []int{1, 4, 3}}, {dtype.Float32, []int{3}, []int{3}},
		{dtype.String, []int{-1}, []int{1}}, {dtype.Float32, []int{-1, 2}, nil}, {dtype.Uint8, []int{1, -1, -1}, nil},
	} {
		got, err := protocol.Bare("x", c.elem, c.shape, make([]byte, 12))
		if (err != nil) != (c.want == nil) || err == nil && (!slices.Equal(got.Shape, c.want) || got.Check() != nil) {
			t.Errorf("%v%v gives %v, %v", c.elem, c.shape, got.Shape, err)
		}
	}
}

func TestResponses(t *testing.T) {
	v := onnxtext.Values(`float[2,2] {0.1, nan, -inf, -0.0}, string[1] {"<é>"}, int8 {-3}`)
	r := protocol.Response{Model: `m"`, Version: "1", Outputs: []protocol.Tensor{{"f", v[0], false}, {"s", v[1], true}, {"i", v[2], false}}}
	text, binary, err := r.JSON()
	want := `{"model_name":"m\"","model_version":"1","id":"","outputs":[{"name":"f","datatype":"FP32","shape":[2,2],"data":[0.1,"NaN","-Infinity",-0.0]},` +
		`{"name":"s","datatype":"BYTES","shape":[1],"parameters":{"binary_data_size":8}},{"name":"i","datatype":"INT8","shape":[],"data":[-3]}]}` + "\n"
	if string(text) != want || string(bytes.Join(binary, nil)) != "\x04\x00\x00\x00<é>" || err != nil {
		t.Errorf("the JSON is %s%q, %v", text, binary, err)
	}

	r.Outputs = r.Outputs[1:]
	got, wanted := dynamicpb.NewMessage(infer().Output()), dynamicpb.NewMessage(infer().Output())
	if err := prototext.Unmarshal([]byte(`model_name:'m"' model_version:"1" outputs{name:"s" datatype:"BYTES" shape:1} outputs{name:"i" datatype:"INT8"}
		raw_output_contents:["\x04\x00\x00\x00<é>", "\xfd"]`), wanted); err != nil {
		t.Fatal(err)
	}
	if err := proto.Unmarshal(r.Proto(), got); err != nil || !proto.Equal(got, wanted) {
		t.Errorf("the protobuf is %v, %v", got, err)
	}

	r.Outputs = []protocol.Tensor{{Name: "s", Value: &value.Value{Elem: dtype.String, Strings: []string{"\xff"}}}}
	if _, _, err := r.JSON(); err == nil || !strings.Contains(err.Error(), "ask for binary") {
		t.Errorf("a string that is not UTF-8 gives %v", err)
	}
}

func TestHostileBodiesTakeLittleMemory(t *testing.T) {
	const n, limit = 1 << 20, 1 << 30
	asJSON := func(data []byte) (*protocol.Request, error) { return protocol.ParseJSON(data, nil, limit) }
	asProto := func(data []byte) (*protocol.Request, error) { return protocol.ParseProto(data, limit) }
	for i, c := range []struct {
		parse func([]byte) (*protocol.Request, error)
		body  []byte
	}{
		{asJSON, []byte(`{"outputs":[` + strings.Repeat("{},", n))},
		{asJSON, []byte(`{"inputs":[{"shape":[` + strings.Repeat("1,", n))},
		{asJSON, []byte(`{"a":` + strings.Repeat("[", n))},
		{asJSON, append(sample{fields: `"datatype":"UINT8","shape":[1000000000],"data":[1]`}.json(), strings.Repeat(" ", n)...)},
		{asProto, bytes.Repeat(protowire.AppendBytes(protowire.AppendTag(nil, 5, protowire.BytesType), nil), n)},
		{asProto, encode(`inputs{name:"x" datatype:"BYTES" shape:50000000} raw_input_contents:"` + strings.Repeat("a", n) + `"`)},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := c.parse(c.body)
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; err == nil || took > 2*uint64(len(c.body)) {
			t.Errorf("body %d of %d bytes takes %d, and gives the error %v", i, len(c.body), took, err)
		}
	}
}

func TestDescriptorsAreThoseOfTheProtoFile(t *testing.T) {
	text, err := os.ReadFile("inference.proto")
	if err != nil {
		t.Fatal(err)
	}
	var compiled []string
	var walk func(protoreflect.MessageDescriptors)
	walk = func(messages protoreflect.MessageDescriptors) {
		for i := range messages.Len() {
			if m := messages.Get(i); !m.IsMapEntry() {
				walk(m.Messages())
				for j := range m.Fields().Len() {
					compiled = append(compiled, fmt.Sprintf("%s = %d", m.Fields().Get(j).Name(), m.Fields().Get(j).Number()))
				}
			}
		}
	}
	walk(protocol.Service().ParentFile().Messages())
	if written := regexp.MustCompile(`\w+ = \d+`).FindAllString(string(text), -1); !slices.Equal(written, compiled) {
		t.Errorf("run go generate: the file has the fields\n%q, but the descriptors\n%q", written, compiled)
	}
}
