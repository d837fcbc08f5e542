package graph

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// IsContraction reports whether op is a sum of products, with the result's last axis taken from
// its second operand's.
func IsContraction(op Op) bool {
	switch op.(type) {
	case MatMul, Conv, Winograd, PackedMatMul:
		return true
	}
	return false
}

// Narrow returns the float16 or bfloat16 that a factor is a view of, once widened; or nil.
func Narrow(v *Value) *Value {
	for Is[View](v) {
		v = v.Def.In[0]
	}
	if in := Applied(v, "cast"); in != nil && v.Elem == dtype.Float32 && (in[0].Elem == dtype.Float16 || in[0].Elem == dtype.BFloat16) {
		return in[0]
	}
	return nil
}

// MatMul multiplies [batch..., M, K] by [batch..., K, N], or by one [K, N] for the whole batch.
type MatMul struct{ Quads Quads }

func (op MatMul) infer(c *checker, in []Type) []Type {
	a, b := c.factors(op.Quads, in)
	rank := a.Rank()
	c.assert(rank >= 2 && (b.Rank() == 2 || b.Rank() == rank && slices.Equal(a.Shape[:rank-2], b.Shape[:rank-2])),
		"cannot multiply %v by %v", a, b)
	depth := b.Shape[b.Rank()-2]
	c.constrain(a.Shape[rank-1].Sub(depth), "cannot multiply a matrix of {} columns by one of {} rows", a.Shape[rank-1], depth)
	return []Type{Tensor(a.Elem, With(a.Shape, rank-1, b.Shape[b.Rank()-1])...)}
}

// Conv convolves [N, space..., C], padded with zeros, with [taps..., C/Groups, M]. The result is
// [N, positions..., M].
type Conv struct {
	Strides, Dilations []int
	Before, After      []dim.Expr
	Groups             int
	Quads              Quads
}

// Window is how the weights w slide along spatial axis i.
func (op Conv) Window(w Type, i int) Window {
	return Window{Axis: 1 + i, Size: w.Shape[i], Stride: op.Strides[i], Dilation: op.Dilations[i]}
}

// HasPlanarForm reports whether op can be computed with neighbouring positions in the vector lanes.
func (op Conv) HasPlanarForm() bool {
	spatial := len(op.Strides)
	return op.Quads == "" && (spatial == 1 || spatial == 2 && op.Dilations[0] == 1) && slices.Max(op.Strides) <= 8 && slices.Max(op.Dilations) <= 8
}

// SuitsPlanes reports whether the weights w have so few channels and filters that an image which
// LiesInPlanes is better convolved as it lies than copied to channels-last first.
func (op Conv) SuitsPlanes(w Type) bool {
	const mostChannels, mostPerRow, mostFilters = 15, 128, 64
	spatial := len(op.Strides)
	shape, static := w.Static()
	return static && op.HasPlanarForm() && !slices.Contains(shape, 0) &&
		shape[spatial] <= mostChannels && shape[spatial-1]*shape[spatial] <= mostPerRow && shape[0] <= mostPerRow && shape[spatial+1] <= mostFilters*op.Groups
}

// IsThin reports whether the right operand of a matmul has so few columns, and such long ones, that
// vectors are better filled along them: as in a classifier's last layer.
func IsThin(w Type) bool {
	const mostColumns, fewestTerms = 2, 64
	return w.Shape[w.Rank()-1].AtMost(dim.Const(mostColumns)) && !w.Shape[w.Rank()-2].AtMost(dim.Const(fewestTerms-1))
}

// LiesInPlanes reports whether an image [N, space..., C] is contiguous along its last spatial axis.
func (t Type) LiesInPlanes() bool {
	long := slices.DeleteFunc(slices.Clone(t.Order()), func(axis int) bool { return t.Shape[axis] == dim.One })
	return len(long) > 0 && long[len(long)-1] == t.Rank()-2
}

func (op Conv) infer(c *checker, in []Type) []Type {
	x, w := c.factors(op.Quads, in)
	n := x.Rank() - 2
	c.assert(n >= 0 && w.Rank() == x.Rank(), "cannot convolve %v with %v", x, w)
	c.assert(len(op.Strides) == n && len(op.Dilations) == n && len(op.Before) == n && len(op.After) == n,
		"needs a stride, a dilation and two pads for each of %d spatial axes", n)
	c.assert(op.Groups > 0, "has %d groups", op.Groups)
	channels, filters := w.Shape[n].Times(op.Groups), w.Shape[n+1]
	c.constrain(x.Shape[n+1].Sub(channels), "the input has {} channels, but the weights take {}", x.Shape[n+1], channels)
	c.constrain(filters.Mod(dim.Const(op.Groups)), "{} filters do not divide into {} groups", filters, dim.Const(op.Groups))
	shape := With(x.Shape, n+1, filters)
	for i := range n {
		shape[1+i] = op.Window(w, i).positions(c, shape[1+i].Add(op.Before[i]).Add(op.After[i]))
	}
	return []Type{Tensor(x.Elem, shape...)}
}

// Unpack reads a packed weight, [panels, axes..., kernel.Panel], as [axes..., Columns].
type Unpack struct{ Columns int }

func (op Unpack) infer(c *checker, in []Type) []Type {
	c.plain(in, 1)
	shape, panel := in[0].Shape, dim.Const(kernel.Panel)
	c.assert(len(shape) >= 2 && op.Columns >= 0 && shape[len(shape)-1] == panel && shape[0] == dim.Const(op.Columns).CeilDiv(panel),
		"cannot read %d columns from %v", op.Columns, in[0])
	return []Type{Tensor(in[0].Elem, With(shape[1:], len(shape)-2, dim.Const(op.Columns))...)}
}

// Locate returns the index in the packed weight of the element at index.
func (Unpack) Locate(index []dim.Expr) []dim.Expr {
	column, panel := index[len(index)-1], dim.Const(kernel.Panel)
	return append([]dim.Expr{column.Div(panel)}, With(index, len(index)-1, column.Mod(panel))...)
}
