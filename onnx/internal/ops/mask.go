package ops

import (
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"Trilu":   {14: trilu},
		"EyeLike": {9: eyeLike},
		"OneHot":  {9: oneHot},
	})
}

// diagonals numbers the diagonal of each element in the last two axes of x, upwards from the main one.
func diagonals(n *Node, x *Value) *Value {
	if x.Rank() < 2 {
		graph.Failf("it needs a matrix, but got %v", x.Type)
	}
	matrix := x.Shape[x.Rank()-2:]
	return n.Sub(n.Index(matrix, 1), n.Index(matrix, 0))
}

func trilu(n *Node) {
	x, k := n.In(0), n.Of(dtype.Int64, 0)
	if n.Opt(1) != nil {
		k = n.Reshape(n.In(1))
	}
	keep := n.LessEqual(diagonals(n, x), k)
	if n.Flag("upper", true) {
		keep = n.LessEqual(k, diagonals(n, x))
	}
	n.Return(n.Emit("Where", nil, keep, x, n.Const(value.New(x.Elem))))
}

func eyeLike(n *Node) {
	x := n.In(0)
	eye := n.Cast(n.Equal(diagonals(n, x), n.Int("k", 0)), n.Elem("dtype", x.Elem))
	n.Return(n.Conform(eye, "the input", x.Shape...))
}

func oneHot(n *Node) {
	indices, depth := n.Cast(n.In(0), dtype.Int64), n.Size(n.OneSize(n.Cast(n.In(1), dtype.Int64)))
	axis := importer.Axis(n.Int("axis", -1), indices.Rank()+1)
	indices = n.Unsqueeze(n.FromStart(indices, depth), axis)
	hot := n.Equal(indices, n.Along(n.Iota(depth), axis, indices.Rank()))
	values := n.In(2)
	n.Require(values.Len().Plus(-2), "it needs 2 values, for off and on, but got {}", values.Len())
	pick := func(i int) *Value {
		return n.Emit("Gather", nil, reshaped(n, values, values.Len()), n.Of(dtype.Int64, i))
	}
	n.Return(n.Emit("Where", nil, hot, pick(1), pick(0)))
}
