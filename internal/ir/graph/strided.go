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
