package microsoft

import (
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

// These ops are standard ones that ONNX Runtime joined. They are taken apart again, since fusion
// joins them anyway.
func init() {
	for name, f := range map[string]func(n *Node) *Value{
		"Gelu":         func(n *Node) *Value { return gelu(n, n.In(0), "none") },
		"BiasGelu":     func(n *Node) *Value { return gelu(n, n.Add(n.In(0), n.In(1)), "none") },
		"FastGelu":     func(n *Node) *Value { return gelu(n, n.Biased(n.In(0), n.Opt(1)), "tanh") },
		"GemmFastGelu": func(n *Node) *Value { return gelu(n, n.Biased(n.MatMul(n.In(0), n.In(1)), n.Opt(2)), "tanh") },
		"QuickGelu": func(n *Node) *Value {
			return n.Emit("Swish", importer.Attrs{"alpha": n.Float("alpha", 1.702)}, n.In(0))
		},
		"BiasSplitGelu": biasSplitGelu,
		"BiasAdd":       func(n *Node) *Value { return n.Add(n.Add(n.In(0), n.In(1)), n.In(2)) },

		"FusedMatMul":           fusedMatMul,
		"TransposeMatMul":       fusedMatMul,
		"FusedMatMulActivation": func(n *Node) *Value { return activated(n, fusedMatMul(n)) },
		"FusedGemm":             func(n *Node) *Value { return activated(n, n.As("Gemm", n.In(0), n.In(1), n.Opt(2))) },
		"FusedConv": func(n *Node) *Value {
			return activated(n, n.Biased(n.As("Conv", n.In(0), n.In(1), n.Opt(2)), n.Opt(3)))
		},
	} {
		register(importer.Ops{name: {1: importer.Widened(func(n *Node) { n.Return(f(n)) })}})
	}
}

func gelu(n *Node, x *Value, approximate string) *Value {
	return n.Emit("Gelu", importer.Attrs{"approximate": approximate}, x)
}

func biasSplitGelu(n *Node) *Value {
	halves := n.EmitAll("Split", 2, importer.Attrs{"axis": -1, "num_outputs": 2}, n.Add(n.In(0), n.In(1)))
	return n.Mul(halves[0], gelu(n, halves[1], "none"))
}

func fusedMatMul(n *Node) *Value {
	operand := func(x *Value, name string) *Value {
		if n.Flag("transBatch"+name, false) {
			x = n.MoveAxis(x, 0, -2)
		}
		if n.Flag("trans"+name, false) && x.Rank() > 1 {
			x = n.MoveAxis(x, -1, -2)
		}
		return x
	}
	return n.Scaled(n.MatMul(operand(n.In(0), "A"), operand(n.In(1), "B")), n.Float("alpha", 1))
}

// activated applies the op that the attribute "activation" names. Its parameters are either listed
// in "activation_params", or attributes of their own.
func activated(n *Node, x *Value) *Value {
	op := n.Choice("activation", "", "Relu", "LeakyRelu", "ThresholdedRelu", "Elu", "Selu", "Clip",
		"Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "Softplus", "Softsign")
	listed, attrs := n.Floats("activation_params"), importer.Attrs{}
	switch {
	case op == "":
		return x
	case op == "Clip" && len(listed) != 2:
		graph.Failf("its activation Clip needs 2 activation_params, but has %d", len(listed))
	case op == "Clip":
		return n.Clip(x, listed[0], listed[1])
	}
	for i, name := range []string{"alpha", "beta", "gamma"} {
		if i < len(listed) {
			attrs[name] = listed[i]
		} else if n.Has("activation_" + name) {
			attrs[name] = n.Float("activation_"+name, 0)
		}
	}
	return n.Emit(op, attrs, x)
}
