package ops

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"Softmax":    {1: overTrailingAxes((*Node).Softmax), 13: overAxis((*Node).Softmax)},
		"LogSoftmax": {1: overTrailingAxes(logSoftmax), 13: overAxis(logSoftmax)},
		"Hardmax":    {1: overTrailingAxes(hardmax), 13: overAxis(hardmax)},
	})
}

func overAxis(f axial) importer.Build {
	return importer.Widened(func(n *Node) { n.Return(f(n, n.In(0), n.Axis(n.In(0), -1))) })
}

// overTrailingAxes is the form before opset 13, which takes x as a matrix.
func overTrailingAxes(f axial) importer.Build {
	return importer.Widened(func(n *Node) {
		x := n.In(0)
		n.Return(f(n, x, importer.Span(n.Axis(x, min(1, x.Rank()-1)), x.Rank())...))
	})
}

func logSoftmax(n *Node, x *Value, axes ...int) *Value {
	shifted := n.Sub(x, n.Reduce(graph.Maximum, x, axes...))
	return n.Sub(shifted, logOfTotal(n, shifted, axes))
}

// logOfTotal is the log of the sum of the exponentials of values whose greatest is 0. It keeps that
// one's term of 1 apart, in which the others would be lost when one class is nearly certain.
func logOfTotal(n *Node, shifted *Value, axes []int) *Value {
	isTop := n.Equal(shifted, 0)
	others := n.Sum(n.Where(isTop, 0, n.Exp(shifted)), axes...)
	ties := n.Sub(n.Sum(n.Cast(isTop, shifted.Elem), axes...), 1)
	return n.Apply("log1p", n.Add(others, ties))
}

// logarithm is Log. Where it ends a LogSoftmax that is spelled out, it is as exact as that op.
func logarithm(n *Node) {
	x := n.In(0)
	terms, axes := reduced(n.Widen(x), graph.Sum)
	if shifted := operandsOf(terms, "exp"); shifted != nil {
		if sides := operandsOf(shifted[0], "sub"); sides != nil && graph.Is[graph.Broadcast](sides[1]) {
			if of, over := reduced(sides[1].Def.In[0], graph.Maximum); of == sides[0] && slices.Equal(over, axes) {
				n.Return(n.Cast(logOfTotal(n, shifted[0], axes), x.Elem))
				return
			}
		}
	}
	n.Return(n.Log(x))
}

func hardmax(n *Node, x *Value, axes ...int) *Value {
	if len(axes) > 1 {
		return n.Reshape(hardmax(n, flatten(n, x, axes[0]), 1), x.Shape...)
	}
	return n.Cast(n.Equal(n.Index(x.Shape, axes[0]), arg(n, graph.Maximum, x, axes[0], false)), x.Elem)
}
