package graph

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// MaxRank is the most axes that a value may have, whatever limit a user sets.
const MaxRank = 64

// Type describes a value.
type Type struct {
	Kind   value.Kind
	Elem   dtype.Type // of a tensor, or of a map's keys
	Shape  []dim.Expr
	Layout Layout

	// AnyRank marks a tensor whose rank is known only at run time. It can be passed on, but no
	// primitive computes with it.
	AnyRank bool

	// Item describes what a container holds. Its dims are constants or AnySize.
	Item *Type
}

// AnySize is the dim of a container's items along which they may differ.
var AnySize = dim.Const(-1)

// Tensor returns the type of a row-major tensor.
func Tensor(elem dtype.Type, shape ...dim.Expr) Type { return Type{Elem: elem, Shape: shape} }

// Container returns the type of a sequence or optional of items like item.
func Container(kind value.Kind, item Type) Type {
	item.Shape, item.Layout = slices.Clone(item.Shape), Layout{}
	for i, d := range item.Shape {
		if _, ok := d.Const(); !ok {
			item.Shape[i] = AnySize
		}
	}
	return Type{Kind: kind, Item: &item}
}

// Rank is the number of axes.
func (t Type) Rank() int { return len(t.Shape) }

// Len is the number of elements.
func (t Type) Len() dim.Expr { return dim.Product(t.Shape...) }

// Bytes is the size of a packed tensor.
func (t Type) Bytes() dim.Expr { return t.Len().Times(t.Elem.Size()) }

// IsPlain reports whether t is a tensor of known rank whose elements are bytes, which is what
// kernels work on. Other values only pass between inputs, calls, control flow and outputs.
func (t Type) IsPlain() bool { return t.IsRanked() && t.Elem != dtype.String }

// IsRanked reports whether t is a tensor of known rank.
func (t Type) IsRanked() bool { return t.Kind == value.Tensor && !t.AnyRank }

// Static returns the shape if all its dims are constants.
func (t Type) Static() ([]int, bool) {
	shape := make([]int, t.Rank())
	for i, d := range t.Shape {
		n, ok := d.Const()
		if !ok {
			return nil, false
		}
		shape[i] = int(n)
	}
	return shape, t.IsRanked()
}

// Dense returns t with the row-major layout.
func (t Type) Dense() Type {
	t.Layout = Layout{}
	return t
}

// Equal reports whether two types are the same, layouts included.
func (t Type) Equal(u Type) bool {
	return t.Kind == u.Kind && t.Elem == u.Elem && t.AnyRank == u.AnyRank &&
		slices.Equal(t.Shape, u.Shape) && t.Layout.Equal(u.Layout) &&
		(t.Item == u.Item || t.Item != nil && u.Item != nil && t.Item.Equal(*u.Item))
}

func (t Type) String() string {
	switch {
	case t.Kind == value.Map:
		return fmt.Sprintf("map<%v, %v>", t.Elem, t.Item)
	case t.Kind != value.Tensor:
		return fmt.Sprintf("%v<%v>", t.Kind, t.Item)
	case t.AnyRank:
		return t.Elem.String() + "[*]"
	}
	return fmt.Sprintf("%v[%s]%v", t.Elem, join(t.Shape), t.Layout)
}

// Declared is all of t that does not depend on symbols.
func (t Type) Declared() value.Type {
	d := value.Type{Text: t.String(), Kind: t.Kind, Elem: t.Elem, AnyRank: t.AnyRank}
	for _, size := range t.Shape {
		n, fixed := size.Const()
		if !fixed {
			n = -1
		}
		d.Shape = append(d.Shape, n)
	}
	if t.Item != nil {
		d.Item = new(t.Item.Declared())
	}
	return d
}

// Admits checks v's kind, element type, rank and constant dims.
func (t *Type) Admits(v *value.Value) error { return new(t.Declared()).Admits(v) }
