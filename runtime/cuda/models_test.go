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
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/casetest"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/runtime/cuda/internal/gputest"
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

// feed makes up inputs: floats near 0, and any bytes, and other integers from 0 to 2. A dim that sizes lacks is 1.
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
			} else if elem == dtype.Uint8 || elem == dtype.Int8 {
				v.Data[i] = byte(random.Uint32())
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

func noLibraries(s *settings.Settings) { s.NoLibraries = true }

const (
	dense = `g(float[N,400] x) => (y) <float[400,390] w = noise(156000), float[390] b = noise(390)> {
		p = MatMul(x, w)  s = Add(p, b)  y = Tanh(s) }`
	convolution = `g(float[B,6,N,11] x) => (y) <float[20,6,3,3] w = noise(1080), float[20] b = noise(20), float[20,1,3,3] d = noise(180)> {
		c = Conv<pads = [1,1,1,1], strides = [1,2]>(x, w, b)  r = Relu(c)  e = Conv<group = 20, pads = [1,1,1,1]>(r, d)
		y = MaxPool<kernel_shape = [1,2]>(e) }`
	embedding = `g(int64[B,N] ids) => (y) <float[3,24] table = noise(72), float[24] scale = noise(24)> {
		e = Gather(table, ids)  y = LayerNormalization(e, scale) }`
)

var models = []struct{ name, text string }{
	{name: "convolution", text: convolution},
	{name: "embedding", text: embedding},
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
// then repeat.
func TestModels(t *testing.T) {
	for _, m := range models {
		t.Run(m.name, func(t *testing.T) {
			model, reference := open(t, m.text), open(t, m.text, smelt.Target(settings.Reference))
			session, outputs := model.NewSession(), smelt.Values{}
			for _, size := range [][2]int{{1, 1}, {2, 70}, {0, 3}, {3, 9}, {3, 9}, {3, 9}} {
				inputs := feed(model, map[string]int{"B": size[0], "N": size[1]})
				must[any](t)(nil, session.Run(t.Context(), inputs, outputs))
				agree(t, outputs, must[smelt.Values](t)(reference.Run(t.Context(), inputs)), 1e-5)
			}
		})
	}
}

// A CPU would take this convolution by Winograd's method.
func TestArtifact(t *testing.T) {
	const text = `g(float[B,48,N,12] x) => (y) <float[56,48,3,3] w = noise(24192)> { c = Conv<pads = [1,1,1,1]>(x, w)  y = Relu(c) }`
	reference, path := open(t, text, smelt.Target(settings.Reference)), filepath.Join(t.TempDir(), "model")
	must[any](t)(nil, cmp.Or(os.WriteFile(path+".onnx", encode(text), 0o666), smelt.Build(path+".onnx", path+".smelt")))
	model := must[*smelt.Model](t)(smelt.Open(path+".smelt", smelt.Target(settings.CUDA)))
	defer model.Close()
	inputs := feed(model, map[string]int{"B": 2, "N": 7})
	agree(t, must[smelt.Values](t)(model.Run(t.Context(), inputs)), must[smelt.Values](t)(reference.Run(t.Context(), inputs)), 1e-5)
}
