package passes

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/mapfile"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// winograd replaces 3 by 3 convolutions with constant weights where that saves time.
func winograd(o *Optimizer, g *graph.Graph) *graph.Graph {
	p := packer{Optimizer: o, roots: constantRoots{}}
	return rewriteViews(g, func(b *viewer, n *graph.Node, in []*graph.Value) []*graph.Value {
		p.viewer = b
		conv, ok := n.Op.(graph.Conv)
		if !ok || conv.Groups > 1 || in[1].Elem != dtype.Float32 || !p.isStrided(in[1]) {
			return nil
		}
		shape, _ := in[1].Static()
		if ones := []int{1, 1}; !slices.Equal(conv.Strides, ones) || !slices.Equal(conv.Dilations, ones) || shape[0] != 3 || shape[1] != 3 {
			return nil
		}
		op := graph.Winograd{Tile: bestTile(n.Out[0].Shape, float64(shape[2]), float64(shape[3])), Before: conv.Before, After: conv.After}
		if op.Tile == 0 {
			return nil
		}
		source := p.roots.of(in[1]).Def.Op.(graph.Const).Value
		strided, _ := b.place(in[1])
		weights := o.weights.once(packing{unsafe.SliceData(source.Data), fmt.Sprint(op.Tile, shape, strided)}, func() *value.Value {
			defer mapfile.Evict(source.Data)
			return o.transformed(value.Elems[float32](source), shape, strided, op.Transforms().Weights)
		})
		return b.Node(op, in[0], b.Op(graph.Unpack{Columns: shape[3]}, b.Const(weights)))
	}, nil)
}

// bestTile returns the tile that takes least time, or 0 for none. Times are in multiplications.
func bestTile(result []dim.Expr, channels, filters float64) int {
	const (
		// fetch is what bringing one weight from memory costs: 4 bytes at 15 GB/s, against 45 G a second.
		fetch = 12
		// transform is what one element of a tile costs, on its way in or out.
		transform = 12
		// margin is how much quicker a larger tile must be, since it is less exact and takes more memory.
		margin = 0.8
	)
	// Fetching overlaps with multiplying, but not wholly.
	perWeight := func(uses float64) float64 { return max(uses, fetch) + min(uses, fetch)/2 }
	best, least := 0, 9*channels*filters*perWeight(result[1].Estimate()*result[2].Estimate())
	for _, tile := range []int{2, 4} {
		side := dim.Const(tile)
		tiles := result[1].CeilDiv(side).Estimate() * result[2].CeilDiv(side).Estimate()
		time := float64((tile+2)*(tile+2)) * (channels*filters*perWeight(tiles) + tiles*transform*(channels+filters))
		if time < margin*least && min(channels, filters) >= 2*kernel.Panel {
			best, least = tile, time
		}
	}
	return best
}

// transformed returns G·taps·Gᵀ for each channel and filter, packed.
func (o *Optimizer) transformed(source []float32, shape []int, strided graph.Strided, g [][]float64) *value.Value {
	side, channels, filters := len(g), shape[2], shape[3]
	panels := (filters + kernel.Panel - 1) / kernel.Panel
	out := &value.Value{Elem: dtype.Float32, Shape: []int{panels, side, side, channels, kernel.Panel}}
	out.Data = o.weights.Aligned(out.Len() * out.Elem.Size())
	var strides [4]int
	for axis, stride := range strided.Strides {
		strides[axis] = int(stride.Offset())
	}
	type lanes = [kernel.Panel]float32
	combine := func(to, a, b, c *lanes, row []float64) {
		x, y, z := float32(row[0]), float32(row[1]), float32(row[2])
		for i := range to {
			to[i] = float32(x*a[i]) + float32(y*b[i]) + float32(z*c[i]) // the casts keep the bytes the same on every CPU
		}
	}
	packed := value.Cast[lanes](out.Data)
	inParallel(panels, len(out.Data), func(first, last int) {
		for panel := first; panel < last; panel++ {
			for channel := range channels {
				var taps [3][3]lanes
				for lane := range min(kernel.Panel, filters-panel*kernel.Panel) {
					at := int(strided.Offset.Offset()) + channel*strides[2] + (panel*kernel.Panel+lane)*strides[3]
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
	return out
}
