package ops

import (
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"GridSample": {16: importer.Widened(gridSample)},
		"AffineGrid": {20: importer.Widened(affineGrid)},
	})
}

func gridSample(n *Node) {
	x, grid := n.In(0), n.In(1)
	space := spatialAxes(x)
	if grid.Rank() != x.Rank() {
		graph.Failf("the grid is %v, but must have the rank of %v", grid.Type, x.Type)
	}
	grid = n.Conform(grid, "the grid", graph.With(graph.With(grid.Shape, 0, x.Shape[0]), x.Rank()-1, dim.Const(len(space)))...)
	mode := n.Choice("mode", "linear", "nearest", "cubic", "bilinear", "bicubic")
	padding, corners := n.Choice("padding_mode", "zeros", "border", "reflection"), n.Flag("align_corners", false)
	f, source := linearFilter, x
	if strings.HasSuffix(mode, "cubic") {
		f = cubicFilter(-0.75)
	}
	if mode != "nearest" {
		source = n.Cast(x, coordinateType(x))
	}
	var along []taps
	for i, axis := range space {
		// The grid lists the last axis first, and spans each from -1 to 1.
		extent, at := x.Shape[axis], n.Add(n.Unsqueeze(component(n, grid, len(space)-1-i), 1), 1)
		if corners {
			at = n.Mul(n.Div(at, 2), extent.Plus(-1))
		} else {
			at = n.Div(n.Sub(n.Mul(at, extent), 1), 2)
		}
		if padding == "border" { // far outside, a float no longer tells the taps apart
			at = n.Clip(at, -f.radius, extent.Plus(f.radius))
		}
		t, near := taps{axis: axis}, n.Unsqueeze(n.Apply("round", at), 0)
		if mode != "nearest" {
			near = neighbours(n, at, dim.Const(f.radius))
			t.weights = n.Cast(f.weigh(n, n.Abs(n.Sub(near, at))), source.Elem)
		}
		switch padding {
		case "zeros":
			t.live = within(n, near, extent)
		case "reflection":
			near = reflected(n, near, extent, corners)
		}
		t.indices = clamped(n, near, extent)
		along = append(along, t)
	}
	n.Return(n.Cast(blend(n, graph.Sum, source, along...), x.Elem))
}

// reflected mirrors places into an axis, at the centres of its end elements or else at their far edges.
func reflected(n *Node, places *Value, extent dim.Expr, centres bool) *Value {
	low, span := -0.5, extent
	if centres {
		low, span = 0, extent.Plus(-1)
	}
	period, distance := dim.Max(span.Times(2), dim.One), n.Abs(n.Sub(places, low))
	phase := n.Sub(distance, n.Mul(n.Floor(n.Div(distance, period)), period))
	return n.Add(n.Min(phase, n.Sub(period, phase)), low)
}

func affineGrid(n *Node) {
	size := Shape(n, n.In(1))
	if len(size) < 3 {
		graph.Failf("it has %d sizes, but needs a batch, channels and spatial ones", len(size))
	}
	space, rank := size[2:], len(size)-2
	theta := n.Conform(n.In(0), "theta", size[0], dim.Const(rank), dim.Const(rank+1))
	theta = n.Unsqueeze(theta, importer.Span(1, 1+rank)...)
	grid := component(n, theta, rank)
	for i, extent := range space {
		span := extent
		if n.Flag("align_corners", false) {
			span = dim.Max(extent.Plus(-1), dim.One)
		}
		at := n.Div(n.Sub(n.Mul(n.Cast(n.Iota(extent), theta.Elem), 2), extent.Plus(-1)), span)
		grid = n.Add(grid, n.Mul(component(n, theta, rank-1-i), n.Along(at, 1+i, grid.Rank())))
	}
	n.Return(grid)
}
