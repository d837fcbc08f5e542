package graph

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Const is a constant tensor.
type Const struct{ Value *value.Value }

func (op Const) infer(c *checker, in []Type) []Type {
	c.plain(in, 0)
	c.assert(op.Value != nil && op.Value.Kind == value.Tensor, "needs a tensor")
	return []Type{Tensor(op.Value.Elem, dim.Consts(op.Value.Shape...)...)}
}

// Iota is the int64 vector 0, 1, ..., Size-1.
type Iota struct{ Size dim.Expr }

func (op Iota) infer(c *checker, in []Type) []Type {
	c.plain(in, 0)
	c.constrainSizes(op.Size)
	return []Type{Tensor(dtype.Int64, op.Size)}
}

// Pointwise applies a row of the point table to operands of the same dims.
type Pointwise struct {
	Op *point.Op
	To dtype.Type // the result type, for a cast
}

// isRow reports whether op is in the table, rather than a user's.
func (op Pointwise) isRow() bool {
	row, _ := point.Lookup(op.Op.Name())
	return row == op.Op
}

// Expr returns what op computes from one element of each operand. It must have a template.
func (op Pointwise) Expr(in []Type) (*point.Expr, error) { return op.Op.Typed(elems(in), op.To) }

func elems(types []Type) []dtype.Type {
	elems := make([]dtype.Type, len(types))
	for i, t := range types {
		elems[i] = t.Elem
	}
	return elems
}

func (op Pointwise) infer(c *checker, in []Type) []Type {
	c.plain(in, op.Op.Arity())
	c.assert(len(in) > 0, "has no operands")
	elem, err := op.Op.Result(elems(in), op.To)
	if err != nil {
		panic(Failure{err})
	}
	for _, t := range in {
		c.sameDims(in[0], t)
	}
	return []Type{{Elem: elem, Shape: in[0].Shape, Layout: jointLayout(in)}}
}

// Store is its operand, packed in the given order of axes.
type Store struct{ Order []int }

func (op Store) infer(c *checker, in []Type) []Type {
	c.plain(in, 1)
	c.permutation(in[0], op.Order)
	return []Type{in[0].laidOut(op.Order, Packed)}
}

func (c *checker) permutation(t Type, perm []int) {
	c.assert(len(perm) == t.Rank(), "lists the axes %v, but its operand is %v", perm, t)
	c.axes(t, perm...)
}

// Combiner is an associative way to combine elements.
type Combiner string

const (
	Sum     Combiner = "add"
	Product Combiner = "mul"
	Minimum Combiner = "min"
	Maximum Combiner = "max"
)

var combinerLeaves = map[Combiner]point.Leaf{Sum: point.Add, Product: point.Mul, Minimum: point.Min, Maximum: point.Max}

// Leaf is the operation that combines two elements.
func (by Combiner) Leaf() point.Leaf { return combinerLeaves[by] }

// Identity is the result of combining no elements of type t.
func (by Combiner) Identity(t dtype.Type) uint64 {
	switch by {
	case Product:
		return t.FromInt(1)
	case Minimum:
		return t.Highest()
	case Maximum:
		return t.Lowest()
	}
	return 0
}

func (c *checker) combiner(by Combiner, t Type) {
	_, known := combinerLeaves[by]
	c.assert(known, "cannot combine by %q", by)
	c.assert(t.Elem.IsNumber() && t.Elem == t.Elem.Compute(), "cannot combine elements of type %v", t.Elem)
}

// Reduce combines the elements along Axes, which remain with size 1. It may reassociate.
type Reduce struct {
	By   Combiner
	Axes []int
}

func (op Reduce) infer(c *checker, in []Type) []Type {
	c.plain(in, 1)
	c.combiner(op.By, in[0])
	c.axes(in[0], op.Axes...)
	out := Tensor(in[0].Elem, slices.Clone(in[0].Shape)...)
	for _, axis := range op.Axes {
		out.Shape[axis] = dim.One
	}
	return []Type{out.laidOut(in[0].Order(), Packed)}
}

// Scan combines each element with all those before it along Axis.
type Scan struct {
	By   Combiner
	Axis int
}

func (op Scan) infer(c *checker, in []Type) []Type {
	c.plain(in, 1)
	c.combiner(op.By, in[0])
	c.axes(in[0], op.Axis)
	return []Type{in[0].laidOut(in[0].Order(), Packed)}
}
