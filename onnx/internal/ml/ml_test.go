package ml_test

import (
	"strings"
	"testing"

	"github.com/smelt/smelt/onnx/internal/optest"
)

// The cases of tests/classical.py and tests/ml_nodes.py compare these ops with ONNX Runtime. Here
// is what that cannot judge: refusals, and the forms in which it departs from the specification.

func model(input, outputs, op, attributes string) string {
	return "g(" + input + " x) => (" + outputs + ") { " + outputs + " = ai.onnx.ml." + op + "<" + attributes + ">(x) }"
}

func TestEncoders(t *testing.T) {
	optest.Check(t, model("float[N]", "y", "LabelEncoder", "keys_floats = [1.0, nan, 1.0, 0.0], values_int64s = [1, 2, 3, 4]"),
		"float[4] {1, nan, -0.0, 7}", "int64[4] {3, 2, 4, -1}")
	optest.Check(t, model("float[N]", "y", "LabelEncoder", `keys_floats = [nan], values_strings = ["none"]`),
		"float[2] {1, nan}", `string[2] {"_Unused", "none"}`)
	optest.Check(t, model("float[N]", "y", "LabelEncoder", "keys_int64s = [1], values_int64s = [1]"), "float[1] {1}", "error: keys of type int64")
	optest.Check(t, model("int64[N]", "y", "LabelEncoder", "keys_int64s = [1, 2], values_int64s = [1]"), "int64[1] {1}", "error: 2 keys, but 1 values")
	optest.Check(t, model("int32[N]", "y", "OneHotEncoder", "cats_int64s = [5, 3], zeros = 0"),
		"int32[2] {3, 5}", "float[2,2] {0, 1, 1, 0}",
		"int32[2] {3, 4}", "error: 1 elements that are not among its categories")
}

func TestFeatures(t *testing.T) {
	optest.Check(t, model("float[N,M]", "y", "Scaler", "offset = [1.0, 2.0], scale = [2.0]"),
		"float[1,2] {2, 2}", "float[1,2] {2, 0}",
		"float[0,2] {}", "float[0,2] {}",
		"float[2,1] {2, 2}", "error: 1 features, but its parameters are for 2")
	optest.Check(t, model("int32[N]", "y", "Binarizer", "threshold = -0.5"), "int32[2] {-1, 0}", "int32[2] {0, 1}")
	optest.Check(t, model("string[N]", "y", "Normalizer", `norm = "L1"`), `string[1] {"a"}`, "error: needs numbers")
	optest.Check(t, model("float[N,M]", "y", "ZipMap", "classlabels_int64s = [1, 2]"), "float[1,3] {1, 2, 3}", "error: 3 columns for 2 labels")
}

func TestLinearModels(t *testing.T) {
	optest.Check(t, model("float[N,M]", "y", "LinearRegressor", "coefficients = [1.0, 2.0]"),
		"float[1,2] {3, 4}", "float[1,1] {11}",
		"float[1,3] {3, 4, 5}", "error: 3 features, but its parameters are for 2")
	optest.Check(t, model("float[N,2]", "y", "LinearRegressor", "coefficients = [1.0, 2.0], targets = 0"), "float[1,2] {3, 4}", "error: do not make 0 rows")
	optest.Check(t, model("float[N,1]", "y, z", "LinearClassifier", "coefficients = [1.0, 2.0], classlabels_ints = [8, 9]"),
		"float[2,1] {1, -1}", "int64[2] {9, 8}, float[2,2] {1, 2, -1, -2}")
	optest.Check(t, model("float[N,1]", "y, z", "SVMClassifier",
		"coefficients = [1.0, 2.0], support_vectors = [1.0, 2.0], rho = [0.0], classlabels_ints = [8, 9], vectors_per_class = [3, -1]"),
		"float[1,1] {1}", "error: vectors_per_class is")
}

const stump = `nodes_treeids = [0, 0, 0], nodes_nodeids = [1, 0, 2], nodes_featureids = [0, 1, 0], nodes_values = [0.0, 0.5, 0.0],
	nodes_modes = ["LEAF", "BRANCH_LEQ", "LEAF"], nodes_truenodeids = [0, 1, 0], nodes_falsenodeids = [0, 2, 0],
	target_treeids = [0, 0], target_nodeids = [1, 2], target_ids = [0, 0], target_weights = [1.0, 2.0], n_targets = 2`

func TestTrees(t *testing.T) {
	optest.Check(t, model("float[N,M]", "y", "TreeEnsembleRegressor", stump+", base_values = [10.0, 20.0]"),
		"float[3,2] {9, 0.5, 9, 0.6, 9, nan}", "float[3,2] {11, 20, 12, 20, 12, 20}",
		"float[0,2] {}", "float[0,2] {}",
		"float[1,1] {0}", "error: read 2 features, but its input has 1")

	// The float32 that is nearest to 0.1 is greater than it.
	optest.Check(t, model("float[N,2]", "y", "TreeEnsembleRegressor", stump+", nodes_values_as_tensor = double[3] {0, 0.1, 0}"),
		"float[2,2] {0, 0.1, 0, 0.099999994}", "float[2,2] {2, 0, 1, 0}")

	// With a vote for each of two classes, the label is that of the higher score.
	both := strings.NewReplacer("target_ids = [0, 0]", "class_ids = [1, 0]", "target_", "class_", "n_targets = 2", "classlabels_int64s = [8, 9]")
	optest.Check(t, model("float[N,2]", "y, z", "TreeEnsembleClassifier", both.Replace(stump)),
		"float[2,2] {0, 0, 0, 1}", "int64[2] {9, 8}, float[2,2] {0, 1, 2, 0}")
}

func TestBrokenTrees(t *testing.T) {
	for _, c := range [][3]string{
		{"nodes_truenodeids = [0, 1, 0]", "nodes_truenodeids = [0, 0, 0]", "cycle"},
		{`["LEAF", "BRANCH_LEQ"`, `["BRANCH_LT", "BRANCH_LEQ"`, "cycle"},
		{"nodes_truenodeids = [0, 1, 0]", "nodes_truenodeids = [0, 7, 0]", "tree 0 has no node 7"},
		{"nodes_nodeids = [1, 0, 2]", "nodes_nodeids = [1, 0, 1]", "two nodes with the id 1"},
		{"nodes_featureids = [0, 1, 0]", "nodes_featureids = [0, -1, 0]", "reads feature -1"},
		{"nodes_featureids = [0, 1, 0]", "nodes_featureids = [0, 1]", "has 2 entries, but must have 3"},
		{"target_ids = [0, 0]", "target_ids = [0, 2]", "votes for target 2"},
		{"n_targets = 2", "n_targets = 0", "0 targets"},
		{"BRANCH_LEQ", "BRANCH_MAYBE", "unknown mode"},
	} {
		optest.Check(t, model("float[N,2]", "y", "TreeEnsembleRegressor", strings.Replace(stump, c[0], c[1], 1)), "float[1,2] {0, 0}", "error: "+c[2])
	}
}

const oneBranch = `tree_roots = [0], n_targets = 2, nodes_featureids = [0], nodes_trueleafs = [1], nodes_falseleafs = [1],
	nodes_truenodeids = [0], nodes_falsenodeids = [1], leaf_targetids = [0, 1], leaf_weights = float[2] {1, 1}, `

func TestTreeEnsemble(t *testing.T) {
	check := func(attributes, input, want string) {
		t.Helper()
		optest.Check(t, model("float[N,1]", "y", "TreeEnsemble", attributes), input, want)
	}
	const x, yes, no = "float[3,1] {inf, nan, 0}", "1, 0", "0, 1"
	for attributes, want := range map[string][]string{
		"nodes_modes = uint8[1] {0}, nodes_splits = float[1] {inf}":                                            {yes, no, yes},
		"nodes_modes = uint8[1] {0}, nodes_splits = float[1] {inf}, nodes_missing_value_tracks_true = [1]":     {yes, yes, yes},
		"nodes_modes = uint8[1] {3}, nodes_splits = float[1] {inf}":                                            {no, no, no},
		"nodes_modes = uint8[1] {1}, nodes_splits = float[1] {nan}, nodes_missing_value_tracks_true = [1]":     {no, yes, no},
		"nodes_modes = uint8[1] {6}, nodes_splits = float[1] {0}, membership_values = float[4] {5, 0, 2, nan}": {no, no, yes},
	} {
		check(oneBranch+attributes, x, "float[3,2] {"+strings.Join(want, ", ")+"}")
	}
	const atZero = oneBranch + "nodes_modes = uint8[1] {0}, nodes_splits = float[1] {0}"
	check(atZero+", post_transform = 1", "float[1,1] {0}", "float[1,2] {0.7310586, 0.2689414}")
	check(atZero+", post_transform = 2", "float[1,1] {0}", "float[1,2] {0.7310586, 0.5}")
	check(strings.Replace(atZero, "nodes_trueleafs = [1]", "nodes_trueleafs = [0]", 1), x, "error: cycle")
	check(strings.Replace(atZero, "tree_roots = [0]", "tree_roots = [1]", 1), x, "error: refers to node 1")
}

func TestSVMRegressorTransformsItsScore(t *testing.T) {
	optest.Check(t, model("float[N,1]", "y", "SVMRegressor", `coefficients = [0.25], rho = [0.25], post_transform = "PROBIT"`), "float[1,1] {1}", "float[1,1] {0}")
}
