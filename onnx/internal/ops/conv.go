package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"Conv": {1: importer.Widened(conv)}}) }

func conv(n *Node) {
	x, w := n.In(0), n.In(1)
	n.Return(convolve(n, x, w, n.Opt(2), convSliding(n, x, w), n.Int("group", 1)))
}

func convSliding(n *Node, x, w *Value) sliding {
	if w.Rank() != 2+len(spatialAxes(x)) {
		graph.Failf("it cannot convolve %v with %v", x.Type, w.Type)
	}
	checkedKernel(n, w)
	return slidingOver(n, x.Shape[2:], w.Shape[2:])
}

// checkedKernel holds a kernel to the attribute "kernel_shape", if the node has it.
func checkedKernel(n *Node, w *Value) *Value {
	if taps := n.Ints("kernel_shape"); len(taps) > 0 {
		return n.Conform(w, "the kernel", slices.Concat(w.Shape[:2], dim.Consts(taps...))...)
	}
	return w
}

// convolve takes x, w and a bias (or nil) as ONNX lays them out, and works channels-last between
// transposes that cancel from one convolution to the next.
func convolve(n *Node, x, w, bias *Value, s sliding, groups int) *Value {
	x, w = channelsLast(n, x, w)
	return n.MoveAxis(convolveLast(n, x, w, bias, s, groups), -1, 1)
}

func channelsLast(n *Node, x, w *Value) (*Value, *Value) {
	return n.MoveAxis(x, 1, -1), n.Transpose(w, append(spatialAxes(w), 1, 0)...)
}

func convolveLast(n *Node, x, w, bias *Value, s sliding, groups int) *Value {
	var y *Value
	if groups > 1 && w.Shape[w.Rank()-2] == dim.One {
		y = depthwise(n, x, w, s, dim.Const(groups))
	} else {
		y = n.Op(graph.Conv{Strides: s.Strides, Dilations: s.Dilations, Before: s.Before, After: s.After, Groups: groups}, x, w)
	}
	if bias != nil {
		y = n.Add(y, n.Conform(bias, "the bias", y.Shape[y.Rank()-1]))
	}
	return y
}

// depthwise sums over taps alone, so it is a pooling with weights and no matrix product.
func depthwise(n *Node, x, w *Value, s sliding, groups dim.Expr) *Value {
	channel := x.Rank() - 1
	filters := w.Shape[channel]
	x = n.Conform(x, "the input, with its channels last,", graph.With(x.Shape, channel, groups)...)
	windows, _ := s.Windows(n, x, n.Of(x.Elem, 0), 1)
	windows, w = n.MoveAxis(windows, channel, -1), n.Squeeze(w, channel-1)
	taps := importer.Span(channel, windows.Rank()-1)
	shape := append(slices.Clone(windows.Shape[:channel]), filters)
	if filters == groups {
		return n.Reshape(n.Sum(n.Mul(windows, w), taps...), shape...)
	}
	// Several filters read each channel. The channels stay innermost, to fill the vector lanes.
	w = n.MoveAxis(n.Reshape(w, append(slices.Clone(s.Taps), groups, filters.Div(groups))...), -1, -2)
	w = n.Op(graph.Store{Order: graph.Axes(w.Rank())}, w)
	return n.Reshape(n.MoveAxis(n.Sum(n.Mul(n.Unsqueeze(windows, -2), w), taps...), -1, -2), shape...)
}
