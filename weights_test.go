package smelt_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/weights"
	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

// The width is not a whole number of blocks, nor the vocabulary of panels.
const vocabulary, width = 500, 80

func evenlySpread(n int) []float32 {
	random, x := seeded(), make([]float32, n)
	for i := range x {
		x[i] = float32(random.IntN(2001)-1000) / 1024
	}
	return x
}

// languageModel has nodes that take x, the embedded tokens, to logits. head is a transposed copy of the table.
func languageModel(nodes string) []byte {
	m := onnxtext.Model(`g(int64[B,S] ids, bool first) => (logits) <int64[2] flat = {-1, 80}, int64[1] wide = {500}, int64 along = {1}> {` + nodes + `}`)
	table, head := evenlySpread(vocabulary*width), make([]float32, vocabulary*width)
	for i, x := range table {
		head[i%width*vocabulary+i/width] = x
	}
	m.Graph.Initializers = append(m.Graph.Initializers, onnxpb.TensorOf("table", value.Of(table, vocabulary, width)),
		onnxpb.TensorOf("head", value.Of(head, width, vocabulary)), onnxpb.TensorOf("w", value.Of(table[7:][:width*width], width, width)))
	return m.Encode()
}

const layers = `x = Gather(table, ids)  mixed = CumSum(x, along)  h = MatMul(mixed, w)  sum = Add(h, mixed)  n = LpNormalization(sum)  `

var languageModels = map[string]string{
	"plain": layers + `logits = MatMul(n, head)`,
	"flattened": layers + `rows = Reshape(n, flat)  y = Gemm<transB=1>(rows, table)
		dims = Shape(ids)  shape = Concat<axis=0>(dims, wide)  logits = Reshape(y, shape)`,
	"merged": `logits = If<then_branch = a() => (y) {` + layers + `y = MatMul(n, head) },
		else_branch = b() => (z) { e = Gather(table, ids)  z = MatMul(e, head) }>(first)`,
}

func logitsOf(t *testing.T, file []byte, options ...smelt.Option) []float32 {
	t.Helper()
	model, err := smelt.Compile(file, options...)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	outputs, err := model.Run(t.Context(), smelt.Values{"ids": smelt.Tensor([]int64{3, 499, 0, 17, -1, 256}, 2, 3), "first": smelt.Tensor([]bool{true})})
	if err != nil {
		t.Fatal(err)
	}
	return must(smelt.Data[float32](outputs["logits"]))
}

func built(t *testing.T, file []byte, options ...smelt.Option) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.onnx")
	if err := os.WriteFile(path, file, 0o666); err != nil {
		t.Fatal(err)
	}
	if err := smelt.Build(path, path+".smelt", options...); err != nil {
		t.Fatal(err)
	}
	return must(os.ReadFile(path + ".smelt"))
}

func relativeError(got, want []float32) float64 {
	var noise, signal float64
	for i, x := range want {
		noise, signal = noise+math.Pow(float64(got[i]-x), 2), signal+math.Pow(float64(x), 2)
	}
	return math.Sqrt(noise / signal)
}

// productRows returns how many rows each matmul of g and its branches has.
func productRows(g *graph.Graph) (rows []string) {
	for _, n := range g.Nodes {
		if _, ok := n.Op.(graph.MatMul); ok {
			rows = append(rows, fmt.Sprint(n.Out[0].Len().Div(n.In[1].Shape[1])))
		}
		for _, sub := range graph.Subgraphs(n.Op) {
			rows = append(rows, productRows(sub)...)
		}
	}
	return rows
}

func TestLastLogits(t *testing.T) {
	for name, nodes := range languageModels {
		t.Run(name, func(t *testing.T) {
			file := languageModel(nodes)
			all := logitsOf(t, file)
			want := slices.Concat(all[2*vocabulary:3*vocabulary], all[5*vocabulary:])
			for _, got := range [][]float32{logitsOf(t, file, smelt.LastLogits(), smelt.Target("reference")), logitsOf(t, built(t, file, smelt.LastLogits()))} {
				if len(got) != len(want) || !(relativeError(got, want) < 1e-5) {
					t.Errorf("the %d logits are not those of the last positions", len(got))
				}
			}
			source := must(compiler.Parse(file, must(settings.New([]smelt.Option{smelt.LastLogits()}))))
			if rows := productRows(must(source.(*compiler.Source).Import(t.Context(), specialise.Spec{}))); !slices.Equal(slices.Compact(rows), []string{"B"}) {
				t.Errorf("the matmuls have %v rows, want one for each sequence", rows)
			}
		})
	}
	_, err := smelt.Compile(onnxtext.Model(sum).Encode(), smelt.LastLogits())
	expectError(t, err, `output "y" is float32[N]`)
}

func TestQuantisedWeights(t *testing.T) {
	for name, nodes := range languageModels {
		file := languageModel(nodes)
		want := logitsOf(t, file)
		// Evenly spread weights are off by 2^-bits of their size, and three sets of them are on the way.
		for format, bits := range map[string]int{"int8": 8, "int4": 4} {
			t.Run(name+"/"+format, func(t *testing.T) {
				artifact := built(t, file, smelt.Weights(format))
				if once := (vocabulary + width) * 96 * bits / 8; len(artifact) > once*3/2 {
					t.Errorf("the artifact has %d bytes, for %d of codes", len(artifact), once)
				}
				if !slices.Equal(logitsOf(t, file, smelt.Weights(format)), logitsOf(t, artifact)) {
					t.Error("the artifact gives other logits than the model")
				}
				for _, target := range targets {
					step := math.Ldexp(1, -bits)
					if e := relativeError(logitsOf(t, artifact, smelt.Target(target)), want); !(step/2 < e && e < 3*step) {
						t.Errorf("%s: the logits are off by %.2g", target, e)
					}
				}
			})
		}
	}
}

func TestAnArtifactThatCarriesItsModelKeepsTheseOptions(t *testing.T) {
	m := must(onnxpb.ParseModel(languageModel(languageModels["plain"])))
	carried := onnxtext.Model(`g(float[2,2] u, int64[?] axes) => (v) { v = Unsqueeze(u, axes) }`).Graph
	m.Graph.Inputs, m.Graph.Nodes, m.Graph.Outputs = append(m.Graph.Inputs, carried.Inputs...), append(m.Graph.Nodes, carried.Nodes...), append(m.Graph.Outputs, carried.Outputs...)
	options := []smelt.Option{smelt.Weights("int4"), smelt.LastLogits()}
	var logits [][]byte
	for _, model := range []*smelt.Model{must(smelt.Compile(m.Encode(), options...)), must(smelt.Compile(built(t, m.Encode(), options...)))} {
		defer model.Close()
		logits = append(logits, must(model.Run(t.Context(), smelt.Values{"ids": smelt.Tensor([]int64{1, 2}, 1, 2), "first": smelt.Tensor([]bool{true}),
			"u": smelt.Tensor(make([]float32, 4), 2, 2), "axes": smelt.Tensor([]int64{0}, 1)}))["logits"].Bytes())
	}
	if len(logits[1]) != 4*vocabulary || !bytes.Equal(logits[0], logits[1]) {
		t.Error("the artifact gives other logits than the model")
	}
}

func TestWhatCannotBeQuantisedIsNamed(t *testing.T) {
	file := languageModel(languageModels["plain"])
	for want, c := range map[string]struct {
		file   []byte
		format string
	}{`not "int3"`: {file, "int3"}, "compiled already": {built(t, file), "int8"}, "no matmul": {onnxtext.Model(sum).Encode(), "int8"}} {
		_, err := smelt.Compile(c.file, smelt.Weights(c.format))
		expectError(t, err, want)
	}
}

// An artifact must have the same bytes wherever it is built, and Arm's compiler fuses products with sums if it may.
func TestQuantisingGivesTheSameBytesEverywhere(t *testing.T) {
	x := evenlySpread(vocabulary * width)
	clear(x[:width])
	m := weights.Matrix{Value: value.Of(x, vocabulary, width), Rows: vocabulary, Depth: width, RowStride: width, DepthStride: 1}
	for bits, want := range map[int]uint32{4: 0xb42d798c, 8: 0x38b1e7ce} {
		codes, scales := weights.Quantise(m, bits)
		if got := crc32.ChecksumIEEE(slices.Concat(codes.Data, scales.Data)); got != want {
			t.Errorf("%d bits: the checksum is %#x", bits, got)
		}
	}
	x[len(x)-1] = float32(math.NaN())
	if codes, _ := weights.Quantise(m, 4); codes != nil {
		t.Error("a NaN was quantised")
	}
}
