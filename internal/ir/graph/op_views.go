package graph

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
)

// View is an op that only renames the elements of its first operand, by an affine map.
type View interface {
	Op
	// Source returns the index in the operand of the result's element at index.
	Source(in Type, index []dim.Expr) []dim.Expr
}

// Transpose has axis Perm[i] of its operand as its axis i.
type Transpose struct{ Perm []int }

func (op Transpose) infer(c *checker, in []Type) []Type {
	c.plain(in, 1)
	c.permutation(in[0], op.Perm)
	out := Tensor(in[0].Elem, Permute(in[0].Shape, op.Perm)...)
	return []Type{out.laidOut(Permute(Inverse(op.Perm), in[0].Order()), in[0].Layout.Packing)}
}

func (op Transpose) Source(_ Type, index []dim.Expr) []dim.Expr {
	return Permute(index, Inverse(op.Perm))
}

// Broadcast repeats its operand along the axes of size 1, to a shape of the same rank.
type Broadcast struct{ Shape []dim.Expr }

func (op Broadcast) infer(c *checker, in []Type) []Type {
	c.plain(in, 1)
	c.assert(in[0].Rank() == len(op.Shape), "cannot take %v to rank %d", in[0], len(op.Shape))
	c.constrainSizes(op.Shape...)
	packing := in[0].Layout.Packing
	for i, to := range op.Shape {
		switch from := in[0].Shape[i]; {
		case from == to:
		case from == dim.One:
			packing = Broadcasted
		default:
			c.constrain(Clashes(from, to), "sizes {} and {} do not broadcast", from, to)
			if packing == Packed {
				packing = Neither
			}
		}
	}
	return []Type{Tensor(in[0].Elem, op.Shape...).laidOut(in[0].Order(), packing)}
}

// Clashes is 0 where a dim of size from broadcasts to one of size to.
func Clashes(from, to dim.Expr) dim.Expr {
	return dim.NonZero(from.Sub(to)).Mul(dim.NonZero(from.Plus(-1)))
}

func (op Broadcast) Source(in Type, index []dim.Expr) []dim.Expr {
	source := slices.Clone(index)
	for i, from := range in.Shape {
		if from != op.Shape[i] || from == dim.One {
			// The step is 0 or 1, chosen at run time if the dim only may be 1.
			source[i] = index[i].Mul(dim.Positive(from.Plus(-1)))
		}
	}
	return source
}

// Slice takes Size elements along Axis: the one at Start, and then every Step-th.
type Slice struct {
	Axis              int
	Start, Step, Size dim.Expr
}

func (op Slice) infer(c *checker, in []Type) []Type {
	c.plain(in, 1)
	c.axes(in[0], op.Axis)
	c.constrainSizes(op.Size)
	extent := in[0].Shape[op.Axis]
	last := op.Start.Add(op.Size.Plus(-1).Mul(op.Step))
	low, high := dim.Min(op.Start, last), dim.Max(op.Start, last)
	if op.Step.NonNegative() {
		low, high = op.Start, last
	}
	outside := Exceeds(dim.Expr{}, low).Add(Exceeds(high.Plus(1), extent))
	c.constrain(outside.Mul(dim.Positive(op.Size)), "the indices {} to {} are out of range for a dim of {}", op.Start, last, extent)

	packing := Neither
	if in[0].Layout.Packing == Broadcasted {
		packing = Broadcasted
	} else if op.Step == dim.One && op.Axis == outermost(in[0]) {
		packing = in[0].Layout.Packing
	}
	return []Type{Tensor(in[0].Elem, With(in[0].Shape, op.Axis, op.Size)...).laidOut(in[0].Order(), packing)}
}

// outermost returns the first axis in t's order whose size may not be 1.
func outermost(t Type) int {
	for _, axis := range t.Order() {
		if t.Shape[axis] != dim.One {
			return axis
		}
	}
	return -1
}

func (op Slice) Source(_ Type, index []dim.Expr) []dim.Expr {
	return With(index, op.Axis, op.Start.Add(index[op.Axis].Mul(op.Step)))
}

// Window slides a window along Axis, which then counts its positions. A new last axis counts the
// Size taps within it. A pooling is a reduction of windows.
type Window struct {
	Axis             int
	Size             dim.Expr
	Stride, Dilation int
}

// positions returns at how many places the window fits in extent.
func (op Window) positions(c *checker, extent dim.Expr) dim.Expr {
	c.assert(op.Stride > 0 && op.Dilation > 0, "needs a positive stride and dilation, but got %d and %d", op.Stride, op.Dilation)
	c.constrain(Exceeds(dim.One, op.Size), "a window has {} taps", op.Size)
	span := op.Size.Plus(-1).Times(op.Dilation).Plus(1)
	n := extent.Sub(span).Div(dim.Const(op.Stride)).Plus(1)
	c.constrain(Exceeds(dim.Expr{}, n), "a window of {} does not fit in a padded dim of {}", span, extent)
	return n
}

func (op Window) infer(c *checker, in []Type) []Type {
	c.plain(in, 1)
	c.axes(in[0], op.Axis)
	shape := append(With(in[0].Shape, op.Axis, op.positions(c, in[0].Shape[op.Axis])), op.Size)
	// Taps go outermost, so that a pooling keeps its operand's innermost axis for the vector lanes.
	order := append([]int{in[0].Rank()}, in[0].Order()...)
	return []Type{Tensor(in[0].Elem, shape...).laidOut(order, Neither)}
}

func (op Window) Source(in Type, index []dim.Expr) []dim.Expr {
	return With(index[:in.Rank()], op.Axis, op.At(index[op.Axis], index[in.Rank()]))
}

// At is the index of one tap of the window at one position.
func (op Window) At(position, tap dim.Expr) dim.Expr {
	return position.Times(op.Stride).Add(tap.Times(op.Dilation))
}

// Pad surrounds its first operand with its second, a scalar. A negative amount crops.
type Pad struct{ Before, After []dim.Expr }

func (op Pad) infer(c *checker, in []Type) []Type {
	c.plain(in, 2)
	c.scalar(in[1], in[0].Elem)
	c.assert(len(op.Before) == in[0].Rank() && len(op.After) == in[0].Rank(), "needs two amounts for each axis of %v", in[0])
	out := Tensor(in[0].Elem, slices.Clone(in[0].Shape)...)
	for i, d := range out.Shape {
		if out.Shape[i] = d.Add(op.Before[i]).Add(op.After[i]); out.Shape[i] != d {
			c.constrainSizes(out.Shape[i])
		}
	}
	return []Type{out.laidOut(in[0].Order(), Packed)}
}

// Concat joins its operands along Axis.
type Concat struct{ Axis int }

func (op Concat) infer(c *checker, in []Type) []Type {
	c.plain(in, -1)
	c.axes(in[0], op.Axis)
	out := Tensor(in[0].Elem, slices.Clone(in[0].Shape)...)
	for _, t := range in[1:] {
		c.sameElem(out, t)
		c.assert(t.Rank() == out.Rank(), "needs operands of one rank, but got %v and %v", in[0], t)
		for i, d := range t.Shape {
			if i == op.Axis {
				out.Shape[i] = out.Shape[i].Add(d)
				continue
			}
			c.constrain(d.Sub(out.Shape[i]), "sizes {} and {} differ on axis {}, which is not the one joined", out.Shape[i], d, dim.Const(i))
			if _, ok := d.Const(); ok {
				out.Shape[i] = d
			}
		}
	}
	return []Type{out.laidOut(Type{Shape: out.Shape, Layout: jointLayout(in)}.Order(), Packed)}
}
