package graph

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// The methods here add no node where the operand is already what is asked for.

// Const adds a constant.
func (b *Builder) Const(v *value.Value) *Value { return b.Op(Const{v}) }

// Scalar adds a constant of rank 0 with the given bits.
func (b *Builder) Scalar(elem dtype.Type, bits uint64) *Value {
	v := value.New(elem)
	elem.Store(v.Data, 0, bits)
	return b.Const(v)
}

// Reshape gives x another shape.
func (b *Builder) Reshape(x *Value, shape ...dim.Expr) *Value {
	if x.IsRanked() && slices.Equal(x.Shape, shape) {
		return x
	}
	return b.Op(Reshape{shape}, x)
}

// Transpose permutes the axes of x.
func (b *Builder) Transpose(x *Value, perm ...int) *Value {
	if slices.Equal(perm, Axes(x.Rank())) {
		return x
	}
	return b.Op(Transpose{perm}, x)
}

// Broadcast repeats x to shape, with their last axes aligned.
func (b *Builder) Broadcast(x *Value, shape ...dim.Expr) *Value {
	x = b.Reshape(x, Lift(x.Shape, len(shape))...)
	if slices.Equal(x.Shape, shape) {
		return x
	}
	return b.Op(Broadcast{shape}, x)
}

// Lift puts axes of size 1 before shape, up to rank.
func Lift(shape []dim.Expr, rank int) []dim.Expr {
	return slices.Concat(slices.Repeat([]dim.Expr{dim.One}, max(rank-len(shape), 0)), shape)
}

// Joint is the shape to which all of shapes broadcast, if they do.
func Joint(shapes ...[]dim.Expr) []dim.Expr {
	var joint []dim.Expr
	for _, shape := range shapes {
		joint = Lift(joint, len(shape))
		for i, d := range Lift(shape, len(joint)) {
			joint[i] = dim.Broadcast(joint[i], d)
		}
	}
	return joint
}

// Slice takes size elements of x along axis, from start.
func (b *Builder) Slice(x *Value, axis int, start, size dim.Expr) *Value {
	if (start == dim.Expr{}) && size == x.Shape[axis] {
		return x
	}
	return b.Op(Slice{Axis: axis, Start: start, Step: dim.One, Size: size}, x)
}

// Pad surrounds x with the scalar fill.
func (b *Builder) Pad(x, fill *Value, before, after []dim.Expr) *Value {
	if !slices.ContainsFunc(slices.Concat(before, after), func(d dim.Expr) bool { return d != dim.Expr{} }) {
		return x
	}
	return b.Op(Pad{before, after}, x, fill)
}

// Row returns the pointwise op of a row that the table is known to have.
func Row(name string) *point.Op {
	op, ok := point.Lookup(name)
	if !ok {
		Failf("there is no pointwise op %q", name)
	}
	return op
}

// Apply adds the pointwise op called name, with its operands broadcast to one shape.
func (b *Builder) Apply(name string, in ...*Value) *Value {
	return b.Op(Pointwise{Op: Row(name)}, b.BroadcastAll(in...)...)
}

// BroadcastAll broadcasts values to their Joint shape.
func (b *Builder) BroadcastAll(in ...*Value) []*Value {
	var shape []dim.Expr
	for _, v := range in {
		shape = Joint(shape, v.Shape)
	}
	out := make([]*Value, len(in))
	for i, v := range in {
		out[i] = b.Broadcast(v, shape...)
	}
	return out
}

// Cast converts the elements of x.
func (b *Builder) Cast(x *Value, to dtype.Type) *Value {
	if x.Elem == to {
		return x
	}
	return b.Op(Pointwise{Row("cast"), to}, x)
}
