package reference_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/reference"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/casetest"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

type (
	builder = graph.Builder
	values  = []*graph.Value
)

// build makes a graph whose inputs have the types of the given values.
func build(inputs []*value.Value, f func(b *builder, in values) *graph.Value) *graph.Graph {
	b := &builder{Origins: []graph.Origin{{Op: "Test", Name: "n"}}}
	var in values
	for _, v := range inputs {
		in = append(in, b.Input(graph.Tensor(v.Elem, dim.Consts(v.Shape...)...)))
	}
	return b.Finish(f(b, in))
}

func TestPrimitives(t *testing.T) {
	const six = `int32[2,3] {1, 2, 3, 4, 5, 6} `
	packed := `int8[1,1,16] {` + strings.Repeat("1, 2, ", 8) + `}`
	for _, c := range []struct {
		op           graph.Op
		inputs, want string
	}{
		{graph.Slice{Axis: 1, Start: dim.Const(2), Step: dim.Const(-2), Size: dim.Const(2)}, six, `int32[2,2] {3, 1, 6, 4}`},
		{graph.Window{Axis: 1, Size: dim.Const(2), Stride: 1, Dilation: 1}, six, `int32[2,2,2] {1, 2, 2, 3, 4, 5, 5, 6}`},
		{graph.Pad{Before: dim.Consts(1, -1), After: dim.Consts(-1, 1)}, six + `int32 {9}`, `int32[2,3] {9, 9, 9, 2, 3, 9}`},
		{graph.Pad{Before: dim.Consts(0, -4), After: dim.Consts(0, 2)}, six + `int32 {9}`, `int32[2,1] {9, 9}`},
		{graph.Concat{Axis: 1}, `int8[2,1] {1, 2}, int8[2,0] {}, int8[2,1] {3, 4}`, `int8[2,2] {1, 3, 2, 4}`},
		{graph.Unpack{Columns: 3}, packed, `int8[1,3] {1, 2, 1}`},
		{graph.Reduce{By: graph.Product, Axes: []int{0}}, six, `int32[1,3] {4, 10, 18}`},
		{graph.Reduce{By: graph.Sum, Axes: []int{0}}, `float[3] {1e8, 1, -1e8}`, `float[1] {1}`},
		{graph.Reduce{By: graph.Sum, Axes: []int{0}}, `int8[2] {127, 1}`, `int8[1] {-128}`},
		{graph.Reduce{By: graph.Maximum, Axes: []int{0}}, `float[3] {1, nan, 2}`, `float[1] {nan}`},
		{graph.Reduce{By: graph.Maximum, Axes: []int{0}}, `uint64[2] {18446744073709551615, 1}`, `uint64[1] {18446744073709551615}`},
		{graph.Reduce{By: graph.Minimum, Axes: []int{0}}, `int16[0] {}`, `int16[1] {32767}`},
		{graph.Scan{By: graph.Sum, Axis: 1}, six, `int32[2,3] {1, 3, 6, 4, 9, 15}`},
		{graph.Gather{From: []int{0, graph.Indexed}}, six + `int64[2] {-1, 0}`, `int32[2] {3, 4}`},
		{graph.Gather{From: []int{0, graph.Indexed}}, six + `int64[2] {0, -4}`, `node Test "n": index -4 is out of range for a dim of 3`},
		{graph.Scatter{From: []int{graph.Indexed}}, `int8[2] {1, 2}, int8[2] {5, 6}, int32[2] {1, -1}`, `int8[2] {1, 6}`},
		{graph.Scatter{From: []int{graph.Indexed}, By: graph.Sum}, `int8[2] {1, 2}, int8[2] {5, 6}, int32[2] {1, -1}`, `int8[2] {1, 13}`},
		{graph.Search{For: graph.UpperBound}, six + `int32[2] {2, 9}`, `int64[2] {2, 3}`},
		{graph.MatMul{}, six + `int32[3,1] {1, 10, 100}`, `int32[2,1] {321, 654}`},
		{graph.MatMul{}, `float[2,1,1] {2, 3}, float[2,1,5] {1, 2, 3, 4, 5, 1, 0, 0, 0, 1}`, `float[2,1,5] {2, 4, 6, 8, 10, 3, 0, 0, 0, 3}`},
		{graph.MatMul{}, `float[1,0] {}, float[0,2] {}`, `float[1,2] {0, 0}`},
		{graph.Conv{Strides: []int{1}, Dilations: []int{2}, Before: dim.Consts(1), After: dim.Consts(0), Groups: 2},
			`float[1,3,2] {1, 2, 3, 4, 5, 6}, float[2,1,2] {1, 100, 10, 1}`, `float[1,2,2] {30, 4, 51, 206}`},
		{graph.Broadcast{Shape: dim.Consts(1<<20, 1<<20)}, `float[1,1] {1}`, `node Test "n": a tensor float32[1048576 1048576] needs`},
		{graph.Call{Name: "Absent", Results: []graph.Type{graph.Tensor(dtype.Bool)}}, ``, `node Test "n": there is no function "Absent"`},
		{graph.Call{Name: "FormatNumbers", Results: []graph.Type{graph.Tensor(dtype.String)}}, six, `node Test "n": result 0 has shape [2 3]`},
	} {
		inputs := onnxtext.Values(c.inputs)
		plain := build(inputs, func(b *builder, in values) *graph.Value { return b.Op(c.op, in...) })
		graphs := []*graph.Graph{plain}
		if !graph.Declares(c.op) {
			graphs = append(graphs, build(inputs, func(b *builder, in values) *graph.Value { return b.Op(graph.Fused{Body: plain}, in...) }))
		}
		for _, g := range graphs {
			got, err := reference.Run(t.Context(), g, inputs, reference.Options{})
			if fails := strings.HasPrefix(c.want, "node"); fails && strings.HasPrefix(fmt.Sprint(err), c.want) {
				continue
			} else if err == nil && !fails {
				err = casetest.Tolerance{}.CompareAll(got, onnxtext.Values(c.want))
				if err == nil {
					continue
				}
			}
			t.Errorf("%s of %s: %v, want %s", graph.Signature(c.op), c.inputs, err, c.want)
		}
	}
}

// The copy merges axes and moves in tiles, which plain index arithmetic checks here.
func TestTransposes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		shape := make([]int, 1+random.IntN(4))
		for i := range shape {
			shape[i] = []int{1, 2, 3, 17, 70}[random.IntN(5-i/3*2)]
		}
		x, perm := value.New(dtype.Int32, shape...), random.Perm(len(shape))
		for i := range x.Len() {
			value.Elems[int32](x)[i] = int32(i)
		}
		out, err := reference.Apply(transposing(x, perm), []*value.Value{x}, reference.Options{})
		if err != nil {
			t.Fatal(err)
		}
		for i, got := range value.Elems[int32](out[0]) {
			index, rest, want := make([]int, len(shape)), i, 0
			for _, axis := range slices.Backward(perm) {
				index[axis], rest = rest%shape[axis], rest/shape[axis]
			}
			for axis, size := range shape {
				want = want*size + index[axis]
			}
			if int(got) != want {
				t.Fatalf("%v by %v: element %d is %d, want %d", shape, perm, i, got, want)
			}
		}
	}
}

func transposing(x *value.Value, perm []int) *graph.Node {
	return build([]*value.Value{x}, func(b *builder, in values) *graph.Value { return b.Op(graph.Transpose{Perm: perm}, in[0]) }).Nodes[0]
}

func TestInputsMustAgree(t *testing.T) {
	var b builder
	seq := graph.Tensor(dtype.Int64, dim.Size("seq"))
	g := b.Finish(b.Apply("add", b.Input(seq), b.Input(seq)))
	g.InputNames = []string{"ids", "mask"}
	_, err := reference.Run(t.Context(), g, onnxtext.Values(`int64[2] {1, 2}, int64[1] {1}`), reference.Options{})
	if err == nil || err.Error() != `input "mask" has shape [1], but input "ids" set seq to 2` {
		t.Errorf("got %v", err)
	}
}

func TestEndlessLoopStopsWithItsContext(t *testing.T) {
	body := build(onnxtext.Values(`int64 {0}, bool {true}`), func(_ *builder, in values) *graph.Value { return in[1] })
	body.Outputs = append(body.Outputs, body.Outputs[0])
	inputs := onnxtext.Values(`int64 {9223372036854775807}, bool {true}`)
	g := build(inputs, func(b *builder, in values) *graph.Value {
		return b.Op(graph.Loop{Carried: 1, Results: graph.Types(in[1:]), Body: body}, in[0], in[1], in[1])
	})
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := reference.Run(ctx, g, inputs, reference.Options{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkTranspose(b *testing.B) {
	for name, c := range map[string]struct{ shape, perm []int }{
		"matrix":  {[]int{4096, 6144}, []int{1, 0}},
		"panels":  {[]int{4096, 384, 16}, []int{1, 0, 2}},
		"filters": {[]int{2048, 1024, 3, 3}, []int{2, 3, 1, 0}},
	} {
		x := value.New(dtype.Float32, c.shape...)
		clear(x.Data) // so that its pages exist
		n := transposing(x, c.perm)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(x.Data)))
			for b.Loop() {
				if _, err := reference.Apply(n, []*value.Value{x}, reference.Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
