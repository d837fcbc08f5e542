package graph

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/support/dtype"
)

// Splice updates a cache in which each sequence of a batch has a length of its own. It takes
// (past, fresh, kept, dropped), of which the last two are int64 [batch, 1, ...]. Along Axis, a sequence
// of the result has the kept rows that follow the first dropped ones of past, then the rows of fresh,
// and then zeros, Size in all. Both counts are clamped to the rows that past has.
type Splice struct {
	Axis int
	Size dim.Expr
}

func (op Splice) infer(c *checker, in []Type) []Type {
	c.plain(in, 4)
	past, fresh := in[0], in[1]
	c.axes(past, 0, op.Axis)
	c.assert(fresh.Rank() == past.Rank(), "cannot put %v after %v", fresh, past)
	c.has("rows", fresh, fresh.Elem == past.Elem, With(past.Shape, op.Axis, fresh.Shape[op.Axis])...)
	for _, counts := range in[2:] {
		c.has("counts", counts, counts.Elem == dtype.Int64, With(slices.Repeat([]dim.Expr{dim.One}, past.Rank()), 0, past.Shape[0])...)
	}
	c.constrainSizes(op.Size)
	return []Type{Tensor(past.Elem, With(past.Shape, op.Axis, op.Size)...)}
}

func (op Splice) define(b *Builder, in []*Value) *Value {
	past, fresh, shape := in[0], in[1], With(in[0].Shape, op.Axis, op.Size)
	number := func(n dim.Expr) *Value { return b.Op(Dims{Values: []dim.Expr{n}}) }
	clip := func(x, most *Value) *Value { return b.Apply("clip", x, b.Scalar(dtype.Int64, 0), most) }
	// take gives zeros past the end.
	take := func(x, rows *Value) *Value {
		none := make([]dim.Expr, x.Rank())
		padded := b.Pad(x, b.Scalar(x.Elem, 0), none, With(none, op.Axis, dim.One))
		return b.Op(Gather{From: With(Axes(x.Rank()), op.Axis, Indexed)}, padded, b.Broadcast(clip(rows, number(x.Shape[op.Axis])), shape...))
	}
	old := number(past.Shape[op.Axis])
	dropped := clip(in[3], old)
	kept := clip(in[2], b.Apply("sub", old, dropped))
	row := b.Reshape(b.Op(Iota{op.Size}), Lift([]dim.Expr{op.Size}, op.Axis+1)...)
	row = b.Reshape(row, slices.Concat(row.Shape, slices.Repeat([]dim.Expr{dim.One}, past.Rank()-row.Rank()))...)
	return b.Apply("where", b.Apply("less", row, kept), take(past, b.Apply("add", row, dropped)), take(fresh, b.Apply("sub", row, kept)))
}
