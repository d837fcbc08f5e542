package weights

import (
	"encoding/binary"
	"math"
	"sync/atomic"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// Block is how many neighbouring weights Quantise gives one scale, as llama.cpp and ONNX Runtime do.
const Block = 32

// Matrix is a constant of float32, float16 or bfloat16, seen as [Rows, Depth].
type Matrix struct {
	Value                          *value.Value
	Rows, Depth                    int
	Offset, RowStride, DepthStride int
}

// Quantise returns the codes and scales of m as graph.BlockMatMul takes them, or nil if a weight is not
// finite. The scales are bfloat16, which has the range of any weight; their coarseness costs next to nothing,
// since the codes are chosen after them.
//
// The bytes are the same on every CPU and for any number of threads: no product here is fused with a sum.
func Quantise(m Matrix, bits int) (codes, scales *value.Value) {
	blocks, blockBytes := (m.Depth+Block-1)/Block, Block*bits/8
	memory.Insist(int64(m.Rows) * int64(blocks*blockBytes))
	codes = &value.Value{Elem: dtype.Uint8, Shape: []int{m.Rows, blocks * blockBytes}, Data: memory.Aligned(m.Rows * blocks * blockBytes)}
	scales = value.New(dtype.BFloat16, m.Rows, blocks)

	const band = 32 // rows that lie side by side share their cache lines
	var refused atomic.Bool
	InParallel(m.Rows, m.Rows*m.Depth*m.Value.Elem.Size(), func(first, last int) {
		for ; first < last; first += band {
			for block := range blocks {
				for row := first; row < min(first+band, last); row++ {
					x, at := m.block(row, block), row*blocks+block
					scale, finite := quantiseBlock(codes.Data[at*blockBytes:][:blockBytes], &x, bits)
					if !finite {
						refused.Store(true)
					}
					binary.LittleEndian.PutUint16(scales.Data[2*at:], uint16(math.Float32bits(scale)>>16))
				}
			}
		}
	})
	if refused.Load() {
		return nil, nil
	}
	return codes, scales
}

// block reads one, with zeros past the end of the row.
func (m Matrix) block(row, block int) (x [Block]float32) {
	elem, data, at := m.Value.Elem, m.Value.Data, m.Offset+row*m.RowStride+block*Block*m.DepthStride
	for i := range min(Block, m.Depth-block*Block) {
		if elem == dtype.Float32 {
			x[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*at:]))
		} else {
			x[i] = float32(elem.Float(elem.Load(data, at)))
		}
		at += m.DepthStride
	}
	return x
}

func quantiseBlock(to []byte, x *[Block]float32, bits int) (scale float32, finite bool) {
	const sign, infinity, tiny = 1 << 31, 0x7f800000, 1e-30 // the inverse of a scale must be finite
	var peak float32                                        // the weight of the greatest magnitude
	for _, w := range x {
		if math.Float32bits(w)&^sign > math.Float32bits(peak)&^sign {
			peak = w
		}
	}
	if math.Float32bits(peak)&^sign >= infinity {
		return 0, false
	}
	var inverse float32
	if peak < -tiny || tiny < peak {
		// The codes reach further below zero than above, so the peak goes there. In 8 bits it keeps
		// a step from the end, which is room for the rounding of the scale.
		if scale = peak / -127; bits == 4 {
			scale = bestScale(x, peak)
		}
		scale = math.Float32frombits((math.Float32bits(scale) + 1<<15) &^ (1<<16 - 1))
		inverse = 1 / scale
	}
	middle := int32(1) << (bits - 1)
	for i, w := range x {
		to[i*bits/8] |= byte(nearestCode(float32(w*inverse), middle)+middle) << (i * bits % 8)
	}
	return scale, true
}

// nearestCode rounds x, which is small, to an integer from -middle to middle-1.
func nearestCode(x float32, middle int32) int32 {
	const offset = 256 // a conversion rounds toward zero
	return min(max(int32(x+(offset+0.5))-offset, -middle), middle-1)
}

// bestScale tries some ways to lay the 16 levels of 4 bits over a block, and fits a scale to each by least
// squares. Large weights count for more, since a product's error is mostly theirs.
func bestScale(x *[Block]float32, peak float32) float32 {
	var unit, importance [Block]float32
	for i, w := range x {
		unit[i] = w / peak
		importance[i] = float32(unit[i]*unit[i]) + 0.125
	}
	var bestFit, best float32
	for _, peakCode := range [...]float32{-8, -7, -7.5, -8.5, -9} {
		var cross, square float32
		for i, u := range &unit {
			code := float32(nearestCode(float32(u*peakCode), 8))
			weighted := float32(importance[i] * code)
			cross, square = cross+float32(weighted*u), square+float32(weighted*code)
		}
		if fit := cross * cross / square; fit > bestFit {
			bestFit, best = fit, cross/square
		}
	}
	return best * peak
}
