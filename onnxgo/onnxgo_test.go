package onnxgo_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/owulveryck/onnx-go"
	"gorgonia.org/tensor"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/onnxgo"
)

func dense[T any](data []T, shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data))
}

func describe(tensors []tensor.Tensor, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	var parts []string
	for _, t := range tensors {
		if t.Shape().TotalSize() == 0 && t.Dims() > 0 {
			parts = append(parts, fmt.Sprint([]int(t.Shape())))
		} else {
			parts = append(parts, fmt.Sprint([]int(t.Shape()), t.Data()))
		}
	}
	return strings.Join(parts, "; ")
}

type decoded struct {
	*onnx.Model
	t       *testing.T
	backend *onnxgo.Graph
}

func decode(t *testing.T, text string, options ...smelt.Option) decoded {
	t.Helper()
	backend := onnxgo.NewGraph(options...)
	model := onnx.NewModel(backend)
	if err := model.UnmarshalBinary(onnxtext.Model(text).Encode()); err != nil {
		t.Fatal(err)
	}
	return decoded{model, t, backend}
}

// expect runs the model. It wants the outputs as describe gives them, or the start of that.
func (m decoded) expect(want string, inputs ...tensor.Tensor) {
	m.t.Helper()
	for i, input := range inputs {
		if err := m.SetInput(i, input); err != nil {
			m.t.Fatal(err)
		}
	}
	got := describe(nil, m.backend.Run())
	if got == "" {
		got = describe(m.GetOutputTensors())
	}
	if got != want && !(strings.HasPrefix(want, "error: ") && strings.HasPrefix(got, want)) {
		m.t.Errorf("got %s, want %s", got, want)
	}
}

func TestShapesMayChange(t *testing.T) {
	m := decode(t, "g(float[N,2] x) => (float[N,2] y) { y = Mul(x, x) }")
	m.expect("[1 2] [1 4]", dense([]float32{1, 2}, 1, 2))
	first, _ := m.GetOutputTensors()
	m.expect("[2 2] [9 4 1 0]", dense([]float32{3, 2, 1, 0}, 2, 2))
	m.expect("[3 2] [1 1 1 1 1 4]", dense([]float32{1, 1, 1, 1, 1, 2}, 3, 2))
	m.expect("[0 2]", dense(make([]float32, 0, 1), 0, 2))
	m.expect("[] 25", tensor.New(tensor.FromScalar(int64(5))))
	m.expect("[1] 4", dense([]float64{2}, 1))
	if got := describe(first, nil); got != "[1 2] [1 4]" {
		t.Errorf("a later run changed the first result to %s", got)
	}
}

func TestWeightListedBeforeInput(t *testing.T) {
	m := decode(t, "g(float[2] w, float[2] x) => (float[2] y) <float[2] w = {10, 20}> { y = Sub(w, x) }")
	m.expect("[2] [9 18]", dense([]float32{1, 2}, 2))
	w, _ := m.GetNodeByName("w")
	if err := w.(onnx.DataCarrier).SetTensor(dense([]float32{0, 0}, 2)); err != nil {
		t.Fatal(err)
	}
	m.expect("[2] [-1 -2]")
}

func TestInputWrittenInPlace(t *testing.T) {
	m := decode(t, "g(float[2] x) => (float[2] y) { y = Neg(x) }")
	x := m.GetInputTensors()[0].Data().([]float32)
	x[0], x[1] = 1, 2
	m.expect("[2] [-1 -2]")
	x[0] = 5
	m.expect("[2] [-5 -2]")
}

func TestOutputThatIsAlsoRead(t *testing.T) {
	m := decode(t, "g(float[2] x) => (float[2] a, float[2] b) { a = Neg(x) b = Add(a, a) }")
	m.expect("[2] [-1 -2]; [2] [-2 -4]", dense([]float32{1, 2}, 2))
	m.expect("[2] [-3 -4]; [2] [-6 -8]", dense([]float32{3, 4}, 2))
}

func TestOperandsLeftOutOrNone(t *testing.T) {
	m := decode(t, `g(float[2] x) => (float[2] y) { top = Constant<value = float {1}>() c = Clip(x, "", top) y, "" = Dropout(c, "") }`)
	m.expect("[2] [-5 1]", dense([]float32{-5, 5}, 2))
}

func TestViews(t *testing.T) {
	m := decode(t, "g(float[N,M] x) => (float[N,M] y) { y = Neg(x) }")
	matrix := func() *tensor.Dense { return dense([]float32{1, 2, 3, 4, 5, 6}, 2, 3) }
	transposed := matrix()
	if err := transposed.T(); err != nil {
		t.Fatal(err)
	}
	m.expect("[3 2] [-1 -4 -2 -5 -3 -6]", transposed)
	for want, cuts := range map[string][]tensor.Slice{"[2 2] [-2 -3 -5 -6]": {nil, span{1, 3}}, "[2] [-2 -5]": {nil, span{1, 2}}, "[3] [-4 -5 -6]": {span{1, 2}}} {
		view, err := matrix().Slice(cuts...)
		if err != nil {
			t.Fatal(err)
		}
		m.expect(want, view)
	}
	m.expect("[2 3] [-1 -2 -3 -4 -5 -6]", tensor.New(tensor.WithShape(2, 3), tensor.AsFortran([]float32{1, 2, 3, 4, 5, 6})))
}

type span struct{ start, end int }

func (s span) Start() int { return s.start }
func (s span) End() int   { return s.end }
func (s span) Step() int  { return 1 }

func TestOpsetsAndDomainsAreToldFromTheOps(t *testing.T) {
	zeros := dense(make([]float32, 4), 2, 2)
	decode(t, "g(float[2,2] x) => (float[] y) { u = Unsqueeze<axes = [0]>(x) y = Softmax<axis = 1>(u) }").
		expect("[1 2 2] [0.25 0.25 0.25 0.25]", zeros)
	decode(t, "g(float[2,2] x) => (float[] y) <int64[1] a = {0}> { u = Unsqueeze(x, a) y = Softmax<axis = 1>(u) }").
		expect("[1 2 2] [0.5 0.5 0.5 0.5]", zeros)
	decode(t, "g(float[2,2] x) => (float[] y) <float[2] b = {1, 2}> { y = Add<broadcast = 1, axis = 0>(x, b) }").
		expect("[2 2] [1 1 2 2]", zeros)
	decode(t, `g(int64[2] x) => (string[2] y) { y = ai.onnx.ml.LabelEncoder<keys_int64s = [4], values_strings = ["four"]>(x) }`).
		expect("[2] [four _Unused]", dense([]int64{4, 5}, 2))
}

func TestSoftmaxOfUnknownOpset(t *testing.T) {
	const refused, halves = "error: the Softmax that gives \"y\" changed its meaning", " [0.5 0.5]"
	for _, c := range []struct {
		attributes string
		shape      []int
		want       string
	}{
		{"", []int{1, 2}, "[1 2]" + halves},
		{"", []int{1, 2, 1, 1}, "[1 2 1 1]" + halves},
		{"", []int{1, 1, 2}, "[1 1 2]" + halves},
		{"", []int{1, 2, 2}, refused},
		{"<axis = 1>", []int{1, 2, 1}, "[1 2 1]" + halves},
		{"<axis = 1>", []int{1, 2, 2}, refused},
		{"<axis = -2>", []int{2, 2}, refused},
		{"<axis = 2>", []int{1, 2, 2}, "[1 2 2] [0.5 0.5 0.5 0.5]"},
	} {
		decode(t, "g(float[] x) => (float[] y) { r = Relu(x) y = Softmax"+c.attributes+"(r) }").
			expect(c.want, tensor.New(tensor.WithShape(c.shape...), tensor.Of(tensor.Float32)))
	}
}

func TestErrors(t *testing.T) {
	if onnxgo.NewGraph().Run() == nil {
		t.Error("an empty backend ran")
	}
	err := decode(t, "g(float[2] x) => (float[2] y) { y = Frobnicate(x) }").backend.Run()
	if e, ok := errors.AsType[*onnx.ErrNotImplemented](err); !ok || e.Operator != "Frobnicate" {
		t.Errorf("got %v for an unknown op", err)
	}
	m := decode(t, "g(float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }")
	m.expect(`error: input "x" is missing`, nil)
	m.expect(`error: input "x" has elements of type int,`, dense([]int{1, 2}, 2))
	m.expect(`error: the model: node Add`, dense([]float32{1, 2, 3}, 3))
	m.expect("[2] [2 4]", dense([]float32{1, 2}, 2))
}

func TestRun(t *testing.T) {
	for _, c := range []struct {
		model  string
		inputs []tensor.Tensor
		want   string
	}{
		{ // the decoder of onnx-go takes neither subgraphs nor 8-bit weights
			"g(bool c, uint8[N] x) => (y) <uint8 w = {3}> { y = If<then_branch = a() => (s) { s = Add(x, w) }, else_branch = b() => (p) { p = Mul(x, w) }>(c) }",
			[]tensor.Tensor{tensor.New(tensor.FromScalar(false)), dense([]uint8{1, 2}, 2)}, "[2] [3 6]",
		},
		{"g(float[2] w, float[2] x) => (y) <float[2] w = {10, 20}> { y = Sub(w, x) }", []tensor.Tensor{dense([]float32{1, 2}, 2)}, "[2] [9 18]"},
		{"g(float[2] x) => (y) { y = Neg(x) }", nil, "error: the model takes 1 inputs, but got 0"},
		{"g(float[2] x) => (y) { y = Cast<to = 10>(x) }", []tensor.Tensor{dense([]float32{1, 2}, 2)}, `error: output "y" is float16[2], which`},
	} {
		model, err := smelt.Compile(onnxtext.Model(c.model).Encode())
		if err != nil {
			t.Fatal(err)
		}
		if got := describe(onnxgo.Run(t.Context(), model, c.inputs...)); !strings.HasPrefix(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
		model.Close()
	}
}
