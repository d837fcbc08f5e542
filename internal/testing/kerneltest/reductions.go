package kerneltest

import (
	"fmt"
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// A reduction is a leaf that accumulates, on one type.
type reduction struct {
	*writer
	leaf point.Leaf
	t    dtype.Type
}

func reductionCases() (cases []Case) {
	for _, leaf := range []point.Leaf{point.Add, point.Mul, point.Min, point.Max, point.And, point.Or} {
		for _, t := range allTypes() {
			if point.Block(leaf, t, t) == nil {
				continue
			}
			for n, build := range []func(reduction){reduction.rows, reduction.columns, reduction.scans} {
				name := fmt.Sprintf("reduce/%s/%v/%v", []string{"rows", "columns", "scans"}[n], leaf, t)
				cases = append(cases, write(name, func(w *writer) { build(reduction{w, leaf, t}) }))
			}
		}
	}
	return append(cases, write("reduce/softmax", softmax))
}

func (r reduction) start() kernel.Reg {
	return r.constant(r.t, map[point.Leaf]uint64{
		point.Mul: r.t.FromInt(1), point.Min: r.t.Highest(), point.Max: r.t.Lowest(), point.And: r.t.FromInt(-1),
	}[r.leaf])
}

func (r reduction) accumulate(acc, src kernel.Reg) {
	r.add(&kernel.Accumulate{Acc: acc, Leaf: r.leaf, Src: src})
}

func (r reduction) fold(acc kernel.Reg) kernel.Reg {
	dst := r.register(r.t)
	r.add(&kernel.Fold{Dst: dst, Leaf: r.leaf, Acc: acc})
	return dst
}

// input returns n elements that give one result in every order. Most are the identity, so that each
// of the others shows in the result.
func (r reduction) input(n int) Buffer {
	t := r.t
	return buffer(t, n, func(int) uint64 {
		rare := r.IntN(n) < 6
		switch {
		case r.leaf == point.Add:
			return t.FromInt(r.Int64N(200) - 100)
		case r.leaf == point.Mul && rare:
			return t.FromInt(r.Int64N(2)*6 - 3)
		case r.leaf == point.Mul:
			return t.FromInt(r.Int64N(2)*2 - 1)
		case r.leaf == point.And && !rare, t == dtype.Bool && r.leaf == point.Min && !rare:
			return t.FromInt(-1)
		case r.leaf == point.Or && !rare, t == dtype.Bool && !rare:
			return 0
		case t.IsFloat() && r.IntN(2*n) == 0:
			return t.FromFloat(math.NaN())
		case t.IsFloat():
			return t.FromFloat(r.NormFloat64())
		}
		return r.any(t)
	})
}

// rows reduces p1 rows of p0 elements to one for each task.
func (r reduction) rows() {
	acc := r.start()
	r.loop(j, p1, func() {
		r.vector(i, p0, func() { r.accumulate(acc, r.load(r.t, at(0, task.Mul(p1).Add(j).Mul(p0).Add(i)))) })
	})
	r.store(at(1, task), r.fold(acc))
	for _, n := range lengths {
		rows := 1 + n%2
		r.launch(3, []int{n, rows}, r.input(3*rows*n), r.noise(r.t, 3))
	}
}

// columns has an accumulator in each lane, and a loop inside the vector loop.
func (r reduction) columns() {
	r.vector(i, p0, func() {
		acc := r.start()
		r.loop(j, p1, func() {
			r.accumulate(acc, r.load(r.t, at(0, j.Mul(p0).Add(i))))
			r.store(at(2, j.Mul(p0).Add(i)), acc)
		})
		r.store(at(1, i), acc)
	})
	for _, s := range [][]int{{0, 2}, {5, 0}, {1, 1}, {19, 4}, {70, 3}} {
		r.launch(1, s, r.input(s[0]*s[1]), r.noise(r.t, s[0]), r.noise(r.t, s[0]*s[1]))
	}
}

// scans accumulates outside any vector loop, and reads the accumulator inside one.
func (r reduction) scans() {
	acc := r.start()
	r.loop(j, p0, func() {
		r.accumulate(acc, r.load(r.t, at(0, j)))
		r.store(at(1, j), acc)
		r.vector(i, dim.Const(3), func() { r.store(at(2, j.Times(3).Add(i)), acc) })
	})
	for _, n := range []int{0, 1, 20} {
		r.launch(1, []int{n}, r.input(n), r.noise(r.t, n), r.noise(r.t, 3*n))
	}
}

// softmax passes three times over a row, with the results of folds used in later loops.
func softmax(w *writer) {
	const t = dtype.Float32
	highest, total, here := reduction{w, point.Max, t}, reduction{w, point.Add, t}, task.Mul(p0).Add(i)
	acc := highest.start()
	w.vector(i, p0, func() { highest.accumulate(acc, w.load(t, at(0, here))) })
	top, sum := highest.fold(acc), total.start()
	w.vector(i, p0, func() {
		e := w.compute(point.Exp, t, w.compute(point.Sub, t, w.load(t, at(0, here)), top))
		w.store(at(kernel.Scratch, i), e)
		total.accumulate(sum, e)
	})
	scale := w.compute(point.Div, t, w.constant(t, t.FromInt(1)), total.fold(sum))
	w.vector(i, p0, func() { w.store(at(1, here), w.compute(point.Mul, t, w.load(t, at(kernel.Scratch, i)), scale)) })
	for _, n := range lengths {
		w.launch(2, []int{n}, w.whole(t, 2*n, -9, 9), w.noise(t, 2*n)).Scratch = 4 * n
	}
	w.Tolerance = 1e-5 // This sum does depend on its order.
}
