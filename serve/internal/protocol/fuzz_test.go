package protocol_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/serve/internal/protocol"
)

// accepted checks what holds for the result of either parser.
func accepted(t *testing.T, r *protocol.Request, err error) bool {
	if err != nil {
		if _, ok := err.(*protocol.Error); !ok || protocol.Sort(err).Status != 400 || len(err.Error()) > 1<<16 {
			t.Fatalf("the error is a %T: %.200v", err, err)
		}
		return false
	}
	size := 0
	for _, input := range r.Inputs {
		if size += input.Size(); input.Check() != nil || size > limit {
			t.Fatalf("input %q takes the size to %d, and %v", input.Name, size, input.Check())
		}
	}
	return true
}

// FuzzJSON checks the parser against encoding/json, and against the writer of responses.
func FuzzJSON(f *testing.F) {
	for _, s := range jsonSamples {
		f.Add(s.json(), []byte(s.binary))
	}
	f.Add([]byte(fullJSON), []byte{})
	f.Fuzz(func(t *testing.T, text, binary []byte) {
		r, err := protocol.ParseJSON(text, binary, limit)
		valid := json.Valid(bytes.TrimPrefix(text, []byte("\ufeff")))
		if !accepted(t, r, err) {
			if valid && strings.HasPrefix(err.Error(), "the JSON ends") {
				t.Fatalf("the JSON is valid, but %v", err)
			}
			return
		}
		if !valid && !bytes.Contains(text, []byte("NaN")) && !bytes.Contains(text, []byte("Infinity")) {
			t.Fatal("the JSON is taken, but is not valid")
		}
		for i := range r.Inputs { // JSON would lose the payload of a binary NaN
			r.Inputs[i].Binary = len(binary) > 0
		}
		text, parts, err := (&protocol.Response{Outputs: r.Inputs}).JSON()
		if err != nil || !json.Valid(text) {
			t.Fatalf("the response is %q, %v", text, err)
		}
		again, err := protocol.ParseJSON(bytes.Replace(text, []byte(`"outputs"`), []byte(`"inputs"`), 1), bytes.Join(parts, nil), limit)
		if err != nil || !slices.EqualFunc(again.Inputs, r.Inputs, func(a, b protocol.Tensor) bool { return a.Name == b.Name && value.Same(a.Value, b.Value) }) {
			t.Fatalf("the response %q reads back as other tensors, or fails: %v", text, err)
		}
	})
}

// FuzzProto checks that a message means the same once protobuf's own library has rewritten it.
func FuzzProto(f *testing.F) {
	for _, s := range protoSamples {
		f.Add(s.proto())
	}
	f.Add(encode(fullProto))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := protocol.ParseProto(data, limit)
		message := dynamicpb.NewMessage(infer().Input())
		if !accepted(t, r, err) || proto.Unmarshal(data, message) != nil {
			return
		}
		canonical, _ := proto.Marshal(message)
		again, err := protocol.ParseProto(canonical, limit)
		if err != nil || again.Model != r.Model || again.ID != r.ID || !slices.Equal(again.Outputs, r.Outputs) || len(again.Inputs) != len(r.Inputs) {
			t.Fatalf("it gives %+v, but once rewritten %+v, %v", r, again, err)
		}
		for i, a := range r.Inputs { // the library takes floats through float64, which changes some NaNs
			if b := again.Inputs[i]; a.Name != b.Name || !slices.Equal(a.Shape, b.Shape) || !a.Elem.IsFloat() && !value.Same(a.Value, b.Value) {
				t.Fatalf("input %d is %+v, but once rewritten %+v", i, a.Value, b.Value)
			}
		}
		if err := proto.Unmarshal((&protocol.Response{Outputs: r.Inputs}).Proto(), dynamicpb.NewMessage(infer().Output())); err != nil {
			t.Fatal(err)
		}
	})
}
