package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// direct turns a kernel's Winograd convolution back into a plain one, whose weights are one more
// input. Winograd's schedule is a few long tasks that live in a cache, which would leave most of a
// GPU idle, and an artifact's graph is the same for every target.
func (b *block) direct(body *graph.Graph, in []place) (*graph.Graph, []place) {
	at := slices.IndexFunc(body.Nodes, func(n *graph.Node) bool { return graph.Is[graph.Winograd](n.Out[0]) })
	if !b.machine.Direct || at < 0 {
		return body, in
	}
	n := body.Nodes[at]
	op := n.Op.(graph.Winograd)
	packed := b.piecesOf(body, in).packed(n.In[1])
	if packed == nil {
		return body, in
	}
	shape, _ := n.In[1].Static()
	weights := b.buffer(plan.Constant, graph.Tensor(dtype.Float32, dim.Consts(3, 3, shape[2], shape[3])...))
	weights.Constant = taps(op, unpack(packed, n.In[1].Type), shape[2], shape[3])

	conv := graph.Conv{Strides: []int{1, 1}, Dilations: []int{1, 1}, Before: op.Before, After: op.After, Groups: 1}
	plain := graph.Rewrite(body, func(r *graph.Rewriter, m *graph.Node) []*graph.Value {
		if m != n {
			return nil
		}
		return r.Node(conv, r.New(n.In[0]), r.Input(weights.Type))
	})
	return needed(plain.Outputs, b.piecesOf(plain, append(slices.Clip(in), whole(weights))).stored)
}

// taps recovers the 3 by 3 weights from the transformed ones.
func taps(op graph.Winograd, transformed *value.Value, channels, filters int) *value.Value {
	inverse, side, plane := op.Transforms().Taps, op.Tile+2, channels*filters
	plain := value.New(dtype.Float32, 3, 3, channels, filters)
	for tap := range 3 * 3 {
		to := value.Elems[float32](plain)[tap*plane:][:plane]
		for point := range side * side {
			if factor := float32(inverse[tap/3][point/side] * inverse[tap%3][point%side]); factor != 0 {
				for i, w := range value.Elems[float32](transformed)[point*plane:][:plane] {
					to[i] += factor * w
				}
			}
		}
	}
	return plain
}
