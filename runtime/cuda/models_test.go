package cuda

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/codegen/cudasrc"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/device"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/casetest"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/runtime/cuda/internal/gputest"
	"github.com/smelt/smelt/runtime/cuda/internal/nvidia"
)

var noiseMark = regexp.MustCompile(`noise\((\d+)\)`)

// open compiles a model's text, in which noise(n) stands for n weights, for the GPU unless an option says otherwise.
func open(t testing.TB, text string, options ...smelt.Option) *smelt.Model {
	t.Helper()
	gputest.Need(t)
	model := must[*smelt.Model](t)(smelt.Compile(encode(text), append([]smelt.Option{smelt.Target(settings.CUDA)}, options...)...))
	t.Cleanup(func() { must[any](t)(nil, model.Close()) })
	return model
}

func encode(text string) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	return onnxtext.Model(noiseMark.ReplaceAllStringFunc(text, func(mark string) string {
		n, _ := strconv.Atoi(noiseMark.FindStringSubmatch(mark)[1])
		numbers := make([]string, n)
		for i := range numbers {
			numbers[i] = fmt.Sprintf("%.4f", random.NormFloat64()/8)
		}
		return "{" + strings.Join(numbers, ", ") + "}"
	})).Encode()
}

// feed makes up inputs: floats near 0, and integers from 0 to 2. A dim that sizes lacks is 1.
func feed(model *smelt.Model, sizes map[string]int) smelt.Values {
	inputs, random := smelt.Values{}, rand.New(rand.NewPCG(3, 4))
	for _, port := range model.Inputs() {
		var shape []int
		for _, d := range port.Shape {
			if size, ok := sizes[d.Symbol]; ok {
				d.Size = size
			}
			shape = append(shape, max(d.Size, -d.Size))
		}
		elem, _ := dtype.Named(port.Elem)
		v := value.New(elem, shape...)
		for i := range v.Len() {
			if elem.IsFloat() {
				elem.Store(v.Data, i, elem.FromFloat(random.NormFloat64()))
			} else {
				elem.Store(v.Data, i, elem.FromInt(random.Int64N(3)))
			}
		}
		inputs[port.Name] = (*smelt.Value)(value.Hide(v))
	}
	return inputs
}

// agree fails the test unless got, wherever it is, is within a part of want's largest magnitude.
func agree(t testing.TB, got, want smelt.Values, part float64) {
	t.Helper()
	for name, w := range want {
		g := must[*smelt.Value](t)(Download(got[name]))
		if err := (casetest.Tolerance{AtolOfMax: part}).Compare((*value.Opaque)(g).Reveal(), (*value.Opaque)(w).Reveal()); err != nil {
			t.Errorf("output %q: %v", name, err)
		}
	}
}

func tiled(s *settings.Settings) { s.Tiled = true }

const (
	dense = `g(float[N,400] x) => (y) <float[400,390] w = noise(156000), float[390] b = noise(390)> {
		p = MatMul(x, w)  s = Add(p, b)  y = Tanh(s) }`
	attention = `g(float[B,N,4,40] q, float[B,N,4,40] k, float[B,N,4,40] v) => (y) {
		a = Transpose<perm = [0,2,1,3]>(q)  b = Transpose<perm = [0,2,3,1]>(k)  c = Transpose<perm = [0,2,1,3]>(v)
		s = MatMul(a, b)  p = Softmax(s)  o = MatMul(p, c)  y = Transpose<perm = [0,2,1,3]>(o) }`
	convolution = `g(float[B,6,N,11] x) => (y) <float[20,6,3,3] w = noise(1080), float[20] b = noise(20), float[20,1,3,3] d = noise(180)> {
		c = Conv<pads = [1,1,1,1], strides = [1,2]>(x, w, b)  r = Relu(c)  e = Conv<group = 20, pads = [1,1,1,1]>(r, d)
		y = MaxPool<kernel_shape = [1,2]>(e) }`
	embedding = `g(int64[B,N] ids) => (y) <float[3,24] table = noise(72), float[24] scale = noise(24)> {
		e = Gather(table, ids)  y = LayerNormalization(e, scale) }`
)

var models = []struct {
	name, text string
	option     smelt.Option
	shows      string // in the stand-in's trace
}{
	{name: "dense", text: dense, shows: "multiply"},
	{name: "dense, tiled", text: dense, option: tiled},
	{name: "attention", text: attention, shows: "multiply"},
	{name: "attention, tiled", text: attention, option: tiled},
	{name: "convolution", text: convolution, shows: "multiply"},
	{name: "convolution, tiled", text: convolution, option: tiled},
	{name: "bytes", text: `g(uint8[N,70] x) => (y) <float[70,20] w = noise(1400), float step = {0.01}, int8 zero = {0}, uint8 one = {1}> {
		q = QuantizeLinear(w, step, zero)  y = MatMulInteger(x, q, one) }`},
	{name: "embedding", text: embedding},
	{name: "turned and sliced operands", shows: "multiply", text: `g(float[400,N] a, float[400,410] b) => (y) <int64[1] from = {5}, int64[1] to = {405}, int64[1] axis = {1}> {
		c = Slice(b, from, to, axis)  y = Gemm<transA = 1, transB = 1>(a, c) }`},
	{name: "half", text: `g(float16[N,50] x, float16[50,18] w) => (y) { p = MatMul(x, w)  y = Relu(p) }`},
	{name: "rows and columns", text: `g(float[B,N,33] x) => (rows, columns, all, first) {
		rows = LogSoftmax(x)  columns = Softmax<axis = 1>(x)  all = ReduceSumSquare(x)  first = ArgMax<axis = 2>(x) }`},
	{name: "rows too long for shared memory", text: `g(float[B,12000] x) => (y) { y = Softmax(x) }`},
	{name: "concat and split", text: `g(float[N,5] a, float[N,3] b) => (u, v) {
		e = Exp(a)  c = Concat<axis = 1>(e, b)  u, v = Split<axis = 1, num_outputs = 2>(c) }`},
	{name: "scatter and running sum", text: `g(float[3,N] x, int64[5,N] at, float[5,N] updates) => (y) <int64 axis = {1}> {
		s = ScatterElements<reduction = "add">(x, at, updates)  y = CumSum(s, axis) }`},
	{name: "a call on the host", text: `g(int64[B,N] x) => (y, n) { d = Add(x, x)  at = NonZero(d)  y = Neg(at)  n = Shape(at) }`},
	{name: "branch", text: `g(float[N,4] x) => (y) <float zero = {0}, float[4] w = noise(4)> {
		s = ReduceSum<keepdims = 0>(x)  c = Less(s, zero)
		y = If<then_branch = t() => (u) { u = Mul(x, w) }, else_branch = e() => (v) { v = Identity(x) }>(c) }`},
	{name: "loop", text: `g(float[N,4] x) => (y, all) <int64 n = {3}, float[4] w = noise(4)> {
		y, all = Loop<body = b(int64 i, bool c, float[N,4] h) => (c, next, item) {
			f = Cast<to = 1>(i)  m = Mul(h, w)  a = Add(m, x)  next = Add(a, f)  item = Neg(next) }>(n, "", x) }`},
}

// TestModels compares the whole path with the reference, in one session whose shapes change and
// then repeat. Each program's kernels are also compiled for sm_90.
func TestModels(t *testing.T) {
	defer func(load func(*plan.Program, *settings.Settings) (device.Program, error)) { device.LoadCUDA = load }(device.LoadCUDA)
	device.LoadCUDA = func(p *plan.Program, s *settings.Settings) (device.Program, error) {
		if _, err := nvidia.Compile(cudasrc.Module(cudasrc.Functions(p)), 90, cudasrc.Options); err != nil {
			return nil, err
		}
		return loadProgram(p, s)
	}
	for _, m := range models {
		t.Run(m.name, func(t *testing.T) {
			var options []smelt.Option
			if m.option != nil {
				options = append(options, m.option)
			}
			model, reference := open(t, m.text, options...), open(t, m.text, smelt.Target(settings.Reference))
			if m.shows != "" && !gputest.Real() {
				traced := gputest.Trace(t)
				defer func() {
					if lines := traced(); !strings.Contains(lines, m.shows) {
						t.Errorf("there is no %q in\n%s", m.shows, lines)
					}
				}()
			}
			session, outputs := model.NewSession(), smelt.Values{}
			for _, size := range [][2]int{{1, 1}, {2, 70}, {0, 3}, {3, 9}, {3, 9}, {3, 9}} {
				inputs := feed(model, map[string]int{"B": size[0], "N": size[1]})
				must[any](t)(nil, session.Run(t.Context(), inputs, outputs))
				part := 1e-5
				if m.name == "half" {
					part = 1e-3 // one step of a float16
				}
				agree(t, outputs, must[smelt.Values](t)(reference.Run(t.Context(), inputs)), part)
			}
		})
	}
}

// An artifact is built for no target, and so holds this convolution by Winograd's method.
func TestArtifact(t *testing.T) {
	const text = `g(float[B,48,N,12] x) => (y) <float[56,48,3,3] w = noise(24192)> { c = Conv<pads = [1,1,1,1]>(x, w)  y = Relu(c) }`
	reference, path := open(t, text, smelt.Target(settings.Reference)), filepath.Join(t.TempDir(), "model")
	must[any](t)(nil, cmp.Or(os.WriteFile(path+".onnx", encode(text), 0o666), smelt.Build(path+".onnx", path+".smelt")))
	model := must[*smelt.Model](t)(smelt.Open(path+".smelt", smelt.Target(settings.CUDA)))
	defer model.Close()
	inputs := feed(model, map[string]int{"B": 2, "N": 7})
	agree(t, must[smelt.Values](t)(model.Run(t.Context(), inputs)), must[smelt.Values](t)(reference.Run(t.Context(), inputs)), 1e-5)
}
