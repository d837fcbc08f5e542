package ops

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{"CausalConvWithState": {27: importer.Widened(causalConvWithState)}})
}

// causalConvWithState is a depthwise convolution that remembers the end of its input.
func causalConvWithState(n *Node) {
	x, w, dilation := n.In(0), n.In(1), n.Int("dilation", 1)
	if x.Rank() != 3 || w.Rank() != 3 || dilation < 1 {
		graph.Failf("it cannot convolve %v with %v at a dilation of %d", x.Dense(), w.Dense(), dilation)
	}
	channels := n.Static(w.Shape[0])
	w = n.Conform(w, "the weight", dim.Const(channels), dim.One, w.Shape[2])
	history := n.Size(w.Shape[2].Plus(-1).Times(dilation))
	joined := n.PadAxis(x, 2, 0, history, dim.Expr{})
	if past := n.Opt(3); past != nil {
		joined = n.Concat(2, n.Conform(past, "past_state", graph.With(x.Shape, 2, history)...), x)
	}
	y := n.Emit("Conv", importer.Attrs{"group": channels, "dilations": []int{dilation}}, joined, w, n.Opt(2))
	if n.Choice("activation", "none", "silu", "swish") != "none" {
		y = n.Emit("Swish", nil, y)
	}
	n.Return(y, n.Slice(joined, 2, x.Shape[2], history))
}
