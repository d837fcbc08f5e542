package ml

import (
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"ArrayFeatureExtractor": {1: extractFeatures},
		"Binarizer":             {1: binarizer},
		"FeatureVectorizer":     {1: joinFeatures},
		"Imputer":               {1: imputer},
		"Normalizer":            {1: normalizer},
		"Scaler":                {1: scaler},
	})
}

func extractFeatures(n *Node) {
	x, indices := n.In(0), n.In(1)
	x = n.Emit("Gather", importer.Attrs{"axis": -1}, x, n.Reshape(indices, indices.Len()))
	if x.Rank() == 1 {
		x = n.Emit("Unsqueeze", nil, x, n.Vector(dim.Const(0)))
	}
	n.Return(x)
}

func binarizer(n *Node) {
	x := n.In(0)
	wide := numbers(n, x, precision(x))
	n.Return(n.Cast(n.Less(n.Float("threshold", 0), wide), x.Elem))
}

// precision is the type in which x meets float parameters.
func precision(x *Value) dtype.Type {
	if x.Elem == dtype.Float64 {
		return x.Elem
	}
	return dtype.Float32
}

// joinFeatures cuts each input to its stated width, or fills it up with zeros.
func joinFeatures(n *Node) {
	n.Expect("inputdimensions")
	n.Given(0)
	var pieces []*Value
	for i, size := range n.IntsOf("inputdimensions", n.NumInputs(), 0) {
		x, width := numbers(n, n.In(i), dtype.Float32), dim.Const(size)
		if size < 0 {
			graph.Failf("it gives input %d the width %d", i, size)
		}
		shape := graph.Lift(x.Shape, 2)
		pieces = append(pieces, n.Resized(n.Reshape(x, shape[0], dim.Product(shape[1:]...)), 1, width))
	}
	n.Return(n.Concat(1, pieces...))
}

// perFeature returns v, which has one entry for all the features of x or one for each.
func perFeature(n *Node, x *Value, v *value.Value) *Value {
	entries := numbers(n, n.Const(v), x.Elem)
	if v.Len() == 1 {
		return n.Reshape(entries)
	}
	features := x.Shape[importer.Axis(-1, x.Rank())]
	n.Require(features.Plus(-v.Len()), "its input has {} features, but its parameters are for {}", features, dim.Const(v.Len()))
	return n.Slice(entries, 0, dim.Expr{}, features)
}

func imputer(n *Node) {
	x := n.In(0)
	var missing *Value
	switch replaced := n.Float("replaced_value_float", 0); {
	case x.Elem.IsInt():
		missing = n.Equal(n.Cast(x, dtype.Int64), n.Int("replaced_value_int64", 0))
	case math.IsNaN(replaced):
		missing = n.Apply("isnan", x)
	default:
		missing = n.Equal(x, replaced)
	}
	n.Return(n.Where(missing, perFeature(n, x, oneOf(n, "imputed_value_floats", "imputed_value_int64s")), x))
}

// normalizer leaves a row as it is if its norm is 0. MAX is of the elements, not of their magnitudes.
func normalizer(n *Node) {
	x := samples(n, n.In(0), dtype.Float32)
	var norm *Value
	switch n.Choice("norm", "MAX", "L1", "L2") {
	case "MAX":
		norm = n.Reduce(graph.Maximum, x, 1)
	case "L1":
		norm = n.Sum(n.Abs(x), 1)
	case "L2":
		norm = n.Sqrt(n.Sum(n.Square(x), 1))
	}
	n.Return(n.Reshape(n.Over(x, norm), n.In(0).Shape...))
}

func scaler(n *Node) {
	x := numbers(n, n.In(0), precision(n.In(0)))
	if len(n.Floats("offset")) > 0 {
		x = n.Sub(x, perFeature(n, x, n.Tensor("offset")))
	}
	if len(n.Floats("scale")) > 0 {
		x = n.Mul(x, perFeature(n, x, n.Tensor("scale")))
	}
	n.Return(n.Cast(x, dtype.Float32))
}
