package independence_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/serve/internal/independence"
)

func graphOf(model []byte, options ...smelt.Option) (*graph.Graph, error) {
	g, err := smelt.Graph(model, options...)
	if err != nil {
		return nil, err
	}
	return (*graph.Opaque)(g).Reveal(), nil
}

// verdict is the axes of the inputs and then of the outputs, or else the error.
func verdict(b *independence.Batch, err error) string {
	if err != nil {
		return err.Error()
	}
	var axes [2][]int
	for side, ports := range [][]independence.Port{b.Inputs, b.Outputs} {
		for _, port := range ports {
			axes[side] = append(axes[side], port.Axis)
		}
	}
	return fmt.Sprint(axes[0], axes[1])
}

// flatMask is how Transformers reads a mask: at row·length + column of its flattened form.
const flatMask = `g(float[N,S] x) => (y) <int64 zero = {0}, int64 one = {1}, int64[1] all = {-1}, int64[1] last = {1}> {
	shape = Shape(x)  n = Gather(shape, zero)  s = Gather(shape, one)
	rows = Range(zero, n, one)  columns = Range(zero, s, one)  starts = Mul(rows, s)  column = Unsqueeze(starts, last)
	at = Add(column, columns)  moved = Add(at, %s)  flat = Reshape(x, all)  y = Gather(flat, moved) }`

// byCoordinates is x[arange(N), column].
const byCoordinates = `g(float[N,S] x, int64[N,1] column) => (y) <int64 zero = {0}, int64 one = {1}, int64[1] last = {1}> {
	n = Size(column)  rows = Range(zero, n, one)  row = Unsqueeze(rows, last)  at = Concat<axis = 1>(%s)  y = GatherND(x, at) }`

const stump = `g(float[N,1] x) => (y) { y = ai.onnx.ml.TreeEnsembleRegressor<n_targets = 1,
	nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [0, 0, 0], nodes_values = [0.5, 0.0, 0.0],
	nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0],
	target_treeids = [0, 0], target_nodeids = [1, 2], target_ids = [0, 0], target_weights = [1.0, 2.0]>(x) }`

func TestVerdicts(t *testing.T) {
	for text, want := range map[string]string{
		`g(float[N,2] x) => (y) <float[2,2] w = {1,2,3,4}> { t = MatMul(x, w)  y = Softmax(t) }`:                                         "[0] [0]",
		`g(float[N,2] x, float[M,2] z, float[2] scale) => (y) { t = Add(x, z)  y = Mul(t, scale) }`:                                      "[0 0 -1] [0]",
		`g(float[N,2] x, float[2] z) => (y, u) { y = Transpose(x)  u = Neg(z) }`:                                                         "[0 -1] [1 -1]",
		`g(float[N,2] x, float[M,2] z) => (y) { y = Gemm<transB = 1>(x, z) }`:                                                            "[0 -1] [0]",
		`g(float[N,S,4] x) => (y) { k = Transpose<perm = [0,2,1]>(x)  s = MatMul(x, k)  p = Softmax(s)  y = MatMul(p, x) }`:              "[0] [0]",
		`g(float[N,3,4] x) => (y) <int64[2] s = {-1,4}> { y = Reshape(x, s) }`:                                                           "[0] [0]",
		`g(float[N,4] x) => (y, i) <int64[1] k = {2}> { y, i = TopK(x, k) }`:                                                             "[0] [0 0]",
		`g(float[N,4] x) => (y) { y = ArgMax<axis = 1>(x) }`:                                                                             "[0] [0]",
		`g(float[N,1,H,W] x) => (y) <float[1,1,1,2] w = {1,2}> { c = Conv(x, w)  y = MaxPool<kernel_shape = [2,2]>(c) }`:                 "[0] [0]",
		`g(float[S,N,1] x) => (y, h) <float[1,4,1] w = {1,2,3,4}> { y, h = LSTM<hidden_size = 1>(x, w, w) }`:                             "[1] [2 1]",
		`g(float[N,2] x, bool c) => (y) { y = If<then_branch = a() => (p) { p = Neg(x) }, else_branch = b() => (q) { q = Exp(x) }>(c) }`: "[0 -1] [0]",
		`g(string[N] x) => (y) { y = Cast<to = 1>(x) }`:                                                                                  "[0] [0]",
		`g(string[N,2] x) => (y) <int64[1] i = {1}> { y = Gather<axis = 1>(x, i) }`:                                                      "[0] [0]",
		`g(float[N,2] x) => (y) { y = ai.onnx.ml.ZipMap<classlabels_int64s = [3, 5]>(x) }`:                                               "[0] [0]",
		fmt.Sprintf(byCoordinates, "row, column"):                                                                                        "[0 0] [0]",
		stump: "[0] [0]",
		`g(float[N,2] x) => (y) <uint8[1,1,1] w = {33}, float[1,1] s = {2}> { y = com.microsoft.MatMulNBits<K=2, N=1, bits=4, block_size=2>(x, w, s) }`: "[0] [0]",
		fmt.Sprintf(flatMask, "zero"): "[0] [0]",

		fmt.Sprintf(byCoordinates, "column, row"):                                                           "may index into another row",
		`g(string[N] x, int64[N] i) => (y) { y = Gather(x, i) }`:                                            "may index into another row",
		fmt.Sprintf(flatMask, "one"):                                                                        "may index into another row",
		`g(float[1,2] x) => (y) { y = Neg(x) }`:                                                             "no dim of its inputs is free",
		`g(float[N,2] x) => (y) { y, scale, zero = DynamicQuantizeLinear(x) }`:                              "mixes the rows",
		`g(float[N,2] x) => (y) { y = Softmax<axis = 0>(x) }`:                                               "mixes the rows",
		`g(float[N,2] x) => (y) { y = Gemm<transB = 1>(x, x) }`:                                             "mixes the rows",
		`g(float[N,2] x) => (y) <int64 axis = {0}> { y = CumSum(x, axis) }`:                                 "mixes the rows",
		`g(float[N,2] x) => (y) { y = Concat<axis = 0>(x, x) }`:                                             "mixes the rows",
		`g(float[N,2] x) => (y) <int64[2] s = {2,-1}> { y = Reshape(x, s) }`:                                "mixes the rows",
		`g(float[N,2] x) => (y) <int64[1] s = {-1}> { t = Transpose(x)  y = Reshape(t, s) }`:                `output "y" interleaves the rows`,
		`g(float[N,2] x, int64[N] i) => (y) { y = Gather(x, i) }`:                                           "may index into another row",
		`g(float[N,2] x) => (y) { n = Size(x)  c = Cast<to = 1>(n)  y = Div(x, c) }`:                        "depends on the number of rows",
		`g(float[N] x) => (y) <int64 zero = {0}, int64 one = {1}> { n = Size(x)  y = Range(zero, n, one) }`: "depends on a row's place",
		`g(float[N,2] x) => (y) { y = NonZero(x) }`:                                                         "is not known to keep rows apart",
		`g(float[N,2] x) => (y) { r = RandomUniform<shape = [2]>()  y = Add(x, r) }`:                        "is random",
	} {
		source, artifact := filepath.Join(t.TempDir(), "m.onnx"), filepath.Join(t.TempDir(), "m.smelt")
		if err := os.WriteFile(source, onnxtext.Model(text).Encode(), 0o666); err != nil {
			t.Fatal(err)
		}
		if err := smelt.Build(source, artifact); err != nil {
			t.Fatal(err)
		}
		for file, skip := range map[string][]string{source: {"fuse", "fuse_attention"}, artifact: nil} {
			data, _ := os.ReadFile(file)
			g, err := graphOf(data, smelt.SkipPasses(skip...))
			if err != nil {
				t.Fatal(err)
			}
			if got := verdict(independence.Prove(g)); !strings.Contains(got, want) {
				t.Errorf("%s as %s gives %s, not %s", text, filepath.Base(file), got, want)
			}
		}
	}
}

func TestAssume(t *testing.T) {
	for text, want := range map[string]string{
		`g(float[N,2] x, float[2] z) => (y) { t = Add(x, z)  y = Softmax<axis = 0>(t) }`: "[0 -1] [0]",
		`g(float[N,2] x) => (y) { y = ReduceSum(x) }`:                                    `output "y" is float32[1, 1], whose first dim is not free`,
	} {
		g, err := graphOf(onnxtext.Model(text).Encode())
		if err != nil {
			t.Fatal(err)
		}
		if got := verdict(independence.Assume(g)); got != want {
			t.Errorf("%s gives %s, not %s", text, got, want)
		}
	}
}
