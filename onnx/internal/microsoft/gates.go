package microsoft

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"GatedAdd":     {1: gatedAdd},
		"ScaledSiLU":   {1: scaledSiLU},
		"GatedRMSNorm": {1: importer.Widened(gatedRMSNorm)},
		"EngramGate":   {1: importer.Widened(engramGate)},
	})
}

func silu(n *Node, x *Value) *Value { return n.Emit("Swish", nil, x) }

// rounded is x rounded to the type of the node's first input, where an op's definition says so.
func rounded(n *Node, x *Value) *Value { return n.Round(n.Widen(x), n.In(0).Elem) }

func gatedAdd(n *Node) {
	x, gate := n.In(0), n.In(2)
	if w := n.Opt(3); w != nil {
		gate = rounded(n, n.Apply("sigmoid", rounded(n, n.MatMul(gate, w))))
	}
	gate = n.Conform(gate, "the gate", graph.With(x.Shape, importer.Axis(-1, x.Rank()), dim.One)...)
	n.Return(n.Add(x, rounded(n, n.Mul(n.Conform(n.In(1), "Y", x.Shape...), gate))))
}

func scaledSiLU(n *Node) {
	x := n.Widen(n.In(0))
	scale := n.Of(x.Elem, n.Float("alpha", 1))
	if given := n.Opt(1); given != nil {
		scale = n.Cast(n.Reshape(given), x.Elem)
	}
	z := rounded(n, n.Mul(x, scale))
	n.Return(n.Mul(z, rounded(n, n.Apply("sigmoid", z))))
}

// groupsOf cuts the last axis of x into so many groups.
func groupsOf(n *Node, x *Value, groups dim.Expr) *Value {
	last := importer.Axis(-1, x.Rank())
	n.Require(x.Shape[last].Mod(groups), "{} elements do not divide into {} groups", x.Shape[last], groups)
	return n.Reshape(x, append(graph.With(x.Shape, last, groups), x.Shape[last].Div(groups))...)
}

// rmsNormalized normalises the last axis of x, by the node's epsilon.
func rmsNormalized(n *Node, x, scale *Value) *Value {
	y, _ := rootMeanSquare(n, x, scale, n.Float("epsilon", 1e-5), importer.Axis(-1, x.Rank()))
	return y
}

func gatedRMSNorm(n *Node) {
	x, scale := n.In(0), n.In(1)
	groups := x.Shape[importer.Axis(-1, x.Rank())].Div(dim.Max(scale.Len(), dim.One))
	gate := groupsOf(n, n.Conform(n.In(2), "the gate", x.Shape...), groups)
	if n.Choice("activation", "silu", "swish", "sigmoid") == "sigmoid" {
		gate = n.Apply("sigmoid", gate)
	} else {
		gate = silu(n, gate)
	}
	n.Return(n.Reshape(n.Mul(rmsNormalized(n, groupsOf(n, x, groups), scale), gate), x.Shape...))
}

// engramGate lets a value from a memory of n-grams through, as far as its key agrees with the hidden state.
func engramGate(n *Node) {
	key := n.In(0)
	last := importer.Axis(3, key.Rank())
	products := n.Mul(rmsNormalized(n, key, n.In(3)), rmsNormalized(n, n.Conform(n.In(1), "the query", key.Shape...), n.In(4)))
	dot := n.Div(n.Sum(products, last), n.Sqrt(n.Of(key.Elem, key.Shape[last])))
	gate := n.Apply("sigmoid", n.Mul(n.Apply("sign", dot), n.Sqrt(n.Max(n.Abs(dot), 1e-6))))
	y := n.Mul(gate, n.Broadcast(n.Unsqueeze(n.In(2), 2), key.Shape...))
	if !n.Wants(1) {
		n.Return(y)
		return
	}
	n.Return(y, rmsNormalized(n, y, n.In(5)))
}
