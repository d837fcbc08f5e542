package ops

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"ReverseSequence": {10: importer.Moving(reverseSequence)}}) }

func reverseSequence(n *Node) {
	x := n.In(0)
	axes := importer.Axes([]int{n.Int("batch_axis", 1), n.Int("time_axis", 0)}, x.Rank())
	batch, time := axes[0], axes[1]
	lengths := n.Along(n.Conform(n.In(1), "sequence_lens", x.Shape[batch]), batch, x.Rank())
	requireLengths(n, lengths, x.Shape[time])
	t := n.Index(x.Shape, time)
	source := n.Where(n.Less(t, lengths), n.Sub(n.Sub(lengths, 1), t), t)
	n.Return(n.TakeAlong(x, time, n.Broadcast(source, x.Shape...)))
}

// requireLengths makes a run fail unless the lengths of a batch's sequences fit in so many steps.
func requireLengths(n *Node, lengths *Value, steps dim.Expr) {
	lengths = n.Cast(lengths, dtype.Int64)
	strays := n.Reduce(graph.Maximum, n.Or(n.Less(lengths, 0), n.Less(steps, lengths)), graph.Axes(lengths.Rank())...)
	n.Require(n.OneSize(strays), "a sequence length is not between 0 and {}", steps)
}
