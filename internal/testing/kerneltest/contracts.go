package kerneltest

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

const panel = kernel.Panel

func contractCases() (cases []Case) {
	for _, t := range []dtype.Type{dtype.Float32, dtype.Float64, dtype.Int32, dtype.Int64} {
		for _, b := range []builder{{"shapes", anyShape}, {"row", fixedShape(1, 7, 9)}, {"block", fixedShape(13, 2, 33)}, {"epilogue", epilogue}} {
			cases = append(cases, write("contract/"+b.name+"/"+t.String(), func(w *writer) { b.build(w, t) }))
		}
	}
	return append(cases,
		write("contract/shapes/uint8", func(w *writer) { anyShape(w, dtype.Uint8) }),
		write("contract/shapes/bfloat16", func(w *writer) { anyShape(w, dtype.BFloat16) }),
		write("contract/small/uint8", func(w *writer) { shapes(w, dtype.Uint8, true) }))
}

// depthGroup is the number of depths that lie side by side in the right operand.
func depthGroup(t dtype.Type) int {
	return max(4/t.Size(), 1)
}

// factors returns the elements of a matrix. Half of all bytes are at their limits, where a sum of
// two products would saturate.
func (w *writer) factors(t dtype.Type, n int, small bool) Buffer {
	lo, hi := int64(-99), int64(99)
	if small {
		lo, hi = -64, 64
	} else if t.Size() == 1 {
		lo, hi = t.Int(t.Lowest()), t.Int(t.Highest())
	}
	return buffer(t, n, func(int) uint64 { return t.FromInt([]int64{lo, hi, lo + w.Int64N(hi-lo)}[min(w.IntN(4), 2)]) })
}

// matrix is the size of a buffer that ends with the last of some rows.
func matrix(rows, stride, length int) int { return min(rows, length, 1) * ((rows-1)*stride + length) }

// anyShape takes every size as a parameter. B is packed or in rows, and A's rows may overlap.
func anyShape(w *writer, t dtype.Type) { shapes(w, t, false) }

func shapes(w *writer, t dtype.Type, small bool) {
	s := &kernel.Contract{
		Type: t, Small: small, C: at(0, dim.Expr{}).Address, A: at(1, dim.Expr{}).Address, B: at(2, dim.Expr{}).Address,
		Rows: p0, Panels: p1, Depth: p2, Resume: p3, CRow: p4, ARow: p5, BPanel: kernel.Param(6), BDepth: kernel.Param(7),
	}
	w.add(s)
	sum, left, right := s.Types()
	group := depthGroup(t)
	for _, rows := range []int{1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 13, 14, 15, 29} {
		for _, panels := range []int{1, 2, 3, 4, 5, 9} {
			depth, width := group*[]int{0, 1, 2, 3, 4, 5, 8, 19}[w.IntN(8)], group*panel
			cRow, aRow, bPanel, bDepth := panels*panel+w.IntN(3), w.IntN(depth+3), depth*panel, width
			if w.IntN(2) == 0 {
				bPanel, bDepth = width, panels*width+w.IntN(3)
			}
			w.launch(1, []int{rows, panels, depth, w.IntN(2) * (1 + w.IntN(3)), cRow, aRow, bPanel, bDepth},
				w.factors(sum, matrix(rows, cRow, panels*panel), false), w.factors(left, matrix(rows, aRow, depth), false),
				w.factors(right, matrix(panels, bPanel, matrix(depth/group, bDepth, width)), small))
		}
	}
}

// fixedShape has constant sizes, and a block of rows for each task. Its integers wrap.
func fixedShape(rows, panels, depth int) func(*writer, dtype.Type) {
	return func(w *writer, t dtype.Type) {
		n := panels * panel
		w.add(&kernel.Contract{
			Type: t, C: at(0, task.Times(rows*n)).Address, A: at(1, task.Times(rows*depth)).Address, B: at(2, dim.One).Address,
			Rows: dim.Const(rows), Panels: dim.Const(panels), Depth: dim.Const(depth),
			CRow: dim.Const(n), ARow: dim.Const(depth), BPanel: dim.Const(depth * panel), BDepth: dim.Const(panel),
		})
		a, b := w.noise(t, 2*rows*depth), w.noise(t, depth*n+1)
		if t.IsFloat() {
			a, b = w.whole(t, 2*rows*depth, -99, 99), w.whole(t, depth*n+1, -99, 99)
		}
		w.launch(2, nil, w.noise(t, 2*rows*n), a, b)
	}
}

// epilogue is a whole p0 x p2 by p2 x p1 product: blocks of depth into scratch, then bias and relu.
func epilogue(w *writer, t dtype.Type) {
	const rows, block = 8, 6
	panels, first, k := p1.CeilDiv(dim.Const(panel)), task.Times(rows), j.Times(block)
	height, width := dim.Min(p0.Sub(first), dim.Const(rows)), panels.Times(panel)
	zero := w.constant(t, 0)
	w.loop(j, p2.CeilDiv(dim.Const(block)), func() {
		w.add(&kernel.Contract{
			Type: t, C: at(kernel.Scratch, dim.Expr{}).Address, A: at(0, first.Mul(p2).Add(k)).Address, B: at(1, k.Times(panel)).Address,
			Rows: height, Panels: panels, Depth: dim.Min(p2.Sub(k), dim.Const(block)), Resume: j,
			Half: dim.Positive(width.Sub(p1).Plus(1 - panel/2)),
			CRow: width, ARow: p2, BPanel: p2.Times(panel), BDepth: dim.Const(panel),
		})
	})
	w.loop(j, height, func() {
		w.vector(i, p1, func() {
			sum := w.compute(point.Add, t, w.load(t, at(kernel.Scratch, j.Mul(width).Add(i))), w.load(t, at(2, i)))
			w.store(at(3, first.Add(j).Mul(p1).Add(i)), w.compute(point.Max, t, sum, zero))
		})
	})
	for _, s := range [][]int{{1, 1, 1}, {8, 16, 6}, {21, 37, 20}} {
		m, n, depth, padded := s[0], s[1], s[2], (s[1]+panel-1)/panel*panel
		w.launch((m+rows-1)/rows, s, w.whole(t, m*depth, -9, 9), w.whole(t, depth*padded, -9, 9), w.whole(t, n, -9, 9), w.noise(t, m*n)).
			Scratch = rows * padded * t.Size()
	}
}
