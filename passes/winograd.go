package passes

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/weights"
	"github.com/smelt/smelt/internal/mapfile"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// winograd replaces 3 by 3 convolutions with constant weights where that saves time, and where its
// larger rounding errors do no harm: see exact_sums.go.
func winograd(o *Optimizer, g *graph.Graph) *graph.Graph {
	if !o.machine().Winograd || !slices.ContainsFunc(g.Nodes, suitsWinograd) {
		return g
	}
	p, sensitive := packer{Optimizer: o, roots: constantRoots{}}, errorSensitive(g)
	return rewriteViews(g, func(b *viewer, n *graph.Node, in []*graph.Value) []*graph.Value {
		p.viewer = b
		if !suitsWinograd(n) || sensitive[n.Out[0]] {
			return nil
		}
		w := b.beforeWidening(in[1])
		if !p.isStrided(w) {
			return nil
		}
		conv := n.Op.(graph.Conv)
		shape, _ := in[1].Static()
		channels, filters := shape[2], shape[3]
		op := graph.Winograd{Tile: bestTile(n.Out[0].Shape, float64(channels), float64(filters), o.machine().BFloat16 && w.Elem == dtype.Float32), Before: conv.Before, After: conv.After}
		source, l := p.layout(w, fmt.Sprint("winograd", op.Tile), kernel.Panel)
		if op.Tile == 0 || hasCoarseFilter(w.Elem, o.Weights.Contents(source), l) {
			return nil
		}
		form := value.Value{Elem: dtype.Float32, Shape: []int{l.PackedShape()[0], op.Tile + 2, op.Tile + 2, channels, kernel.Panel}}
		packed := o.Weights.PackLater(source, l, form, func(to, from []byte) {
			transformWeights(to, widened(w.Elem, from), l, op.Transforms().Weights)
			mapfile.Evict(from)
		})
		return b.Node(op, in[0], b.Op(graph.Unpack{Columns: filters}, b.Const(packed)))
	}, nil)
}

func suitsWinograd(n *graph.Node) bool {
	conv, ok := n.Op.(graph.Conv)
	ones := []int{1, 1}
	return ok && conv.Groups == 1 && n.In[1].Elem == dtype.Float32 && slices.Equal(conv.Strides, ones) && slices.Equal(conv.Dilations, ones) &&
		slices.Equal(n.In[1].Shape[:2], dim.Consts(3, 3))
}

// bestTile returns the tile that takes least time, or 0 for none. Times are in multiplications of
// float32. Only the direct method may round to bfloat16, since the transforms would magnify that error.
func bestTile(result []dim.Expr, channels, filters float64, mayRound bool) int {
	const (
		// fetch is what bringing one weight from memory costs: 4 bytes at 15 GB/s, against 45 G a second.
		fetch = 12
		// transform is what one element of a tile costs, on its way in or out.
		transform = 12
		// margin is how much quicker a larger tile must be, since it is less exact and takes more memory.
		margin = 0.8
		// typicalSide stands for a free side of an image. Binding cannot make this choice, since the
		// weights would have to be kept in each form.
		typicalSide = 256
	)
	// Fetching overlaps with multiplying, but not wholly.
	perWeight := func(uses float64) float64 { return max(uses, fetch) + min(uses, fetch)/2 }
	best, least := 0, 9*channels*filters*perWeight(result[1].EstimateAt(typicalSide)*result[2].EstimateAt(typicalSide))
	if mayRound {
		least /= 2
	}
	for _, tile := range []int{2, 4} {
		side := dim.Const(tile)
		tiles := result[1].CeilDiv(side).EstimateAt(typicalSide) * result[2].CeilDiv(side).EstimateAt(typicalSide)
		time := float64((tile+2)*(tile+2)) * (channels*filters*perWeight(tiles) + tiles*transform*(channels+filters))
		if time < margin*least && min(channels, filters) >= kernel.Panel {
			best, least = tile, time
		}
	}
	return best
}

// transformWeights writes G·taps·Gᵀ for each channel and filter, in panels.
func transformWeights(to []byte, source []float32, l weights.Layout, g [][]float64) {
	side, channels, filters, strides := len(g), l.Shape[2], l.Shape[3], l.Strides
	type lanes = [kernel.Panel]float32
	combine := func(to, a, b, c *lanes, row []float64) {
		x, y, z := float32(row[0]), float32(row[1]), float32(row[2])
		for i := range to {
			to[i] = float32(x*a[i]) + float32(y*b[i]) + float32(z*c[i]) // the casts keep the bytes the same on every CPU
		}
	}
	packed := value.Cast[lanes](to)
	weights.InParallel(l.PackedShape()[0], len(to), func(first, last int) {
		for panel := first; panel < last; panel++ {
			for channel := range channels {
				var taps [3][3]lanes
				for lane := range min(kernel.Panel, filters-panel*kernel.Panel) {
					at := l.Offset + channel*strides[2] + (panel*kernel.Panel+lane)*strides[3]
					for i := range 3 {
						for j := range 3 {
							taps[i][j][lane] = source[at+i*strides[0]+j*strides[1]]
						}
					}
				}
				for i, row := range g {
					var half [3]lanes
					for j := range half {
						combine(&half[j], &taps[0][j], &taps[1][j], &taps[2][j], row)
					}
					for j, column := range g {
						combine(&packed[((panel*side+i)*side+j)*channels+channel], &half[0], &half[1], &half[2], column)
					}
				}
			}
		}
	})
}
