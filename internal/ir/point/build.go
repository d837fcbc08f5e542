package point

import (
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
)

// A builder makes expressions in which equal subexpressions are one pointer, and those over
// constants alone are folded. It trusts its caller with the types.
type builder map[identity]*Expr

type identity struct {
	leaf Leaf
	typ  dtype.Type
	args [3]*Expr
	bits uint64
}

func (b builder) intern(e Expr) *Expr {
	id := identity{leaf: e.Leaf, typ: e.Type, bits: e.Bits}
	copy(id.args[:], e.Args)
	if b[id] == nil {
		b[id] = &e
	}
	return b[id]
}

func (b builder) arg(t dtype.Type, i int) *Expr {
	return b.intern(Expr{Leaf: Arg, Type: t, Bits: uint64(i)})
}

func (b builder) constant(t dtype.Type, bits uint64) *Expr {
	return b.intern(Expr{Leaf: Const, Type: t, Bits: bits})
}

// apply applies a leaf whose result type follows from its operands.
func (b builder) apply(leaf Leaf, args ...*Expr) *Expr {
	switch {
	case leaf == Select && args[1] == args[2]:
		return args[1]
	case leaf.compares():
		return b.node(leaf, dtype.Bool, args...)
	}
	return b.node(leaf, args[len(args)-1].Type, args...)
}

// convert applies Cast or Bitcast, unless x has the type already.
func (b builder) convert(leaf Leaf, x *Expr, to dtype.Type) *Expr {
	if x.Type == to {
		return x
	}
	return b.node(leaf, to, x)
}

func (b builder) node(leaf Leaf, t dtype.Type, args ...*Expr) *Expr {
	e := Expr{Leaf: leaf, Type: t, Args: args}
	if slices.ContainsFunc(args, func(arg *Expr) bool { return arg.Leaf != Const }) {
		return b.intern(e)
	}
	folded := make([]byte, t.Size())
	Eval(&e, folded, nil)
	return b.constant(t, t.Load(folded, 0))
}
