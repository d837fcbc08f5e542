package microsoft

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

func init() { register(importer.Ops{"SparseAttention": {1: sparseAttention}}) }

// sparseAttention is Phi-3-small's: causal attention in which each head sees only some square blocks
// of scores. It computes them all, and hides the others.
func sparseAttention(n *Node) {
	q, k, v := groupedHeads(n)
	batch, steps, total := q.Shape[0], q.Shape[2], n.Size(n.OneSize(n.In(7)))
	lengths := ops.PerBatch(n, n.In(8), "key_total_sequence_lengths", batch)
	first := n.Max(n.Sub(lengths, steps), 0) // a prompt may be padded
	queries := n.Add(n.Index(q.Shape, 2), first)
	if n.Flag("do_rotary", false) {
		cos, sin := ops.RowsAt(n, n.In(9), n.Squeeze(queries, 1, 3)), ops.RowsAt(n, n.In(10), n.Squeeze(queries, 1, 3))
		rotate := func(x *Value) *Value {
			return ops.Rotate(n, x, cos, sin, x.Shape[1], cos.Shape[2].Times(2), n.Flag("rotary_interleaved", false))
		}
		q, k = rotate(q), rotate(k)
	}
	k, v = n.Emit("TensorScatter", nil, n.In(3), k, n.Reshape(first, batch)), n.Emit("TensorScatter", nil, n.In(4), v, n.Reshape(first, batch))
	layouts, side := blockMasks(n, n.In(5), n.In(6)), ops.Heads(n, "sparse_block_size")
	y := ops.Attend(n, q, n.Slice(k, 2, dim.Expr{}, total), n.Slice(v, 2, dim.Expr{}, total), n.Float("scale", 0), func(s *Value) *Value {
		key := n.Index(s.Shape, 3)
		at := n.BroadcastAll(n.Apply("rem", n.Index(s.Shape, 1), layouts.Shape[0]), n.Div(queries, side), n.Div(key, side))
		isInBlock := n.Op(graph.Gather{From: []int{graph.Indexed, graph.Indexed, graph.Indexed}}, layouts, at[0], at[1], at[2])
		return ops.SoftmaxOfVisible(n, ops.Hidden(n, s, n.And(isInBlock, n.And(n.LessEqual(key, queries), n.Less(key, lengths)))), nil)
	})
	n.Return(ops.MergeHeads(n, y), k, v)
}

// blockMasks expands masks in compressed sparse rows to [layouts, blocks+1, blocks]. The padding of
// columns falls in the last row.
func blockMasks(n *Node, rowStarts, columns *Value) *Value {
	if rowStarts.Rank() != 2 || columns.Rank() != 2 {
		graph.Failf("its block indices are %v and %v, but must be matrices", rowStarts.Dense(), columns.Dense())
	}
	entries := n.Broadcast(n.Index(columns.Shape, 1), columns.Shape...)
	rows := n.Sub(n.Search(graph.UpperBound, n.Unsqueeze(n.Cast(rowStarts, dtype.Int64), 1), entries), 1)
	none := n.Full(dtype.Bool, false, columns.Shape[0], rowStarts.Shape[1], n.Size(rowStarts.Shape[1].Plus(-1)))
	return n.Op(graph.Scatter{From: []int{0, graph.Indexed, graph.Indexed}}, none, n.Full(dtype.Bool, true, columns.Shape...), rows, n.Cast(columns, dtype.Int64))
}
