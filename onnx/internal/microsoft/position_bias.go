package microsoft

import (
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"RelativePositionBias": {1: relativePositionBias}}) }

// relativePositionBias is T5's: a learned bias for each head and each bucket of distances. Half the
// buckets hold one distance each, and the rest widen geometrically up to max_distance.
func relativePositionBias(n *Node) {
	n.Expect("max_distance")
	table, isTwoWay := n.In(0), n.Flag("is_bidirectional", false)
	if table.Rank() != 2 {
		graph.Failf("its table is %v, but must be [buckets, heads]", table.Dense())
	}
	buckets := n.Static(table.Shape[0])
	if isTwoWay {
		buckets /= 2
	}
	exact, farthest := buckets/2, n.Int("max_distance", 0)
	if exact < 1 || farthest <= exact {
		graph.Failf("it cannot divide distances up to %d among %d buckets", farthest, buckets)
	}
	var starts []int64 // of each bucket but the first
	for i := 1; i < buckets; i++ {
		start := float64(i)
		if i > exact { // some are whole numbers, which rounding must not raise
			start = math.Ceil(float64(exact)*math.Pow(float64(farthest)/float64(exact), float64(i-exact)/float64(buckets-exact)) - 1e-6)
		}
		starts = append(starts, int64(start))
	}
	shape := []dim.Expr{n.Size(n.OneSize(n.In(1))), n.Size(n.OneSize(n.In(2)))}
	behind := n.Sub(n.Index(shape, 0), n.Index(shape, 1))
	bucket := n.Search(graph.UpperBound, importer.List(n, starts), behind)
	if isTwoWay {
		bucket = n.Add(n.Search(graph.UpperBound, importer.List(n, starts), n.Abs(behind)), n.Where(n.Less(behind, 0), buckets, 0))
	}
	byHead := n.Reshape(table, dim.One, table.Shape[1], table.Shape[0]) // as it lies, whatever its shape says
	n.Return(n.Take(byHead, 2, bucket))
}
