package importer

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Term is an operand of arithmetic: a *graph.Value, or an int, int64, float64, bool or dim.Expr,
// which becomes a scalar of the type of the values beside it. Operands broadcast.
type Term = any

// Of returns x as a value of the given type.
func (n *Node) Of(elem dtype.Type, x Term) *graph.Value {
	if elem != dtype.Bool && !elem.IsNumber() {
		graph.Failf("it cannot compute with elements of type %v", elem)
	}
	switch x := x.(type) {
	case *graph.Value:
		return n.Cast(x, elem)
	case int:
		return n.Scalar(elem, elem.FromInt(int64(x)))
	case int64:
		return n.Scalar(elem, elem.FromInt(x))
	case float64:
		return n.Scalar(elem, elem.FromFloat(x))
	case bool:
		if x {
			return n.Of(elem, 1)
		}
		return n.Of(elem, 0)
	case dim.Expr:
		if c, ok := x.Const(); ok {
			return n.Of(elem, c)
		}
		return n.Cast(n.Op(graph.Dims{Values: []dim.Expr{x}}), elem)
	}
	graph.Failf("a %T is not a number", x)
	return nil
}

// Vector returns the int64 vector of sizes.
func (n *Node) Vector(sizes ...dim.Expr) *graph.Value {
	constants := make([]int64, len(sizes))
	for i, d := range sizes {
		var ok bool
		if constants[i], ok = d.Const(); !ok {
			return n.Op(graph.Dims{Values: sizes, Shape: []int{len(sizes)}})
		}
	}
	return List(n, constants)
}

// List returns a constant vector.
func List[T dtype.Native](n *Node, elements []T) *graph.Value {
	return n.Const(value.Of(elements, len(elements)))
}

// Full returns a tensor of the given shape in which every element is x.
func (n *Node) Full(elem dtype.Type, x Term, shape ...dim.Expr) *graph.Value {
	return n.Broadcast(n.Of(elem, x), shape...)
}

// Widen casts x to the type in which arithmetic on it is done: float16 to float32, say.
func (n *Node) Widen(x *graph.Value) *graph.Value { return n.Cast(x, x.Elem.Compute()) }

// values gives numbers the type of the first value among terms, or int64. It casts no value.
func (n *Node) values(terms []Term) []*graph.Value {
	elem, values := dtype.Int64, make([]*graph.Value, len(terms))
	for i, x := range slices.Backward(terms) {
		if v, ok := x.(*graph.Value); ok {
			elem, values[i] = v.Elem, v
		}
	}
	for i, x := range terms {
		if values[i] == nil {
			values[i] = n.Of(elem, x)
		}
	}
	return values
}

// Apply adds a row of the point table.
func (n *Node) Apply(row string, terms ...Term) *graph.Value {
	return n.inFloat32(terms, func(in []*graph.Value) *graph.Value {
		in = n.BroadcastAll(in...)
		order := graph.LostOrder(in)
		if order == nil {
			return n.Builder.Apply(row, in...)
		}
		in = convert(in, func(v *graph.Value) *graph.Value { return n.Transpose(v, order...) })
		return n.Transpose(n.Builder.Apply(row, in...), graph.Inverse(order)...)
	})
}

// Where is a where the condition holds, and b elsewhere.
func (n *Node) Where(condition *graph.Value, a, b Term) *graph.Value {
	return n.Builder.Apply("where", append([]*graph.Value{condition}, n.values([]Term{a, b})...)...)
}

func (n *Node) Add(a, b Term) *graph.Value       { return n.Apply("add", a, b) }
func (n *Node) Sub(a, b Term) *graph.Value       { return n.Apply("sub", a, b) }
func (n *Node) Mul(a, b Term) *graph.Value       { return n.Apply("mul", a, b) }
func (n *Node) Div(a, b Term) *graph.Value       { return n.Apply("div", a, b) }
func (n *Node) Min(a, b Term) *graph.Value       { return n.Apply("min", a, b) }
func (n *Node) Max(a, b Term) *graph.Value       { return n.Apply("max", a, b) }
func (n *Node) Equal(a, b Term) *graph.Value     { return n.Apply("equal", a, b) }
func (n *Node) Less(a, b Term) *graph.Value      { return n.Apply("less", a, b) }
func (n *Node) LessEqual(a, b Term) *graph.Value { return n.Apply("less_equal", a, b) }
func (n *Node) And(a, b Term) *graph.Value       { return n.Apply("and", a, b) }
func (n *Node) Or(a, b Term) *graph.Value        { return n.Apply("or", a, b) }
func (n *Node) Clip(x, lo, hi Term) *graph.Value { return n.Apply("clip", x, lo, hi) }
func (n *Node) Not(x Term) *graph.Value          { return n.Apply("not", x) }
func (n *Node) Neg(x Term) *graph.Value          { return n.Apply("neg", x) }
func (n *Node) Abs(x Term) *graph.Value          { return n.Apply("abs", x) }
func (n *Node) Floor(x Term) *graph.Value        { return n.Apply("floor", x) }
func (n *Node) Sqrt(x Term) *graph.Value         { return n.Apply("sqrt", x) }
func (n *Node) Exp(x Term) *graph.Value          { return n.Apply("exp", x) }
func (n *Node) Log(x Term) *graph.Value          { return n.Apply("log", x) }
func (n *Node) Square(x Term) *graph.Value       { return n.Mul(x, x) }

// Scaled is x times factor, or x itself if that is 1.
func (n *Node) Scaled(x *graph.Value, factor float64) *graph.Value {
	if factor == 1 {
		return x
	}
	return n.Mul(x, factor)
}

// Over is x divided by a norm of it, or x itself where that is 0.
func (n *Node) Over(x, norm *graph.Value) *graph.Value {
	return n.Div(x, n.Where(n.Equal(norm, 0), 1, norm))
}

// Biased is x plus bias, or x itself if that is nil.
func (n *Node) Biased(x, bias *graph.Value) *graph.Value {
	if bias == nil {
		return x
	}
	return n.Add(x, bias)
}
