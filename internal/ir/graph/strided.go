package graph

import (
	"strconv"

	"github.com/smelt/smelt/internal/ir/dim"
)

// Strided places a tensor's elements in memory.
type Strided struct {
	Offset  dim.Expr
	Strides []dim.Expr
}

// Stored is the placement of a tensor that has memory of its own.
func Stored(t Type) Strided { return Strided{Strides: t.Strides()} }

// At is the offset of the element at index.
func (s Strided) At(index []dim.Expr) dim.Expr {
	offset := s.Offset
	for i, stride := range s.Strides {
		offset = offset.Add(index[i].Mul(stride))
	}
	return offset
}

// Through returns the placement of a view with the given rank, of an operand placed by s. It
// fails for a reshape that merges axes which do not lie one after the other.
func (s Strided) Through(view View, in Type, rank int) (Strided, bool) {
	if reshape, ok := view.(Reshape); ok && !reshape.contiguous(in, s.Strides) {
		return Strided{}, false
	}
	index := Counters(rank)
	out := Strided{s.At(view.Source(in, index)), make([]dim.Expr, rank)}
	for axis, i := range index {
		out.Strides[axis], out.Offset, _ = out.Offset.Linear(i)
	}
	return out, true
}

// IsDense reports whether s places a tensor of t's shape row-major, with no gaps, from offset 0.
func (s Strided) IsDense(t Type) bool {
	for axis, stride := range t.Dense().Strides() {
		if t.Shape[axis] != dim.One && s.Strides[axis] != stride {
			return false
		}
	}
	return s.Offset == dim.Expr{}
}

var counters = func() []dim.Expr {
	index := make([]dim.Expr, MaxRank)
	for i := range index {
		index[i] = dim.Index("axis" + strconv.Itoa(i))
	}
	return index
}()

// Counters returns a distinct index symbol for each of rank axes. The caller must not change them.
func Counters(rank int) []dim.Expr { return counters[:rank:rank] }

// AsMatrices returns s as BLAS takes the matrices on the last two axes of shape: with contiguous rows
// or columns that do not overlap. It fails if they lie otherwise.
func (s Strided) AsMatrices(shape []dim.Expr) (Strided, bool) {
	rows, columns := len(shape)-2, len(shape)-1
	// An axis of size 1 may be given any stride.
	if shape[columns] == dim.One {
		s.Strides = With(s.Strides, columns, dim.One)
	}
	if shape[rows] == dim.One && s.Strides[columns] == dim.One {
		s.Strides = With(s.Strides, rows, shape[columns])
	} else if shape[rows] == dim.One {
		s.Strides = With(s.Strides, rows, dim.One)
	}
	return s, s.Strides[columns] == dim.One && shape[columns].AtMost(s.Strides[rows]) ||
		s.Strides[rows] == dim.One && shape[rows].AtMost(s.Strides[columns])
}
