package ops

import (
	"cmp"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"RoiAlign":          {10: importer.Widened(roiAlign)},
		"MaxRoiPool":        {1: importer.Widened(maxRoiPool)},
		"NonMaxSuppression": {10: nonMaxSuppression},
	})
}

// regionsOf checks the images and regions of a node. It returns the images with their channels last,
// and the columns of the regions, each shaped [regions, 1, 1, 1].
func regionsOf(n *Node, width int) (x *Value, columns []*Value) {
	x, regions := n.In(0), n.In(1)
	if x.Rank() != 4 || regions.Rank() != 2 {
		graph.Failf("it needs images of rank 4 and regions of rank 2, but got %v and %v", x.Type, regions.Type)
	}
	regions = n.Cast(n.Conform(regions, "the list of regions", regions.Shape[0], dim.Const(width)), x.Elem)
	for i := range width {
		columns = append(columns, n.Along(component(n, regions, i), 0, 4))
	}
	return storedChannelsLast(n, x), columns
}

// stepsUpTo counts along a new first axis, as far as the largest of counts, and at least once.
// Regions that need fewer steps make up the rest with taps that change nothing.
func stepsUpTo(n *Node, counts *Value) *Value {
	most := wholeSize(n, n.Max(n.Reduce(graph.Maximum, counts, graph.Axes(counts.Rank())...), 1))
	return n.Along(n.Cast(n.Iota(most), counts.Elem), 0, 1+counts.Rank())
}

func roiAlign(n *Node) {
	x, columns := regionsOf(n, 4)
	by := map[string]graph.Combiner{"avg": graph.Sum, "max": graph.Maximum}[n.Choice("mode", "avg", "max")]
	shifted := n.Opset >= 16 && n.Choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel") == "half_pixel"
	along := []taps{{indices: n.Along(n.Conform(n.In(2), "the list of batch indices", columns[0].Shape[0]), 1, 5)}}
	for i, name := range []string{"output_height", "output_width"} {
		corner := func(v *Value) *Value {
			if v = n.Mul(v, n.Float("spatial_scale", 1)); shifted {
				return n.Sub(v, 0.5)
			}
			return v
		}
		axis, bins, start := 2+i, n.Int(name, 1), corner(columns[1-i])
		extent, length := x.Shape[axis], n.Sub(corner(columns[3-i]), start)
		if !shifted {
			length = n.Max(length, 1)
		}
		bin := n.Div(length, bins)
		samples := n.Apply("ceil", bin)
		if ratio := n.Int("sampling_ratio", 0); ratio > 0 {
			samples = n.Along(n.Of(x.Elem, ratio), 0, 4)
		}
		steps := stepsUpTo(n, samples)
		share, step := n.Max(samples, 1), n.Min(steps, n.Sub(samples, 1))
		at := n.Add(n.Add(start, n.Mul(n.Along(n.Cast(n.Iota(dim.Const(bins)), x.Elem), axis, 4), bin)), n.Div(n.Mul(n.Add(step, 0.5), bin), share))
		live := n.And(n.And(n.LessEqual(-1, at), n.LessEqual(at, extent)), n.LessEqual(0, step))
		at = n.Clip(at, 0, extent.Plus(-1))
		near := neighbours(n, at, dim.One)
		weights := linearFilter.weigh(n, n.Abs(n.Sub(near, at)))
		if by == graph.Sum {
			weights, live = n.Div(weights, share), n.And(live, n.Less(steps, samples))
		}
		// The two neighbours of each sample are taps alike, even for "max".
		flat := func(v *Value) *Value {
			return n.Reshape(n.Broadcast(v, near.Shape...), graph.With(at.Shape, 0, at.Shape[0].Times(2))...)
		}
		along = append(along, taps{axis, flat(clamped(n, near, extent)), flat(weights), flat(live)})
	}
	n.Return(blend(n, by, x, along...))
}

func maxRoiPool(n *Node) {
	n.Expect("pooled_shape")
	x, columns := regionsOf(n, 5)
	corner := func(v *Value) *Value { // a half rounds away from zero
		v = n.Mul(v, n.Float("spatial_scale", 1))
		return n.Mul(n.Apply("sign", v), n.Floor(n.Add(n.Abs(v), 0.5)))
	}
	along := []taps{{indices: n.Unsqueeze(n.Cast(columns[0], dtype.Int64), 0)}}
	for i, bins := range n.IntsOf("pooled_shape", 2, 1) {
		axis, start := 2+i, corner(columns[2-i])
		extent, bin := x.Shape[axis], n.Div(n.Max(n.Add(n.Sub(corner(columns[4-i]), start), 1), 1), bins)
		index := n.Along(n.Cast(n.Iota(dim.Const(bins)), x.Elem), axis, 4)
		first := n.Clip(n.Add(n.Floor(n.Mul(index, bin)), start), 0, extent)
		end := n.Clip(n.Add(n.Apply("ceil", n.Mul(n.Add(index, 1), bin)), start), 0, extent)
		places := n.Min(n.Add(first, stepsUpTo(n, n.Sub(end, first))), n.Sub(end, 1))
		along = append(along, taps{axis: axis, indices: clamped(n, places, extent), live: n.Unsqueeze(n.Less(first, end), 0)})
	}
	n.Return(blend(n, graph.Maximum, x, along...))
}

func nonMaxSuppression(n *Node) {
	boxes, scores := n.Cast(n.In(0), dtype.Float32), n.Cast(n.In(1), dtype.Float32)
	if scores.Rank() != 3 {
		graph.Failf("the scores are %v, but must have rank 3", scores.Type)
	}
	boxes = n.Conform(boxes, "the list of boxes", scores.Shape[0], scores.Shape[2], dim.Const(4))
	operands := []*Value{boxes, scores}
	for i, elem := range []dtype.Type{dtype.Int64, dtype.Float32, dtype.Float32} {
		operands = append(operands, n.Cast(cmp.Or(n.Opt(2+i), n.Vector()), elem))
	}
	operands = append(operands, n.Of(dtype.Bool, n.Flag("center_point_box", false)))
	n.Return(n.Call("SuppressBoxes", graph.Tensor(dtype.Int64, graph.AnySize, dim.Const(3)), operands...))
}
