package graph

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
)

// Layout says how a tensor lies in memory. A computed tensor is stored packed, in its layout's
// order. The zero value is row-major and packed.
type Layout struct {
	Order   []int // the axes from outermost to innermost; nil if row-major
	Packing Packing
}

// Packing is what is proven about a tensor's strides.
type Packing uint8

const (
	Packed      Packing = iota // no gaps and no overlap
	Broadcasted                // some stride is zero
	Neither
)

var packingNames = []string{"packed", "broadcast", "neither"}

// Equal reports whether two layouts are the same.
func (l Layout) Equal(m Layout) bool { return l.Packing == m.Packing && slices.Equal(l.Order, m.Order) }

func (l Layout) String() string {
	var parts []any
	for _, axis := range l.Order {
		parts = append(parts, axis)
	}
	if l.Packing != Packed {
		parts = append(parts, packingNames[l.Packing])
	}
	if parts == nil {
		return ""
	}
	return "{" + join(parts) + "}"
}

// Order lists the axes from outermost to innermost.
func (t Type) Order() []int {
	if t.Layout.Order == nil {
		return Axes(t.Rank())
	}
	return t.Layout.Order
}

// Strides are those of t stored packed in its order, in elements.
func (t Type) Strides() []dim.Expr {
	strides, stride := make([]dim.Expr, t.Rank()), dim.One
	for _, axis := range slices.Backward(t.Order()) {
		strides[axis], stride = stride, stride.Mul(t.Shape[axis])
	}
	return strides
}

// laidOut returns t with a layout. An axis of size 1 can stand anywhere in an order, so it is
// kept at its own place: layouts that mean the same are then equal.
func (t Type) laidOut(order []int, packing Packing) Type {
	long := slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return t.Shape[axis] == dim.One })
	t.Layout = Layout{Packing: packing}
	if !slices.IsSorted(long) {
		t.Layout.Order = Axes(t.Rank())
		for i, d := range t.Shape {
			if d != dim.One {
				t.Layout.Order[i], long = long[0], long[1:]
			}
		}
	}
	return t
}

// binaryLayout is the layout rule of binary ops. It lets a transposed or channels-last tensor
// flow through them with no copy.
func binaryLayout(a, b Layout) Layout {
	switch {
	case a.Packing == Packed && a.Equal(b):
		return a
	case (a.Packing == Packed) != (b.Packing == Packed):
		if a.Packing == Packed {
			return a
		}
		return b
	case (a.Packing == Broadcasted) != (b.Packing == Broadcasted):
		if a.Packing == Broadcasted {
			return Layout{Order: b.Order}
		}
		return Layout{Order: a.Order}
	}
	return Layout{}
}

// jointLayout extends the binary rule to any number of operands. Broadcast operands say nothing
// about order, so the others decide among themselves.
func jointLayout(in []Type) Layout {
	joint := Layout{Packing: Broadcasted}
	for _, t := range in {
		switch {
		case t.Layout.Packing == Broadcasted:
		case joint.Packing == Broadcasted:
			joint = t.Layout
		default:
			joint = binaryLayout(joint, t.Layout)
		}
	}
	return Layout{Order: joint.Order}
}

// LostOrder returns an order that the operands of a pointwise op share but its result would not
// have, or nil. The rule needs a packed operand, and two images of free sizes are not: either may
// have to broadcast. Such an op keeps their order if it is applied between transposes.
func LostOrder(in []*Value) []int {
	if len(in) < 2 || slices.ContainsFunc(in, func(v *Value) bool { return !v.Layout.Equal(Layout{in[0].Layout.Order, Neither}) }) {
		return nil
	}
	return in[0].Layout.Order
}
