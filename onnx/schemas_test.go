package onnx_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/casetest"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/onnx"
)

// harmless lists what no op asks for, and why no result depends on it. An entry is an attribute or
// an input, alone for all ops or after the name of one.
var harmless = map[string]string{
	"consumed_inputs": "a hint for reusing memory, before opset 6",
	"output_sequence": "says whether an output may be left out, which the node shows anyway",

	"nodes_hitrates":           "a hint for ordering a tree's tests",
	"nodes_hitrates_as_tensor": "the same",
	"chunk_size":               "a hint for tiling linear attention",

	"ai.onnx.Dropout is_test":                 "before opset 12 no runtime drops anything",
	"ai.onnx.Dropout ratio":                   "the same",
	"ai.onnx.Gemm broadcast":                  "only allows what is always allowed",
	"ai.onnx.Range stash_type":                "is for float16 and bfloat16, which are computed in float32",
	"ai.onnx.TopK sorted":                     "allows any order, and so the sorted one",
	"ai.onnx.ml.LinearClassifier multi_class": "says how the model was trained; post_transform says how it scores",

	"com.microsoft.WhisperBeamSearch init_decoder":            "is for GPT-2 alone",
	"com.microsoft.QMoE weights_prepacked":                    "names a layout only on a GPU; a CPU takes the weights as they are",
	"com.microsoft.VarlenCausalConvWithState delta_offset":    "is for kernel_delta, which is refused",
	"com.microsoft.VarlenCausalConvWithState group_size":      "the same",
	"com.microsoft.WhisperBeamSearch cross_qk_layer_head":     "is for the output cross_qk, which is refused",
	"com.microsoft.WhisperBeamSearch decoder_output_cross_qk": "the same",
	"com.microsoft.EmbedLayerNormalization mask_index_type":   "only shape inference reads it",
	"com.microsoft.FusedMatMulActivation activation_axis":     "is for activations that are refused",
	"com.microsoft.MatMulBnb4 training_mode":                  "only decides whether weights are cached",
	"com.microsoft.RotaryEmbedding scale":                     "ONNX Runtime does not apply it",
	"is_packed_batching":                                      "only turns off a check of the sequence's length",
}

// leftOut are the ops of com.microsoft that no maintained tool writes. docs/ops.md names them.
var leftOut = []string{"AttnLSTM", "BifurcationDetector", "MatMulFpQ4", "MaxpoolWithMask", "SparseToDenseMatMul"}

// unsuited are nodes of the ops, and of the ways through them, that no suite has.
var unsuited = []string{
	`Affine(image)`, `ParametricSoftplus(image)`, `ScaledTanh(image)`, `Scale(image)`, `ImageScaler(image)`, `Crop(image)`,
	`DynamicSlice(vector, index, index)`, `GivenTensorFill<values=[1.0]>()`, `GivenTensorFill<values=[1.0]>(vector)`,
	`RandomNormal<shape=[1]>()`, `RandomNormalLike(vector)`, `RandomUniform<shape=[1]>()`, `Multinomial(matrix)`,
	`Optional<type=float>()`, `CastLike(vector, exponent)`,
	`com.microsoft.FusedMatMulActivation<activation="LeakyRelu">(matrix, matrix)`, `com.microsoft.TransposeMatMul(matrix, matrix)`,
	`com.microsoft.GemmFastGelu(matrix, matrix)`, `com.microsoft.QLinearReduceMean(code, vector, code, vector, code)`,
	`com.microsoft.GroupQueryAttention<num_heads=1, kv_num_heads=1>(tokens, tokens, tokens, "", "", "", "", "", "", "", "", "", "", "", vector, vector)`,
}

const operands = `<float[1] vector = {1}, float[1,1] matrix = {1}, float[1,1,1] tokens = {1}, float[1,1,1,1] image = {1},
	int64[1] index = {0}, uint8[1] code = {1}, float8e8m0 exponent = {1}>`

// A version is one form of an op.
type version struct {
	specialise.OpName
	since int
}

// unasked holds, for each version of an op that smelt has, the names of the attributes (by name) and
// optional inputs (by number) that the importer has not yet been seen to ask for.
type unasked map[specialise.OpName]map[int]map[any]string

func readSchemas(t *testing.T, path string) unasked {
	var schemas []struct {
		Domain, Op string
		Since      int
		CPU        bool // ONNX Runtime runs it on one
		Attributes []string
		Optional   map[int]string
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &schemas)
	}
	if err != nil || len(schemas) < 1000 {
		t.Fatalf("%s has %d schemas: %v", path, len(schemas), err)
	}
	all, supported := unasked{}, onnx.Ops()
	for _, s := range schemas {
		op := specialise.OpName{Domain: s.Domain, Op: s.Op}
		if _, ok := supported[op]; !ok {
			if s.CPU && s.Domain == "com.microsoft" && !slices.Contains(leftOut, s.Op) {
				t.Errorf("ONNX Runtime runs %v on a CPU, but it is neither supported nor listed as left out", op)
			}
			continue // a model that has it is refused
		}
		if all[op] == nil {
			all[op] = map[int]map[any]string{}
		}
		if all[op][s.Since] == nil {
			all[op][s.Since] = map[any]string{}
		}
		for _, name := range s.Attributes {
			all[op][s.Since][name] = name
		}
		for i, name := range s.Optional {
			all[op][s.Since][i] = name
		}
	}
	return all
}

// waiting lists the versions of the ops in m of which something is yet to be asked for.
func (u unasked) waiting(m *onnxpb.Model) (versions []version) {
	for _, n := range m.Graph.Nodes {
		op := specialise.OpName{Domain: n.Domain, Op: n.Op}
		for since, names := range u[op] {
			if v := (version{op, since}); !slices.Contains(versions, v) && slices.ContainsFunc(slices.Collect(maps.Values(names)), func(name string) bool { return excuse(op, name) == "" }) {
				versions = append(versions, v)
			}
		}
	}
	return versions
}

func excuse(op specialise.OpName, name string) (entry string) {
	for _, entry := range []string{name, op.String() + " " + name} {
		if harmless[entry] != "" {
			return entry
		}
	}
	return ""
}

// watch imports m in the opset of each version that waits. An op asks for an attribute whether the
// node has it or not, so any node will do, even one on which it then fails.
func (u unasked) watch(ctx context.Context, m *onnxpb.Model, inputs []*value.Value) {
	opsets := m.Opsets
	for _, v := range u.waiting(m) {
		m.Opsets = maps.Clone(opsets)
		m.Opsets[v.Domain] = v.since
		model, err := onnx.Parse(m.Encode())
		if err != nil {
			continue
		}
		options := specialise.Options{Asked: func(op specialise.OpName, what any) {
			if op == v.OpName {
				delete(u[op][v.since], what)
			}
		}}
		ports, _, _ := model.Ports(options)
		if in, err := specialise.NewInputs(slices.DeleteFunc(ports, func(p specialise.Port) bool { return p.HasDefault }), inputs); err == nil {
			new(specialise.Needs).Pick(ctx, in, func(ctx context.Context, spec specialise.Spec) (*graph.Graph, error) {
				return model.ImportContext(ctx, options, spec)
			})
		}
	}
}

// TestNothingIsSilentlyIgnored holds the ops to the schemas of the installed ONNX and ONNX Runtime.
// To refuse an attribute, an op has to ask for it too.
func TestNothingIsSilentlyIgnored(t *testing.T) {
	suites := os.Getenv("SMELT_SUITES")
	if suites == "" {
		t.Skip("scripts/test writes the suites and the schemas")
	}
	u := readSchemas(t, filepath.Join(suites, "schemas", "schemas.json"))
	for _, node := range unsuited {
		u.watch(t.Context(), onnxtext.Model("g() => (y) "+operands+" { y = "+node+" }"), nil)
	}
	for _, folder := range casetest.Find(suites) {
		data, _ := os.ReadFile(filepath.Join(folder, "model.onnx"))
		if m, err := onnxpb.ParseModel(data); err == nil && len(u.waiting(m)) > 0 {
			casetest.Check(t, folder, func(testing.TB, string) (func([]*value.Value) ([]*value.Value, error), error) {
				return func(inputs []*value.Value) ([]*value.Value, error) {
					u.watch(t.Context(), m, inputs)
					return nil, errors.ErrUnsupported // one data set is enough
				}, nil
			})
		}
	}
	ignored, used := map[string][]int{}, map[string]bool{}
	for op, versions := range u {
		for since, names := range versions {
			for _, name := range names {
				if entry := excuse(op, name); entry != "" {
					used[entry] = true
				} else {
					key := fmt.Sprint(op, " ", name)
					ignored[key] = append(ignored[key], since)
				}
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(ignored)) {
		t.Errorf("%s (opsets %v) is never asked for, or no case has the op", key, strings.Trim(fmt.Sprint(slices.Sorted(slices.Values(ignored[key]))), "[]"))
	}
	for entry := range harmless {
		if !used[entry] {
			t.Errorf("%q is listed as harmless, but no op ignores it", entry)
		}
	}
}
