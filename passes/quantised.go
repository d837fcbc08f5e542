package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	folding "github.com/smelt/smelt/internal/ir/fold"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// A quantised value is (codes - zero) * scale, where zero is an int32, and it and scale may be nil.
type quantised struct{ codes, zero, scale *graph.Value }

// longestDequantisation is more nodes than a dequantised operand has between it and its codes.
const longestDequantisation = 10

// dequantisation returns the nodes that make v from 8-bit codes, last first, or nil.
func dequantisation(v *graph.Value) (chain []*graph.Node) {
	for ; v.Elem != dtype.Uint8 && v.Elem != dtype.Int8; v = v.Def.In[0] {
		if v.Def == nil || v.Elem != dtype.Int32 && v.Elem != dtype.Float32 || len(chain) == longestDequantisation {
			return nil
		}
		switch op := v.Def.Op.(type) {
		case graph.Transpose, graph.Reshape:
		case graph.Pointwise:
			switch from := v.Def.In[0].Elem; {
			case op.Op == graph.Row("cast") && from != dtype.Float32:
			case op.Op == graph.Row("sub") && from == dtype.Int32:
			case op.Op == graph.Row("mul") && from == dtype.Float32:
			default:
				return nil
			}
		default:
			return nil
		}
		chain = append(chain, v.Def)
	}
	return chain
}

// quantised takes v apart, with each part in v's shape.
func (b *viewer) quantised(v *graph.Value) (q quantised, ok bool) {
	chain := dequantisation(v)
	if chain == nil {
		return q, false
	}
	q.codes = chain[len(chain)-1].In[0]
	for _, n := range slices.Backward(chain) {
		switch op, isPointwise := n.Op.(graph.Pointwise); {
		case !isPointwise:
			for _, part := range []**graph.Value{&q.codes, &q.zero, &q.scale} {
				if *part != nil {
					*part = b.apply(n.Op, *part)
				}
			}
		case op.Op == graph.Row("sub") && q.zero == nil:
			q.zero = n.In[1]
		case op.Op == graph.Row("mul") && q.scale == nil:
			q.scale = n.In[1]
		case op.Op != graph.Row("cast"):
			return q, false
		}
	}
	return q, true
}

// unbroadcast makes the zero and the scale scalars, or if allowed vectors along the last axis. It
// fails if they vary along another.
func (q *quantised) unbroadcast(b *viewer, columns bool) bool {
	for _, part := range []**graph.Value{&q.zero, &q.scale} {
		v := *part
		if v == nil {
			continue
		}
		if _, ok := view[graph.Broadcast](v); ok {
			v = v.Def.In[0]
		}
		switch last := v.Shape[v.Rank()-1]; {
		case v.Len() == dim.One:
			*part = b.reshape(v, nil)
		case v.Len() == last && columns:
			*part = b.reshape(v, []dim.Expr{last})
		default:
			return false
		}
	}
	return true
}

// holdsCode reports whether an int32 scalar is sure to be within the range of a type of codes.
func holdsCode(folder *folding.Folder, zero *graph.Value, codes dtype.Type) bool {
	if v, ok := folder.Constant(zero); ok {
		n := int64(value.Elems[int32](v)[0])
		return codes.Int(codes.FromInt(n)) == n
	}
	for graph.Is[graph.View](zero) {
		zero = zero.Def.In[0]
	}
	op, ok := graph.DefinedBy[graph.Pointwise](zero)
	return ok && op.Op == graph.Row("cast") && zero.Def.In[0].Elem == codes
}
