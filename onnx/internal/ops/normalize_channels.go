package ops

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"InstanceNormalization": {1: importer.Widened(instanceNormalization)},
		"GroupNormalization":    {18: importer.Widened(groupNormalization)},
		"LRN":                   {1: importer.Widened(localResponse)},
	})
}

// perChannel lays a vector along the channels of x.
func perChannel(n *Node, x, v *Value, what string) *Value {
	return n.Along(n.Conform(v, what, x.Shape[1]), 1, x.Rank())
}

func instanceNormalization(n *Node) {
	x := n.In(0)
	y, _, _ := n.Standardize(x, n.Float("epsilon", 1e-5), spatialAxes(x)...)
	n.Return(n.Add(n.Mul(y, perChannel(n, x, n.In(1), "the scale")), perChannel(n, x, n.In(2), "the bias")))
}

// groupNormalization averages each channel first and then the groups, so only small tensors are
// reshaped, and the channels may lie anywhere in memory.
func groupNormalization(n *Node) {
	n.Expect("num_groups")
	x, groups := stashed(n, n.In(0)), dim.Const(n.Int("num_groups", 0))
	scale, bias := n.Cast(n.In(1), x.Elem), n.Cast(n.In(2), x.Elem)
	space, batch, channels := spatialAxes(x), x.Shape[0], x.Shape[1]
	n.Require(graph.Exceeds(dim.One, groups).Add(dim.NonZero(channels.Mod(groups))), "{} channels do not divide into {} groups", channels, groups)
	members := channels.Div(groups)
	mean := func(x *Value) *Value {
		each := n.Mean(x, space...)
		return n.Reshape(n.Broadcast(n.Mean(n.Reshape(each, batch, groups, members), 2), batch, groups, members), each.Shape...)
	}
	if n.Opset < 21 { // one scale and bias for each group
		spread := func(v *Value, what string) *Value {
			return n.Reshape(n.Broadcast(n.Unsqueeze(n.Conform(v, what, groups), 1), groups, members), channels)
		}
		scale, bias = spread(scale, "the scale"), spread(bias, "the bias")
	}
	centred := n.Sub(x, mean(x))
	deviation := n.Sqrt(n.Add(mean(n.Square(centred)), n.Float("epsilon", 1e-5)))
	y := n.Add(n.Mul(centred, n.Div(perChannel(n, x, scale, "the scale"), deviation)), perChannel(n, x, bias, "the bias"))
	n.Return(n.Cast(y, n.In(0).Elem))
}

func localResponse(n *Node) {
	n.Expect("size")
	x, size := n.In(0), n.Int("size", 0)
	spatialAxes(x)
	s := sliding{dim.Consts(size), []int{1}, []int{1}, dim.Consts((size - 1) / 2), dim.Consts(size / 2)}
	windows, taps := s.Windows(n, n.Square(x), n.Of(x.Elem, 0), 1)
	energy := n.Add(n.Mul(n.Squeeze(n.Sum(windows, taps...), taps...), n.Float("alpha", 1e-4)/float64(size)), n.Float("bias", 1))
	if beta := n.Float("beta", 0.75); beta != 0.75 {
		n.Return(n.Div(x, n.Emit("Pow", nil, energy, n.Of(x.Elem, beta))))
		return
	}
	root := n.Sqrt(energy) // the usual power takes two roots, and no logarithm
	n.Return(n.Div(x, n.Mul(root, n.Sqrt(root))))
}
