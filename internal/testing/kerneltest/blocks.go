package kerneltest

import (
	"fmt"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// OnlyForCPUs starts the names of the cases whose statements a GPU does not have.
const OnlyForCPUs = "cpu/"

func blockCases() (cases []Case) {
	for _, left := range []dtype.Type{dtype.Int8, dtype.Float32} {
		for _, c := range []struct {
			bits, block, blocks int
			scale, zero         dtype.Type
		}{
			{4, 32, 3, dtype.Float32, dtype.Invalid}, {4, 16, 2, dtype.Float16, dtype.Uint8}, {4, 128, 2, dtype.BFloat16, dtype.Float16},
			{8, 32, 1, dtype.Float16, dtype.Invalid}, {8, 64, 2, dtype.Float32, dtype.Uint8},
		} {
			s := kernel.BlockContract{BlockFormat: kernel.BlockFormat{Bits: c.bits, Block: c.block}, Blocks: c.blocks, Left: left, ScaleType: c.scale, ZeroType: c.zero}
			cases = append(cases, write(fmt.Sprintf("%sblocks/%d of %d bits/%v", OnlyForCPUs, c.block, c.bits, left), func(w *writer) { blockShapes(w, s) }))
		}
	}
	return cases
}

// blockShapes takes the rows and panels as parameters. In the first launch all codes and bytes are at
// their limits, where narrow sums would overflow. Scales are small, so that float32 holds every sum.
func blockShapes(w *writer, s kernel.BlockContract) {
	start := func(buffer int) kernel.Address { return kernel.Address{Buffer: buffer} }
	s.C, s.A, s.AScales, s.ASums, s.B, s.BScales, s.BZeros = start(0), start(1), start(2), start(3), start(4), start(5), start(6)
	s.Rows, s.Panels, s.CRow = p0, p1, p2
	w.add(&s)
	for n, size := range [][2]int{{1, 1}, {1, 3}, {2, 2}, {3, 1}, {7, 2}, {12, 1}, {23, 3}} {
		rows, panels, depth := size[0], size[1], s.Blocks*s.Block
		a, words := w.whole(s.Left, rows*depth, -127, 127), w.noise(dtype.Uint32, panels*panel*depth/s.PerWord())
		if n == 0 {
			a, words = w.whole(s.Left, rows*depth, -127, -127), w.whole(dtype.Uint32, len(words.Data)/4, -1, -1)
		}
		units := w.whole(dtype.Float32, rows*s.Blocks, 1, 1+btoi(s.Left == dtype.Int8))
		sums := buffer(dtype.Float32, rows*s.Blocks, func(block int) uint64 {
			var sum float64
			for k := range s.Block {
				sum += s.Left.Float(s.Left.Load(a.Data, block*s.Block+k))
			}
			return dtype.Float32.FromFloat(sum * dtype.Float32.Float(dtype.Float32.Load(units.Data, block)))
		})
		perBlock, cRow := panels*s.Blocks*panel, panels*panel+w.IntN(3)
		w.launch(1, []int{rows, panels, cRow}, w.noise(dtype.Float32, matrix(rows, cRow, panels*panel)), a, units, sums, words,
			w.whole(s.ScaleType, perBlock, 1, 2), w.whole(max(s.ZeroType, dtype.Uint8), perBlock, 0, 1<<s.Bits-1))
	}
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (in *interpreter) blockContract(s *kernel.BlockContract) {
	n := func(e dim.Expr) int { return int(in.eval(e)) }
	numbers := func(a kernel.Address, t dtype.Type) func(int) float64 {
		data := in.memory(a.Buffer)[n(a.Offset)*t.Size():]
		return func(i int) float64 { return t.Float(t.Load(data, i)) }
	}
	left, units, words := numbers(s.A, s.Left), numbers(s.AScales, dtype.Float32), numbers(s.B, dtype.Uint32)
	scales, zeros, depth := numbers(s.BScales, s.ScaleType), numbers(s.BZeros, s.ZeroType), s.Blocks*s.Block
	rows, weights := make([]float64, n(s.Rows)*depth), make([]float64, depth)
	for i := range rows {
		if rows[i] = left(i); s.Left == dtype.Int8 {
			rows[i] *= units(i / s.Block)
		}
	}
	for c := range n(s.Panels) * panel {
		for k := range weights {
			zero, ofBlock := float64(s.MiddleCode()), (c/panel*s.Blocks+k/s.Block)*panel+c%panel
			if s.ZeroType != dtype.Invalid {
				zero = zeros(ofBlock)
			}
			code := uint32(words((c/panel*depth+k)/s.PerWord()*panel+c%panel)) >> s.FieldShift(k%s.PerWord()) & (1<<s.Bits - 1)
			weights[k] = (float64(code) - zero) * scales(ofBlock)
		}
		for r := range n(s.Rows) {
			var sum float64
			for k, weight := range weights {
				sum += rows[r*depth+k] * weight
			}
			dtype.Float32.Store(in.memory(s.C.Buffer), n(s.C.Offset)+r*n(s.CRow)+c, dtype.Float32.FromFloat(sum))
		}
	}
}
