package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// mostSunk bounds the pointwise ops that one gather moves past: enough for any dequantisation.
const mostSunk = 8

// sinkGather takes rows from a table before it is expanded, not after. A quantised embedding is too
// large to fold, and would else be dequantised whole in every run. It returns nil for any other gather.
func sinkGather(b *viewer, roots constantRoots, op graph.Gather, in []*graph.Value) *graph.Value {
	left, tables := mostSunk, 0
	var isConstant func(v *graph.Value) bool
	isConstant = func(v *graph.Value) bool {
		if root := roots.of(v); root != nil {
			if root.Len() != dim.One {
				tables++
			}
			return true
		}
		left--
		return left >= 0 && graph.Is[graph.Pointwise](v) && !v.Def.HasEffect() && !slices.ContainsFunc(v.Def.In, func(v *graph.Value) bool { return !isConstant(v) })
	}
	// Some gather must remain, to check the indices.
	if !graph.Is[graph.Pointwise](in[0]) || !isConstant(in[0]) || tables == 0 {
		return nil
	}
	var gathered func(v *graph.Value) *graph.Value
	gathered = func(v *graph.Value) *graph.Value {
		switch root := roots.of(v); {
		case root == nil:
			operands := make([]*graph.Value, len(v.Def.In))
			for i, operand := range v.Def.In {
				operands[i] = gathered(operand)
			}
			return b.Op(v.Def.Op, operands...)
		case root.Len() == dim.One:
			return b.broadcast(b.reshape(root, slices.Repeat([]dim.Expr{dim.One}, in[1].Rank())), in[1].Shape)
		}
		return b.Op(op, append(one(v), in[1:]...)...)
	}
	return gathered(in[0])
}

// sliceBeforeGather takes a part of one row straight from its table. Each reader of a part then
// gathers for itself, where the whole row would take a launch in each step of a recurrent net.
func sliceBeforeGather(b *viewer, slice graph.Slice, x *graph.Value) *graph.Value {
	gather, ok := graph.DefinedBy[graph.Gather](x)
	if !ok || len(x.Def.In) != 2 || len(x.Def.Constraints) > 0 {
		return nil
	}
	table, index, axis := x.Def.In[0], x.Def.In[1], slices.Index(gather.From, slice.Axis)
	if _, ok := view[graph.Broadcast](index); !ok || index.Def.In[0].Len() != dim.One || axis < 0 || table.Shape[axis] != x.Shape[slice.Axis] {
		return nil
	}
	index = b.broadcast(index.Def.In[0], graph.With(x.Shape, slice.Axis, slice.Size))
	slice.Axis = axis
	return b.Op(gather, b.Op(slice, table), index)
}
