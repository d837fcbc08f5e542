package ops

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"CumSum":       {11: cumulative(graph.Sum)},
		"CumProd":      {26: cumulative(graph.Product)},
		"LogCumSumExp": {29: logCumSumExp},
	})
}

func cumulative(by graph.Combiner) importer.Build {
	return func(n *Node) {
		x := n.Widen(n.In(0))
		axis := importer.Axis(n.ConstAxes(n.Reshape(n.In(1)))[0], x.Rank())
		directed := func(v *Value) *Value {
			if n.Flag("reverse", false) {
				return n.Flip(v, axis)
			}
			return v
		}
		y := n.Op(graph.Scan{By: by, Axis: axis}, directed(x))
		if n.Flag("exclusive", false) {
			y = n.PadAxis(y, axis, n.Scalar(x.Elem, by.Identity(x.Elem)), dim.One, dim.Expr{})
			y = n.Slice(y, axis, dim.Expr{}, x.Shape[axis])
		}
		n.Return(n.Cast(directed(y), n.In(0).Elem))
	}
}

func logCumSumExp(n *Node) {
	x := n.In(0)
	n.Return(n.Cast(byRows(n, n.Cast(x, dtype.Float64), n.Axis(x, 0), func(rows *Value) *Value {
		return n.Call("LogCumSumExp", rows.Dense(), rows)
	}), x.Elem))
}

// byRows applies f to the matrix whose rows run along an axis of x. It may change their length.
func byRows(n *Node, x *Value, axis int, f func(rows *Value) *Value) *Value {
	x, last := n.MoveAxis(x, axis, -1), x.Rank()-1
	y := f(flatten(n, x, last))
	return n.MoveAxis(n.Reshape(y, graph.With(x.Shape, last, y.Shape[1])...), last, axis)
}
