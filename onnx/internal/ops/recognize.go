package ops

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
)

// These look back at how a value was made, for the ops that do better when they know.

// scalar returns the one element of v, if that is a known number.
func scalar(n *Node, v *Value) (float64, bool) {
	if v.Len() != dim.One || !v.Elem.IsNumber() {
		return 0, false
	}
	if _, ok := n.Known(v); !ok {
		return 0, false
	}
	return n.ConstFloats(v)[0], true
}

// asInteger returns an integer that equals the scalar v, or nil. It lets a range of floats up to a
// dim have that very dim.
func asInteger(n *Node, v *Value) *Value {
	if v.Elem.IsInt() {
		return v
	}
	if x, ok := scalar(n, v); ok && x == math.Trunc(x) && math.Abs(x) < dim.MaxSize {
		return n.Of(dtype.Int64, x)
	}
	for graph.Is[graph.Reshape](v) {
		v = v.Def.In[0]
	}
	if from := operandsOf(v, "cast"); from != nil && from[0].Elem.IsInt() {
		return from[0]
	}
	return nil
}

// operandsOf returns the operands of v if it is the result of a row of the point table.
func operandsOf(v *Value, row string) []*Value {
	if v != nil {
		if op, ok := graph.DefinedBy[graph.Pointwise](v); ok && op.Op == graph.Row(row) {
			return v.Def.In
		}
	}
	return nil
}

// reduced returns the operand and axes of v if it is a reduction.
func reduced(v *Value, by graph.Combiner) (x *Value, axes []int) {
	if op, ok := graph.DefinedBy[graph.Reduce](v); ok && op.By == by {
		return v.Def.In[0], op.Axes
	}
	return nil, nil
}

// calledWith returns the operands of the call that gave v, if it was to the named function.
func calledWith(v *Value, function string) ([]*Value, bool) {
	if call, ok := graph.DefinedBy[graph.Call](v); ok && call.Name == function {
		return slices.Clone(v.Def.In), true
	}
	return nil, false
}

func isZero(zero *Value) bool {
	if zero == nil {
		return true
	}
	for graph.Is[graph.View](zero) { // which would take longer to evaluate, and say the same
		zero = zero.Def.In[0]
	}
	c, ok := graph.DefinedBy[graph.Const](zero)
	return ok && !slices.ContainsFunc(c.Value.Data, func(b byte) bool { return b != 0 })
}
