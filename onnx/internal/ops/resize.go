package ops

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"Upsample": {1: upsample},
		"Resize":   {10: upsample, 11: resize},
	})
}

// A stretch is how one axis is resized. Its values are scalars, of the type of the coordinates.
type stretch struct {
	axis       int
	from, to   dim.Expr
	scale      *Value
	start, end *Value // of the part that is cropped to, as fractions; or nil
}

// coordinates has, for each coordinate_transformation_mode, where in the input the places of the
// output lie. The order of the operations is ONNX Runtime's, since it decides the ties of "nearest".
var coordinates = map[string]func(n *Node, s stretch, i *Value) *Value{
	"asymmetric":           func(n *Node, s stretch, i *Value) *Value { return n.Div(i, s.scale) },
	"tf_half_pixel_for_nn": func(n *Node, s stretch, i *Value) *Value { return n.Div(n.Add(i, 0.5), s.scale) },
	"half_pixel":           halfPixel,
	"pytorch_half_pixel": func(n *Node, s stretch, i *Value) *Value {
		return n.Where(n.Less(1, s.to), halfPixel(n, s, i), 0)
	},
	"half_pixel_symmetric": func(n *Node, s stretch, i *Value) *Value {
		from := n.Of(i.Elem, s.from)
		offset := n.Mul(n.Div(from, 2), n.Sub(1, n.Div(s.to, n.Mul(s.scale, from))))
		wide := func(v *Value) *Value { return n.Cast(v, dtype.Float64) }
		return n.Cast(n.Sub(n.Add(wide(offset), n.Div(n.Add(wide(i), 0.5), wide(s.scale))), 0.5), i.Elem)
	},
	"align_corners": func(n *Node, s stretch, i *Value) *Value {
		return n.Div(n.Mul(i, s.from.Plus(-1)), dim.Max(s.to.Plus(-1), dim.One))
	},
	cropping: func(n *Node, s stretch, i *Value) *Value {
		last := s.from.Plus(-1)
		spread := n.Add(n.Mul(s.start, last), n.Div(n.Mul(n.Mul(i, n.Sub(s.end, s.start)), last), s.to.Plus(-1)))
		return n.Where(n.Less(1, s.to), spread, n.Mul(n.Mul(n.Add(s.start, s.end), 0.5), last))
	},
}

const cropping = "tf_crop_and_resize"

// tie is how near to halfway a place counts as halfway, since a rounded scale moves it a little.
// The figure is ONNX Runtime's.
const tie = 1e-6

func halfPixel(n *Node, s stretch, i *Value) *Value { return n.Sub(n.Div(n.Add(i, 0.5), s.scale), 0.5) }

// upsample is also the first Resize. Its "nearest" rounds down to enlarge, and up to shrink.
func upsample(n *Node) {
	x, scales := n.In(0), n.Operand(1, "scales")
	if n.Opset < 7 {
		scales = n.Const(value.Of([]float32{1, 1, float32(n.Float("height_scale", 1)), float32(n.Float("width_scale", 1))}, 4))
	}
	stretches := byScales(n, x, graph.Axes(x.Rank()), cmp.Or(scales, n.Vector()))
	n.Return(resample(n, x, stretches, "asymmetric", func(s stretch, at *Value) *Value {
		return n.Where(n.Less(s.scale, 1), n.Apply("ceil", at), n.Floor(at))
	}))
}

func resize(n *Node) {
	x, scales, sizes := n.In(0), nonEmpty(n, n.Opt(2), n.Opt(3)), nonEmpty(n, n.Opt(3), n.Opt(2))
	axes := axesOrAll(n.Ints("axes"), x)
	var stretches []stretch
	switch {
	case (scales == nil) == (sizes == nil):
		graph.Failf("it needs either scales or sizes, and not both")
	case scales != nil:
		stretches = byScales(n, x, axes, scales)
	default:
		stretches = bySizes(n, x, axes, shapeOfRank(n, sizes, "the list of sizes", len(axes)))
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(coordinates)), func(mode string) bool { return mode == "half_pixel" })
	mode := n.Choice("coordinate_transformation_mode", append([]string{"half_pixel"}, others...)...)
	if mode == cropping {
		roi := entries(n, n.Conform(n.In(1), "the roi", dim.Const(2*len(axes))), coordinateType(x))
		for i := range stretches {
			stretches[i].start, stretches[i].end = roi[i], roi[len(axes)+i]
		}
	}
	n.Return(resample(n, x, stretches, mode, func(_ stretch, at *Value) *Value {
		below := n.Floor(at)
		pastHalf := n.Sub(n.Sub(at, below), 0.5)
		switch rounding := n.Choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"); rounding {
		case "round_prefer_floor":
			return n.Add(below, n.Cast(n.Less(tie, pastHalf), at.Elem))
		case "round_prefer_ceil":
			return n.Add(below, n.Cast(n.LessEqual(-tie, pastHalf), at.Elem))
		default:
			return n.Apply(rounding, at)
		}
	}))
}

// nonEmpty returns nil for an empty tensor, which is how opset 11 leaves an input out. One of scales and
// sizes must be given, so v counts as given if the other is surely not.
func nonEmpty(n *Node, v, other *Value) *Value {
	if v == nil || v.Len().Terms() != nil && (other == nil || other.Len() == dim.Expr{}) {
		return v
	}
	if v.Len().Terms() != nil && other.Len().Terms() == nil || n.Static(v.Len()) == 0 {
		return nil
	}
	return v
}

// entries returns the elements of a vector as scalars. Exporters join constants and computed
// numbers, and the constants stay known.
func entries(n *Node, v *Value, elem dtype.Type) (scalars []*Value) {
	if graph.Is[graph.Concat](v) && v.Rank() == 1 && v.Len().Terms() == nil {
		for _, piece := range v.Def.In {
			scalars = append(scalars, entries(n, piece, elem)...)
		}
		return scalars
	}
	for i := range n.Static(v.Len()) {
		scalars = append(scalars, n.Cast(component(n, v, i), elem))
	}
	return scalars
}

func coordinateType(x *Value) dtype.Type {
	if x.Elem == dtype.Float64 {
		return dtype.Float64
	}
	return dtype.Float32
}

func byScales(n *Node, x *Value, axes []int, scales *Value) (stretches []stretch) {
	for i, scale := range entries(n, n.Conform(scales, "the list of scales", dim.Const(len(axes))), dtype.Float32) {
		from := x.Shape[axes[i]]
		stretches = append(stretches, stretch{axis: axes[i], from: from, to: scaledSize(n, from, scale), scale: n.Cast(scale, coordinateType(x))})
	}
	return stretches
}

// scaledSize rounds down the float32 product of size and scale. If a simple fraction rounds up to
// the scale, it gives the same size, and one that the algebra of dims can follow.
func scaledSize(n *Node, size dim.Expr, scale *Value) dim.Expr {
	const simple = 1 << 10
	s, known := scalar(n, scale)
	if known && !(s > 0 && s < dim.MaxSize) {
		graph.Failf("it cannot scale by %v", float32(s))
	}
	for q := 1.0; known && q <= simple; q++ {
		if p := math.Floor(s * q); float32(p/q) == float32(s) {
			return n.Size(size.Mul(dim.Const(int64(p))).Div(dim.Const(int64(q))))
		}
	}
	return wholeSize(n, n.Mul(scale, size))
}

// wholeSize rounds a scalar down to a dim.
func wholeSize(n *Node, x *Value) dim.Expr { return n.Size(n.OneSize(n.Cast(n.Floor(x), dtype.Int64))) }

func bySizes(n *Node, x *Value, axes []int, sizes []dim.Expr) (stretches []stretch) {
	for i, axis := range axes {
		s := stretch{axis: axis, from: x.Shape[axis], to: sizes[i], scale: n.Of(coordinateType(x), 1)}
		if s.to != s.from {
			s.scale = n.Div(n.Of(s.scale.Elem, s.to), dim.Max(s.from, dim.One))
		}
		stretches = append(stretches, s)
	}
	policy := n.Choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
	if policy == "stretch" {
		return stretches
	}
	common := stretches[0].scale
	for _, s := range stretches[1:] {
		common = n.Apply(map[string]string{"not_larger": "min", "not_smaller": "max"}[policy], common, s.scale)
	}
	for i, s := range stretches {
		stretches[i].scale, stretches[i].to = common, wholeSize(n, n.Add(n.Mul(common, s.from), 0.5))
	}
	return stretches
}
