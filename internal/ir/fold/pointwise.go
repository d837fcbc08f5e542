package fold

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// binaryRules has the leaves that the algebra of dims can follow, by name. One that it cannot
// follow for the operands at hand gives dim.Overflow.
var binaryRules = map[string]func(a, b dim.Expr) dim.Expr{
	"add": dim.Expr.Add,
	"sub": dim.Expr.Sub,
	"mul": dim.Expr.Mul,
	"min": dim.Min,
	"max": dim.Max,
	"div": quotient,
	"rem": func(a, b dim.Expr) dim.Expr { return a.Sub(quotient(a, b).Mul(b)).Mul(differs(b, dim.Expr{})) },
	"eq":  func(a, b dim.Expr) dim.Expr { return not(differs(a, b)) },
	"ne":  differs,
	"lt":  func(a, b dim.Expr) dim.Expr { return exceeds(b, a) },
	"le":  func(a, b dim.Expr) dim.Expr { return not(exceeds(a, b)) },
}

// boolRules has the leaves that are bitwise on integers, and so are followed only on bools.
var boolRules = map[point.Leaf]func(a, b dim.Expr) dim.Expr{
	point.And: dim.Min,
	point.Or:  dim.Max,
	point.Xor: differs,
}

func not(e dim.Expr) dim.Expr { return dim.One.Sub(e) }

func exceeds(a, b dim.Expr) dim.Expr {
	if b.Plus(1).AtMost(a) {
		return dim.One
	}
	return graph.Exceeds(a, b)
}

// differs takes a maximum, since the bounds of a sum would not show that it fits a bool.
func differs(a, b dim.Expr) dim.Expr { return dim.Max(exceeds(a, b), exceeds(b, a)) }

// quotient rounds towards zero, where the algebra rounds down. Common factors cancel, as ONNX
// leaves 0/0 undefined and exporters divide a count of elements by some of its dims.
func quotient(a, b dim.Expr) dim.Expr {
	switch q, exact := a.DivExactly(b); {
	case exact:
		return q
	case !b.NonNegative():
		return dim.Overflow
	}
	return dim.Max(a, dim.Expr{}).Div(b).Sub(dim.Max(a.Neg(), dim.Expr{}).Div(b))
}

func pointwise(op graph.Pointwise, e *point.Expr, in [][]dim.Expr) []dim.Expr {
	out := make([]dim.Expr, len(in[0]))
	for i := range out {
		args := make([]dim.Expr, len(in))
		for j := range in {
			args[j] = in[j][i]
		}
		// The floored remainder is the algebra's own, which its template would hide.
		if op.Op == graph.Row("mod") && dim.One.AtMost(args[1]) {
			out[i] = args[0].Mod(args[1])
		} else {
			out[i] = follow(e, args, map[*point.Expr]dim.Expr{})
		}
	}
	return out
}

// follow evaluates a template on expressions.
func follow(e *point.Expr, args []dim.Expr, known map[*point.Expr]dim.Expr) dim.Expr {
	if result, ok := known[e]; ok {
		return result
	}
	if !e.Type.IsInt() && e.Type != dtype.Bool {
		return dim.Overflow
	}
	var x [3]dim.Expr
	for i, operand := range e.Args {
		if x[i] = follow(operand, args, known); !fits(x[i], operand.Type) {
			return dim.Overflow
		}
	}
	known[e] = leaf(e, args, x[0], x[1], x[2])
	return known[e]
}

func leaf(e *point.Expr, args []dim.Expr, a, b, c dim.Expr) dim.Expr {
	isBool := e.Type == dtype.Bool
	switch rule := binaryRules[e.Leaf.String()]; {
	case rule != nil:
		return rule(a, b)
	case e.Leaf == point.Arg:
		return args[e.Bits]
	case e.Leaf == point.Const:
		return dim.Const(e.Type.Int(e.Bits))
	case e.Leaf == point.Neg:
		return a.Neg()
	case e.Leaf == point.Abs:
		return dim.Max(a, a.Neg())
	case e.Leaf == point.Select && a == dim.One:
		return b
	case e.Leaf == point.Select && a == dim.Expr{}:
		return c
	case e.Leaf == point.Select:
		return c.Add(a.Mul(b.Sub(c)))
	case e.Leaf == point.Cast && isBool:
		return differs(a, dim.Expr{})
	case e.Leaf == point.Cast:
		return a
	case e.Leaf == point.Not && isBool:
		return not(a)
	case boolRules[e.Leaf] != nil && isBool:
		return boolRules[e.Leaf](a, b)
	}
	return dim.Overflow
}
