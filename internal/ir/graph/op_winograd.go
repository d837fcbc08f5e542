package graph

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/support/dtype"
)

// Winograd is a float32 Conv with 3 by 3 taps, and strides and dilations of 1, that computes Tile by
// Tile positions with (Tile+2)² multiplications. Its weights are G·taps·Gᵀ: [Tile+2, Tile+2, C, M].
// An infinity or NaN in its input may reach the whole of each tile that it touches.
type Winograd struct {
	Tile          int
	Before, After []dim.Expr
}

// Transforms are the matrices of Winograd's algorithm along one axis, where each result is
// Output·((Weights·taps) × (Input·elements)). Taps is a left inverse of Weights.
type Transforms struct{ Input, Weights, Output, Taps [][]float64 }

// transforms interpolate at 0, ±1 and infinity, and for the larger tile at ±2 as well.
var transforms = map[int]Transforms{
	2: {
		Input:   [][]float64{{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, -1, 0, 1}},
		Weights: [][]float64{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
		Output:  [][]float64{{1, 1, 1, 0}, {0, 1, -1, 1}},
		Taps:    [][]float64{{1, 0, 0, 0}, {0, 1, -1, 0}, {0, 0, 0, 1}},
	},
	4: {
		Input: [][]float64{
			{4, 0, -5, 0, 1, 0}, {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0},
			{0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1},
		},
		Weights: [][]float64{
			{1.0 / 4, 0, 0}, {-1.0 / 6, -1.0 / 6, -1.0 / 6}, {-1.0 / 6, 1.0 / 6, -1.0 / 6},
			{1.0 / 24, 1.0 / 12, 1.0 / 6}, {1.0 / 24, -1.0 / 12, 1.0 / 6}, {0, 0, 1},
		},
		Output: [][]float64{{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}},
		Taps:   [][]float64{{4, 0, 0, 0, 0, 0}, {0, -3, 3, 0, 0, 0}, {0, 0, 0, 0, 0, 1}},
	},
}

func (op Winograd) Transforms() Transforms { return transforms[op.Tile] }

// Conv is the convolution that op computes.
func (op Winograd) Conv() Conv {
	return Conv{Strides: []int{1, 1}, Dilations: []int{1, 1}, Before: op.Before, After: op.After, Groups: 1}
}

func (op Winograd) infer(c *checker, in []Type) []Type {
	c.plain(in, 2)
	w, side := in[1], dim.Const(op.Tile+2)
	c.assert(op.Transforms().Input != nil, "has no tile of %d", op.Tile)
	c.assert(w.Elem == dtype.Float32 && w.Rank() == 4 && w.Shape[0] == side && w.Shape[1] == side, "cannot take the weights %v", w)
	return op.Conv().infer(c, []Type{in[0], Tensor(w.Elem, dim.Const(3), dim.Const(3), w.Shape[2], w.Shape[3])})
}

func (op Winograd) define(b *Builder, in []*Value) *Value {
	x, w := in[0], in[1]
	for axis := range 2 {
		var taps []*Value
		for _, row := range op.Transforms().Taps {
			tap := b.Scalar(w.Elem, 0)
			for i, factor := range row {
				if factor != 0 {
					tap = b.Apply("add", tap, b.Apply("mul", b.Slice(w, axis, dim.Const(i), dim.One), b.Scalar(w.Elem, w.Elem.FromFloat(factor))))
				}
			}
			taps = append(taps, tap)
		}
		w = b.Op(Concat{axis}, taps...)
	}
	return b.Op(op.Conv(), x, w)
}
