package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"LayerNormalization": {17: layerNormalization},
		"BatchNormalization": {1: batchNormalization},
	})
}

// stashed returns x in the type in which a norm is computed: its stash_type, if that is the wider.
func stashed(n *Node, x *Value) *Value {
	if n.Elem("stash_type", dtype.Float32) == dtype.Float64 {
		return n.Cast(x, dtype.Float64)
	}
	return n.Widen(x)
}

func layerNormalization(n *Node) {
	x := n.In(0)
	wide := stashed(n, x)
	y, mean, reciprocal := n.Standardize(wide, n.Float("epsilon", 1e-5), importer.Span(n.Axis(x, -1), x.Rank())...)
	y = n.Mul(y, n.Broadcast(n.Cast(n.In(1), y.Elem), x.Shape...))
	if bias := n.Opt(2); bias != nil {
		y = n.Add(y, n.Broadcast(n.Cast(bias, y.Elem), x.Shape...))
	}
	stash := n.Elem("stash_type", dtype.Float32)
	n.Return(n.Cast(y, x.Elem), n.Cast(mean, stash), n.Cast(reciprocal, stash))
}

// batchNormalization does all that it can on the small vectors, which leaves x*scale + shift.
func batchNormalization(n *Node) {
	x := n.Widen(n.In(0))
	channel := min(1, x.Rank()-1)
	parameter := func(i int) *Value { return n.Along(n.Cast(n.In(i), x.Elem), channel, x.Rank()) }
	mean, variance := parameter(3), parameter(4)
	results := make([]*Value, 5)
	axes := slices.Delete(graph.Axes(x.Rank()), channel, channel+1)
	if !n.Flag("spatial", true) { // each place of each channel has statistics of its own
		axes = axes[:channel]
	}
	if n.Flag("training_mode", false) || !n.Flag("is_test", false) && n.Opset < 14 && n.Wants(1) {
		mean = n.Mean(x, axes...)
		variance = n.Mean(n.Square(n.Sub(x, mean)), axes...)
		momentum := n.Float("momentum", 0.9)
		for i, current := range []*Value{mean, variance} {
			running := n.Add(n.Mul(parameter(3+i), momentum), n.Mul(current, 1-momentum))
			results[1+i] = n.Cast(n.Squeeze(running, axes...), n.In(3+i).Elem)
			results[3+i] = n.Cast(n.Squeeze(current, axes...), n.In(3+i).Elem)
		}
	}
	scale := n.Div(parameter(1), n.Sqrt(n.Add(variance, n.Float("epsilon", 1e-5))))
	shift := n.Sub(parameter(2), n.Mul(mean, scale))
	results[0] = n.Cast(n.Add(n.Mul(x, n.Broadcast(scale, x.Shape...)), n.Broadcast(shift, x.Shape...)), n.In(0).Elem)
	n.Return(results...)
}
