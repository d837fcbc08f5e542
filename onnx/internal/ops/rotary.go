package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"RotaryEmbedding": {23: importer.Widened(rotaryEmbedding)}}) }

func rotaryEmbedding(n *Node) {
	x, cos, sin := n.In(0), n.In(1), n.In(2)
	if positions := n.Opt(3); positions != nil {
		cos, sin = RowsAt(n, cos, positions), RowsAt(n, sin, positions)
	}
	var heads dim.Expr
	if x.Rank() == 3 {
		heads = Heads(n, "num_heads")
	}
	n.Return(Rotate(n, x, cos, sin, heads, dim.Const(n.Int("rotary_embedding_dim", 0)), n.Flag("interleaved", false)))
}

// RowsAt looks positions up in a table of sines or cosines.
func RowsAt(n *Node, table, positions *Value) *Value {
	if table.Rank() != 2 {
		graph.Failf("its table of angles is %v, but must be a matrix", table.Dense())
	}
	return n.Take(table, 0, positions)
}

// Rotate turns pairs among the first width elements of each head, or among all if that is 0. x is
// [batch, heads, positions, size] or [batch, positions, heads*size], and only the latter needs a
// count of heads. cos and sin are [batch or 1, positions, width/2].
func Rotate(n *Node, x, cos, sin *Value, heads, width dim.Expr, interleaved bool) *Value {
	y, headAxis := n.Widen(x), 1
	if x.Rank() != 4 {
		y, headAxis = cutHeads(n, y, heads), 2
	}
	if (width == dim.Expr{}) {
		width = y.Shape[3]
	}
	two := dim.Const(2)
	n.Require(width.Mod(two), "it cannot rotate {} elements in pairs", width)
	n.Require(graph.Exceeds(width, y.Shape[3]), "it cannot rotate {} elements of heads of size {}", width, y.Shape[3])
	// With an axis for the two of a pair, both take the same expression.
	half, pairAxis := width.Div(two), 3
	if interleaved {
		pairAxis = 4
	}
	pairs := n.Reshape(n.Slice(y, 3, dim.Expr{}, width), slices.Insert(graph.With(y.Shape, 3, half), pairAxis, two)...)
	spread := func(t *Value) *Value {
		t = n.Conform(t, "the table of angles", t.Shape[importer.Axis(0, t.Rank())], y.Shape[3-headAxis], half)
		return n.Broadcast(n.Unsqueeze(n.Cast(t, y.Elem), headAxis, pairAxis), pairs.Shape...)
	}
	signs := n.Along(n.Cast(n.Vector(dim.Const(-1), dim.One), y.Elem), pairAxis, 5)
	turned := n.Add(n.Mul(pairs, spread(cos)), n.Mul(n.Flip(pairs, pairAxis), n.Mul(spread(sin), signs)))
	turned = n.Reshape(n.Cast(turned, x.Elem), graph.With(y.Shape, 3, width)...)
	if width != y.Shape[3] {
		turned = n.Concat(3, turned, n.Cast(n.Slice(y, 3, width, y.Shape[3].Sub(width)), x.Elem))
	}
	return n.Reshape(turned, x.Shape...)
}
