package ops

import (
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

// gateRows maps the activations that a recurrent op may name, in lower case, to rows of the point
// table, with the defaults of the alpha and beta that they take.
var gateRows = map[string]struct {
	row      string
	defaults []float64
}{
	"relu":            {"relu", nil},
	"tanh":            {"tanh", nil},
	"sigmoid":         {"sigmoid", nil},
	"softsign":        {"softsign", nil},
	"softplus":        {"softplus", nil},
	"leakyrelu":       {"leaky_relu", []float64{0.01}},
	"thresholdedrelu": {"thresholded_relu", []float64{1}},
	"elu":             {"elu", []float64{1}},
	"hardsigmoid":     {"hard_sigmoid", []float64{0.2, 0.5}},
	"affine":          {"", []float64{1, 0}},
	"scaledtanh":      {"", []float64{1, 1}},
}

// gateFunctions returns the activations of each direction, given the names of one direction's defaults.
func gateFunctions(n *Node, defaults ...string) [][]func(*Value) *Value {
	names, directions := n.Texts("activations"), len(backward(n))
	if len(names) == 0 {
		names = slices.Repeat(defaults, directions)
	}
	if len(names) < directions*len(defaults) { // there may be more: RNN's default has two for one direction
		graph.Failf("it names %d activations, but needs %d", len(names), directions*len(defaults))
	}
	unused := [][]float64{n.Floats("activation_alpha"), n.Floats("activation_beta")}
	var functions []func(*Value) *Value
	for _, name := range names {
		gate, ok := gateRows[strings.ToLower(name)]
		if !ok {
			graph.Failf("it cannot use %q as an activation", name)
		}
		var parameters []importer.Term
		for i, p := range gate.defaults {
			if len(unused[i]) > 0 {
				p, unused[i] = unused[i][0], unused[i][1:]
			}
			parameters = append(parameters, p)
		}
		functions = append(functions, func(x *Value) *Value {
			switch strings.ToLower(name) {
			case "affine":
				return n.Add(n.Mul(x, parameters[0]), parameters[1])
			case "scaledtanh":
				return n.Mul(n.Apply("tanh", n.Mul(x, parameters[1])), parameters[0])
			}
			return n.Apply(gate.row, append([]importer.Term{x}, parameters...)...)
		})
	}
	return slices.Collect(slices.Chunk(functions, len(defaults)))
}

// clipped bounds the input of a gate's activation.
func clipped(n *Node, x *Value) *Value {
	if !n.Has("clip") {
		return x
	}
	return n.Clip(x, -n.Float("clip", 0), n.Float("clip", 0))
}
