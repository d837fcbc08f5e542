package graph

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/support/dtype"
)

// Softmax names the parts of weights that are exp(Scores - Shift), times a factor for each row. Shift
// is one number for each row too, and follows from the largest score. That covers a plain softmax
// along the last axis, and those with sinks or with guards for rows that are all masked.
type Softmax struct {
	Scores, Shift, Exponentials *Value
	ZeroesNaN                   bool // a weight that is NaN becomes 0
}

// SoftmaxOf returns the parts of float32 weights, if they have that form.
func SoftmaxOf(weights *Value) (s Softmax, ok bool) {
	v := weights
	if in := Applied(v, "where"); in != nil && slices.Equal(Applied(in[0], "isnan"), in[2:]) {
		if zero, known := SoleNumber(in[1]); known && zero == 0 {
			s.ZeroesNaN, v = true, in[2]
		}
	}
	for Applied(v, "exp") == nil {
		if in := slices.Concat(Applied(v, "mul"), Applied(v, "div")); in != nil && sameAlongRows(in[1]) {
			v = in[0]
		} else {
			return s, false
		}
	}
	in := Applied(v.Def.In[0], "sub")
	if in == nil || v.Elem != dtype.Float32 || !sameAlongRows(in[1]) {
		return s, false
	}
	s.Scores, s.Shift, s.Exponentials = in[0], in[1], v
	const deepestGuard = 4
	return s, s.followsLargest(s.Shift.Def.In[0], deepestGuard)
}

// SoftmaxIn returns the softmax whose largest score and whose sum are the only reductions of a body.
func SoftmaxIn(body *Graph) (s Softmax, largest, sum *Value, ok bool) {
	found := slices.DeleteFunc(slices.Clone(body.Nodes), func(n *Node) bool { return !Is[Reduce](n.Out[0]) })
	if len(found) != 2 || found[1].Op.(Reduce).By != Sum {
		return s, nil, nil, false
	}
	s, ok = SoftmaxOf(found[1].In[0])
	return s, found[0].Out[0], found[1].Out[0], ok && s.Exponentials == found[1].In[0]
}

func (s Softmax) followsLargest(v *Value, depth int) bool {
	if op, ok := DefinedBy[Reduce](v); ok {
		return op.By == Maximum && v.Def.In[0] == s.Scores
	}
	return depth > 0 && Is[Pointwise](v) && slices.ContainsFunc(v.Def.In, func(v *Value) bool { return s.followsLargest(v, depth-1) })
}

// Applied returns the operands of v, if the pointwise op of that name defines it.
func Applied(v *Value, name string) []*Value {
	if op, ok := DefinedBy[Pointwise](v); ok && op.Op == Row(name) {
		return v.Def.In
	}
	return nil
}

// SoleNumber returns the float that is every element of v, if that is a view of one constant.
func SoleNumber(v *Value) (float64, bool) {
	for Is[View](v) {
		v = v.Def.In[0]
	}
	if op, ok := DefinedBy[Const](v); ok && v.Len() == dim.One && v.Elem.IsFloat() && len(op.Value.Data) > 0 {
		return v.Elem.Float(v.Elem.Load(op.Value.Data, 0)), true
	}
	return 0, false
}

// sameAlongRows reports whether v is a broadcast along its last axis.
func sameAlongRows(v *Value) bool {
	for ; Is[Broadcast](v); v = v.Def.In[0] {
		if v.Def.In[0].Shape[v.Rank()-1] == dim.One {
			return true
		}
	}
	return false
}

// isColumnNumber reports whether each element of v is its index along the last axis.
func isColumnNumber(v *Value) bool {
	index := Counters(v.Rank())
	column := index[len(index)-1]
	for ; Is[View](v); v = v.Def.In[0] {
		index = v.Def.Op.(View).Source(v.Def.In[0].Type, index)
	}
	return Is[Iota](v) && index[0] == column
}

// A KeyLimit is a mask that lets each query see only the keys on one side of a position, as those of
// causal attention, of windows and of padding do.
type KeyLimit struct {
	Position *Value // int64, and the same all along a row
	Plus     int    // what is added to it
	IsEnd    bool   // the keys before it are seen; else those from it on
}

// KeyLimitOf returns the limit that a comparison sets on the keys, where it holds.
func KeyLimitOf(visible *Value) (KeyLimit, bool) {
	for _, c := range []struct {
		name         string
		lesser, plus int // which operand is that, and 1 if it may be equal
	}{{"less", 0, 0}, {"less_equal", 0, 1}, {"greater", 1, 0}, {"greater_equal", 1, 1}} {
		if in := Applied(visible, c.name); in != nil && visible.Rank() > 0 {
			switch low, high := in[c.lesser], in[1-c.lesser]; {
			case isColumnNumber(low) && sameAlongRows(high):
				return KeyLimit{high, c.plus, true}, true
			case isColumnNumber(high) && sameAlongRows(low):
				return KeyLimit{low, 1 - c.plus, false}, true
			}
		}
	}
	return KeyLimit{}, false
}

// Hides returns the condition and the scores of v, if it gives those where that holds, and else -inf.
func Hides(v *Value) (visible, scores *Value) {
	if in := Applied(v, "where"); in != nil {
		if fill, _ := SoleNumber(in[2]); math.IsInf(fill, -1) {
			return in[0], in[1]
		}
	}
	return nil, nil
}
