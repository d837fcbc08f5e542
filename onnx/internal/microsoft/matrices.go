package microsoft

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"CDist":              {1: importer.Widened(pairwiseDistances)},
		"Inverse":            {1: inverse},
		"DynamicTimeWarping": {1: dynamicTimeWarping},
		"UnfoldTensor":       {1: importer.Moving(unfoldTensor)},
	})
}

// pairwiseDistances sums the squares of differences. Expanding them into a matrix product would cancel
// for near neighbours, which are the ones that matter.
func pairwiseDistances(n *Node) {
	a, b := n.In(0), n.In(1)
	if a.Rank() != 2 || b.Rank() != 2 {
		graph.Failf("it needs two matrices, but got %v and %v", a.Dense(), b.Dense())
	}
	b = n.Conform(b, "B", b.Shape[0], a.Shape[1])
	y := n.Squeeze(n.Sum(n.Square(n.Sub(n.Unsqueeze(a, 1), b)), 2), 2)
	if n.Choice("metric", "sqeuclidean", "euclidean") == "euclidean" {
		y = n.Sqrt(y)
	}
	n.Return(y)
}

func inverse(n *Node) {
	x := n.In(0)
	row := importer.Axis(-2, x.Rank())
	stack := n.Reshape(n.Cast(x, dtype.Float64), dim.Product(x.Shape[:row]...), x.Shape[row], x.Shape[row+1])
	n.Return(n.Cast(n.Reshape(n.Call("Inverses", stack.Dense(), stack), x.Shape...), x.Elem))
}

// dynamicTimeWarping is how Whisper aligns its tokens with the audio.
func dynamicTimeWarping(n *Node) {
	costs := n.Widen(n.In(0))
	if costs.Rank() == 3 {
		costs = n.Squeeze(costs, 0)
	}
	n.Return(n.Call("CheapestPath", graph.Tensor(dtype.Int32, dim.Const(2), graph.AnySize), costs))
}

func unfoldTensor(n *Node) {
	x, size, step := n.In(0), n.Int("size", 0), n.Int("step", 1)
	if size < 1 || step < 1 {
		graph.Failf("its size %d and step %d must be positive", size, step)
	}
	axis := importer.Axis(n.Int("dim", -1), x.Rank())
	n.Require(graph.Exceeds(dim.Const(size), x.Shape[axis]), "it cannot take slices of {} from {} elements", dim.Const(size), x.Shape[axis])
	n.Return(n.Op(graph.Window{Axis: axis, Size: dim.Const(size), Stride: step, Dilation: 1}, x))
}
