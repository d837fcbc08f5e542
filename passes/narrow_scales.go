package passes

import (
	"slices"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/mapfile"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// narrowScales stores the float32 scales of block-quantised weights as bfloat16, where that changes
// none of them. It is so for a model that was trained in bfloat16, whose scales are some of its
// weights over a power of two. With 4 bits in blocks of 32, a token then reads a tenth less.
func narrowScales(_ *Optimizer, g *graph.Graph) *graph.Graph {
	type memory struct {
		start  *byte
		length int
	}
	roots, halves := constantRoots{}, map[memory][]uint16{}
	memoryOf := func(v *graph.Value) (memory, *value.Value) {
		if root := roots.of(v); root != nil && v.Elem == dtype.Float32 {
			constant := root.Def.Op.(graph.Const).Value
			return memory{unsafe.SliceData(constant.Data), len(constant.Data)}, constant
		}
		return memory{}, nil
	}
	for _, n := range g.Nodes {
		if _, ok := n.Op.(graph.BlockMatMul); ok {
			if key, scales := memoryOf(n.In[2]); scales != nil && halves[key] == nil {
				halves[key] = upperHalves(value.Elems[uint32](scales))
				mapfile.Evict(scales.Data)
			}
		}
	}
	if len(halves) == 0 {
		return g
	}
	return graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
		var narrowed func(v *graph.Value) *graph.Value
		narrowed = func(v *graph.Value) *graph.Value {
			key, constant := memoryOf(v)
			if halves[key] == nil {
				return r.New(v)
			} else if graph.Is[graph.View](v) {
				return r.Op(v.Def.Op, narrowed(v.Def.In[0]))
			}
			narrow := value.Of(halves[key], constant.Shape...)
			narrow.Elem = dtype.BFloat16
			return r.Const(narrow)
		}
		switch n.Op.(type) {
		case graph.BlockMatMul:
			return r.Node(n.Op, graph.With(r.All(n.In), 2, narrowed(n.In[2]))...)
		case graph.Gather: // from a tied embedding table
			return one(r.Cast(r.Op(n.Op, graph.With(r.All(n.In), 0, narrowed(n.In[0]))...), n.Out[0].Elem))
		}
		return nil
	})
}

// upperHalves returns those of some words, or nil unless all their lower halves are 0.
func upperHalves(words []uint32) []uint16 {
	if slices.ContainsFunc(words, func(word uint32) bool { return uint16(word) != 0 }) {
		return nil
	}
	halves := make([]uint16, len(words))
	for i, word := range words {
		halves[i] = uint16(word >> 16)
	}
	return halves
}
