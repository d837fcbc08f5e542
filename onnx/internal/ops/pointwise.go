package ops

import (
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"Abs": {1: unary("abs")}, "Neg": {1: unary("neg")}, "Sign": {9: unary("sign")},
		"Floor": {1: unary("floor")}, "Ceil": {1: unary("ceil")}, "Round": {11: unary("round")},
		"Sqrt": {1: unary("sqrt")}, "Reciprocal": {1: unary("reciprocal")}, "Erf": {9: erf},
		"Exp": {1: unary("exp")}, "Expm1": {29: unary("expm1")}, "Log": {1: logarithm}, "Log1p": {29: unary("log1p")},
		"Sin": {7: unary("sin")}, "Cos": {7: unary("cos")}, "Tan": {7: unary("tan")},
		"Asin": {7: unary("asin")}, "Acos": {7: unary("acos")}, "Atan": {7: unary("atan")},
		"Sinh": {9: unary("sinh")}, "Cosh": {9: unary("cosh")}, "Tanh": {1: unary("tanh")},
		"Asinh": {9: unary("asinh")}, "Acosh": {9: unary("acosh")}, "Atanh": {9: unary("atanh")},
		"IsNaN": {9: unary("isnan")}, "IsInf": {10: isInf},

		"Add": {1: binary("add")}, "Sub": {1: binary("sub")}, "Mul": {1: binary("mul")}, "Div": {1: binary("div")},
		"Mod": {10: mod}, "Pow": {1: pow},
		"Equal": {1: equal}, "Less": {1: binary("less")}, "Greater": {1: binary("greater")},
		"LessOrEqual": {12: binary("less_equal")}, "GreaterOrEqual": {12: binary("greater_equal")},
		"And": {1: binary("and")}, "Or": {1: binary("or")}, "Xor": {1: binary("xor")}, "Not": {1: unary("not")},
		"BitwiseAnd": {18: binary("and")}, "BitwiseOr": {18: binary("or")}, "BitwiseXor": {18: binary("xor")},
		"BitwiseNot": {18: unary("not")}, "BitShift": {11: bitShift},

		"Sum": {1: variadic("add")}, "Min": {1: variadic("min")}, "Max": {1: variadic("max")},
		"Mean":  {1: importer.Widened(func(n *Node) { n.Return(n.Div(combine(n, "add"), n.NumInputs())) })},
		"Where": {9: importer.Moving(func(n *Node) { n.Return(n.Where(n.In(0), n.In(1), n.In(2))) })},
		"Clip":  {1: clip},
	})
}

func unary(row string) importer.Build { return func(n *Node) { n.Return(n.Apply(row, n.In(0))) } }

func binary(row string) importer.Build {
	return func(n *Node) { n.Return(n.Apply(row, n.In(0), second(n))) }
}

// second is the second operand of a binary op. Before opset 7, an attribute says where it lies.
func second(n *Node) *Value {
	a, b := n.In(0), n.In(1)
	if broadcasts, placed := n.Flag("broadcast", false), n.Has("axis"); n.Opset < 7 && broadcasts && placed && b.Len() != dim.One {
		return n.Along(b, n.Axis(a, 0), a.Rank())
	}
	return b
}

func variadic(row string) importer.Build { return func(n *Node) { n.Return(combine(n, row)) } }

func combine(n *Node, row string) *Value {
	y := n.In(0)
	for _, x := range n.From(1) {
		y = n.Apply(row, n.Shorten(y), x)
	}
	return y
}

// asFloat casts integers to float64, for the ops on floats that ONNX also allows on them.
func asFloat(n *Node, x *Value) *Value {
	if x.Elem.IsInt() {
		return n.Cast(x, dtype.Float64)
	}
	return n.Widen(x)
}

func erf(n *Node) { n.Return(n.Cast(n.Apply("erf", asFloat(n, n.In(0))), n.In(0).Elem)) }

func isInf(n *Node) {
	x := n.Widen(n.In(0))
	switch above, below := n.Flag("detect_positive", true), n.Flag("detect_negative", true); {
	case above && below:
		n.Return(n.Apply("isinf", x))
	case above:
		n.Return(n.Equal(x, math.Inf(1)))
	case below:
		n.Return(n.Equal(x, math.Inf(-1)))
	default:
		n.Return(n.Full(dtype.Bool, false, x.Shape...))
	}
}

func mod(n *Node) {
	if n.Flag("fmod", false) {
		binary("rem")(n)
	} else {
		binary("mod")(n)
	}
}

func bitShift(n *Node) {
	n.Expect("direction")
	binary(map[string]string{"LEFT": "shl", "RIGHT": "shr"}[n.Choice("direction", "LEFT", "RIGHT")])(n)
}

func equal(n *Node) {
	a, b := n.In(0), n.In(1)
	if a.Elem != dtype.String || b.Elem != dtype.String {
		binary("equal")(n)
		return
	}
	a, b = broadcastStrings(n)
	n.Return(n.Call("EqualStrings", graph.Tensor(dtype.Bool, a.Shape...), a, b))
}

func pow(n *Node) {
	base, exponent := n.In(0), second(n)
	x := n.Widen(base)
	if exponent.Elem == dtype.Float64 || x.Elem.IsInt() && exponent.Elem.IsFloat() {
		x = n.Cast(x, dtype.Float64)
	} else if x.Elem.IsInt() && exponent.Elem != x.Elem {
		x = n.Cast(x, dtype.Int64)
	}
	var y *Value
	switch p, _ := scalar(n, exponent); {
	case p == 1:
		y = x
	case p == 2:
		y = n.Square(x)
	case p == 3:
		y = n.Mul(n.Square(x), x)
	case p == 4:
		y = n.Square(n.Square(x))
	case p == -1 && x.Elem.IsFloat():
		y = n.Div(1, x)
	case p == 0.5: // unlike a root, it takes -0 to 0 and -inf to inf
		y = n.Where(n.Equal(x, math.Inf(-1)), math.Inf(1), n.Abs(n.Sqrt(x)))
	default:
		y = n.Apply("pow", x, n.Cast(exponent, x.Elem))
	}
	n.Return(n.Cast(n.Broadcast(y, graph.Joint(y.Shape, exponent.Shape)...), base.Elem))
}

func clip(n *Node) {
	y := n.In(0)
	for i, bound := range []struct{ attribute, row string }{{"min", "max"}, {"max", "min"}} {
		if limit := n.Operand(1+i, bound.attribute); limit != nil {
			y = n.Apply(bound.row, y, n.Cast(n.Reshape(limit), y.Elem))
		}
	}
	n.Return(y)
}
