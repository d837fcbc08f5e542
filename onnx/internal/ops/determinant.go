package ops

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"Det": {11: determinant}}) }

func determinant(n *Node) {
	x := n.In(0)
	if x.Rank() < 2 {
		graph.Failf("it needs a matrix, but got %v", x.Type)
	}
	batch, matrix := x.Shape[:x.Rank()-2], x.Shape[x.Rank()-2:]
	stack := n.Reshape(n.Cast(x, dtype.Float64), dim.Product(batch...), matrix[0], matrix[1])
	y := n.Call("Determinants", graph.Tensor(dtype.Float64, stack.Shape[0]), stack)
	n.Return(n.Cast(n.Reshape(y, batch...), x.Elem))
}
