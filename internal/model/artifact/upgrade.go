package artifact

import (
	"slices"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/weights"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// upgrade gives the neutral graph for one of format 1, which stored it after a CPU's passes: fused,
// with weights in panels, and with convolutions by Winograd's method. The panels go into cache.
func upgrade(g *graph.Graph, cache *weights.Cache) (_ *graph.Graph, err error) {
	defer graph.Catch(&err)
	u := upgrader{cache, map[*byte]*value.Value{}}
	return u.graph(g), nil
}

type upgrader struct {
	cache    *weights.Cache
	unpacked map[*byte]*value.Value
}

func (u upgrader) graph(g *graph.Graph) *graph.Graph {
	unfused := graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
		if fused, ok := n.Op.(graph.Fused); ok {
			return r.Inline(fused.Body, r.All(n.In))
		} else if graph.Subgraphs(n.Op) != nil {
			return r.Node(graph.MapSubgraphs(n.Op, u.graph), r.All(n.In)...)
		}
		return nil
	})
	return graph.Rewrite(unfused, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
		switch op := n.Op.(type) {
		case graph.Unpack:
			if panels, ok := graph.DefinedBy[graph.Const](n.In[0]); ok && panels.Value.Len() > 0 {
				return r.Node(graph.Const{Value: u.unpack(panels.Value, n.Out[0].Type)})
			}
		case graph.Winograd:
			if transformed, ok := graph.DefinedBy[graph.Const](r.New(n.In[1])); ok {
				u.cache.Contents(transformed.Value)
				return r.Node(op.Conv(), r.New(n.In[0]), r.Const(taps(op, transformed.Value)))
			}
		}
		return nil
	})
}

// unpack returns an absent constant of type t, which panels holds.
func (u upgrader) unpack(panels *value.Value, t graph.Type) *value.Value {
	l, address := weights.LayoutOf(weights.Panels, kernel.Panel, t, graph.Stored(t.Dense())), unsafe.SliceData(panels.Data)
	if v := u.unpacked[address]; v == nil {
		bytes, _ := t.Bytes().Const()
		u.cache.AddAbsent(&weights.Packed{Source: panels.Data[:bytes], Layout: l, Data: panels.Data})
		u.unpacked[address] = &value.Value{Elem: t.Elem, Shape: l.Shape, Data: panels.Data[:0]}
	} else if v.Elem != t.Elem || !slices.Equal(v.Shape, l.Shape) {
		graph.Failf("one weight is unpacked both as %v and as %v", graph.Tensor(v.Elem, dim.Consts(v.Shape...)...), t)
	}
	return u.unpacked[address]
}

// taps recovers a convolution's 3 by 3 weights from the transformed ones, up to rounding errors.
func taps(op graph.Winograd, transformed *value.Value) *value.Value {
	channels, filters := transformed.Shape[2], transformed.Shape[3]
	inverse, side, plane := op.Transforms().Taps, op.Tile+2, channels*filters
	plain := value.New(dtype.Float32, 3, 3, channels, filters)
	for tap := range 3 * 3 {
		to := value.Elems[float32](plain)[tap*plane:][:plane]
		for point := range side * side {
			if factor := float32(inverse[tap/3][point/side] * inverse[tap%3][point%side]); factor != 0 {
				for i, w := range value.Elems[float32](transformed)[point*plane:][:plane] {
					to[i] += float32(factor * w) // the cast keeps the bytes the same on every CPU
				}
			}
		}
	}
	return plain
}
