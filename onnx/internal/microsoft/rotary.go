package microsoft

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

func init() {
	register(importer.Ops{"RotaryEmbedding": {1: rotaryEmbedding}, "MRotaryEmbedding": {1: multimodalRotaryEmbedding}})
}

func rotaryEmbedding(n *Node) {
	x, positions := n.In(0), n.In(1)
	if positions.Rank() < 2 { // that of the first token
		positions = n.Unsqueeze(n.Add(n.Iota(x.Shape[importer.Axis(-2, x.Rank())]), n.Reshape(positions)), 0)
	}
	n.Return(rotated(n, ops.RowsAt(n, n.In(2), positions), ops.RowsAt(n, n.In(3), positions)))
}

// rotated turns the node's first input by angles that are given for each token.
func rotated(n *Node, cos, sin *Value) *Value {
	x := n.In(0)
	width, heads := dim.Const(n.Int("rotary_embedding_dim", 0)), x.Shape[x.Rank()-1].Div(dim.Max(n.In(2).Shape[1].Times(2), dim.One))
	if n.Int("num_heads", 0) != 0 {
		heads = ops.Heads(n, "num_heads")
	}
	return ops.Rotate(n, x, cos, sin, heads, width, n.Flag("interleaved", false))
}

// multimodalRotaryEmbedding is M-RoPE. A token has three positions, in time, height and width, and
// each pair of elements turns by one of them.
func multimodalRotaryEmbedding(n *Node) {
	n.Expect("mrope_section")
	positions, sections, layout := n.In(1), n.IntsOf("mrope_section", 3, 0), n.Int("mrope_layout", 0)
	if positions.Rank() != 3 || slices.Min(sections) < 0 || layout != 0 && layout != 1 {
		graph.Failf("it needs position_ids of [3, batch, sequence], sections that are not negative and a layout of 0 or 1, but got %v, %v and %d",
			positions.Dense(), sections, layout)
	}
	pairs := dim.Const(sections[0]).Plus(sections[1]).Plus(sections[2])
	pair := n.Iota(pairs)
	stream := n.Where(n.Less(pair, sections[0]), 0, n.Where(n.Less(pair, sections[0]+sections[1]), 1, n.Of(dtype.Int64, 2)))
	if layout == 1 { // the three take turns while height and width last
		turn := n.Apply("rem", pair, 3)
		stream = n.Where(n.Less(n.Div(pair, 3), n.Take(n.Vector(dim.Consts(sections...)...), 0, turn)), turn, 0)
	}
	at := n.MoveAxis(n.Take(n.Conform(positions, "position_ids", graph.With(positions.Shape, 0, dim.Const(3))...), 0, stream), 0, 2)
	lookUp := func(table *Value) *Value {
		table = n.Conform(table, "the table of angles", table.Shape[importer.Axis(0, table.Rank())], pairs)
		return n.Scaled(n.Widen(n.Op(graph.Gather{From: []int{graph.Indexed, 2}}, table, at)), n.Float("scale", 1))
	}
	n.Return(rotated(n, lookUp(n.In(2)), lookUp(n.In(3))))
}

// rotatedAsNeoX turns x, [batch, heads, positions, size], by the fixed frequencies of GPT-NeoX.
func rotatedAsNeoX(n *Node, x *Value, first dim.Expr) *Value {
	const base = 10000
	width := x.Shape[3]
	if given := n.Int("rotary_embedding_dim", 0); given != 0 {
		width = dim.Const(given)
	}
	exponents := n.Div(n.Cast(n.Mul(n.Iota(width.Div(dim.Const(2))), -2), dtype.Float32), width)
	positions := n.Cast(n.Add(n.Iota(x.Shape[2]), first), dtype.Float32)
	angles := n.Mul(n.Along(positions, 1, 3), n.Apply("pow", base, exponents))
	return ops.Rotate(n, x, n.Apply("cos", angles), n.Apply("sin", angles), x.Shape[1], width, false)
}
