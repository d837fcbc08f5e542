package kerneltest

import (
	"fmt"
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// forEachSize writes each of builders for each size of element.
func forEachSize(group string, builders ...builder) (cases []Case) {
	for _, b := range builders {
		for _, t := range oneOfEachSize {
			cases = append(cases, write(fmt.Sprintf("%s/%s/%v", group, b.name, t), func(w *writer) { b.build(w, t) }))
		}
	}
	return cases
}

type builder struct {
	name  string
	build func(*writer, dtype.Type)
}

// span is the size of a buffer that holds n elements at a stride.
func span(n, stride int) int { return min(n, 1) * ((n-1)*max(stride, -stride) + 1) }

// strided copies p0 elements between two strides, which may be p1 and p2.
func strided(from, to dim.Expr, strides ...[2]int) func(*writer, dtype.Type) {
	return func(w *writer, t dtype.Type) {
		w.vector(i, p0, func() { w.store(at(1, i.Mul(to).Add(p4)), w.load(t, at(0, i.Mul(from).Add(p3)))) })
		for _, s := range strides {
			for _, n := range lengths {
				w.launch(1, []int{n, s[0], s[1], max(0, (1-n)*s[0]), max(0, (1-n)*s[1])}, w.noise(t, span(n, s[0])), w.noise(t, span(n, s[1])))
			}
		}
	}
}

func accessCases() []Case {
	var builders []builder
	for _, s := range [][2]int{{1, 1}, {0, 1}, {-1, 1}, {2, 1}, {3, -1}, {1, 5}, {-3, 1}, {7, 1}, {40, 1}} {
		builders = append(builders, builder{fmt.Sprintf("stride%d_%d", s[0], s[1]), strided(dim.Const(s[0]), dim.Const(s[1]), s)})
	}
	return append(forEachSize("access", append(builders,
		builder{"stride_param", strided(p1, p2, [2]int{1, 1}, [2]int{0, 1}, [2]int{-1, 2}, [2]int{7, -3})},
		builder{"chunks", chunks}, builder{"transpose", transpose}, builder{"scratch", staged}, builder{"scalar", scalarLoops},
		builder{"blocks", transposedBlocks(p1)}, builder{"blocks_of_9", transposedBlocks(dim.Const(9))},
		builder{"interleave2", interleave(2)}, builder{"interleave3", interleave(3)}, builder{"interleave7", interleave(7)}, builder{"tile", tiled},
	)...), write("access/index", indices))
}

// chunks gives each task p1 elements of a loop that starts where the last task's ended.
func chunks(w *writer, t dtype.Type) {
	w.add(&kernel.Let{Var: j, Value: task.Mul(p1)})
	w.nest(&kernel.Loop{Var: i, From: j, To: dim.Min(j.Add(p1), p0), Vector: true}, func() { w.store(at(1, i), w.load(t, at(0, i))) })
	for _, chunk := range []int{1, 13, 64, 100} {
		w.launch(150/chunk+2, []int{150, chunk}, w.noise(t, 150), w.noise(t, 150))
	}
}

// transpose runs over a flat index, so its offsets are not linear in the lane.
func transpose(w *writer, t dtype.Type) {
	turned := i.Mod(p1).Mul(p0).Add(i.Div(p1))
	w.vector(i, p0.Mul(p1), func() {
		w.store(at(1, i), w.load(t, at(0, turned)))
		w.store(at(2, turned), w.load(t, at(0, i.Div(dim.Const(3)))))
	})
	for _, s := range [][]int{{0, 0}, {1, 1}, {3, 5}, {17, 9}, {2, 70}} {
		w.launch(1, s, w.noise(t, s[0]*s[1]), w.noise(t, s[0]*s[1]), w.noise(t, s[0]*s[1]))
	}
}

// transposedBlocks transposes p0 columns of some rows, which may be p1, and chooses by a flag for each row.
func transposedBlocks(rows dim.Expr) func(*writer, dtype.Type) {
	return func(w *writer, t dtype.Type) {
		w.loop(j, rows, func() {
			flag := w.load(dtype.Bool, at(2, j))
			w.vector(i, p0, func() {
				x := w.load(t, at(0, i.Mul(rows).Add(j)))
				w.store(at(1, j.Mul(p0).Add(i)), w.compute(point.Select, t, flag, x, w.constant(t, 1)))
			})
		})
		for _, s := range [][]int{{0, 4}, {1, 3}, {5, 4}, {16, 8}, {83, 11}} {
			if n, known := rows.Const(); known {
				s[1] = int(n)
			}
			w.launch(1, s, w.noise(t, s[0]*s[1]), w.noise(t, s[0]*s[1]), w.noise(dtype.Bool, s[1]))
		}
	}
}

// interleave makes pixels of some planes.
func interleave(planes int) func(*writer, dtype.Type) {
	return func(w *writer, t dtype.Type) {
		w.vector(i, p0, func() {
			w.loop(j, dim.Const(planes), func() { w.store(at(1, i.Times(planes).Add(j)), w.load(t, at(0, j.Mul(p0).Add(i)))) })
		})
		for _, n := range lengths {
			w.launch(1, []int{n}, w.noise(t, n*planes), w.noise(t, n*planes))
		}
	}
}

// tiled repeats each of two rows of p1 elements p2 times, so most spans keep to one repetition.
func tiled(w *writer, t dtype.Type) {
	w.vector(i, p1.Mul(p2).Times(2), func() { w.store(at(1, i), w.load(t, at(0, i.Div(p1).Div(p2).Mul(p1).Add(i.Mod(p1))))) })
	for _, s := range [][]int{{0, 1, 9}, {0, 150, 2}, {0, 64, 3}} {
		w.launch(1, s, w.noise(t, 2*s[1]), w.noise(t, 2*s[1]*s[2]))
	}
}

// staged reverses each task's row through scratch memory.
func staged(w *writer, t dtype.Type) {
	w.vector(i, p0, func() { w.store(at(kernel.Scratch, i), w.load(t, at(0, task.Mul(p0).Add(i)))) })
	w.vector(i, p0, func() { w.store(at(0, task.Mul(p0).Add(i)), w.load(t, at(kernel.Scratch, p0.Sub(i).Plus(-1)))) })
	for _, n := range []int{0, 1, 16, 37, 130} {
		w.launch(3, []int{n}, w.noise(t, 3*n)).Scratch = n * t.Size()
	}
}

// scalarLoops copies a triangle with no vector loop.
func scalarLoops(w *writer, t dtype.Type) {
	w.loop(j, p0, func() {
		w.nest(&kernel.Loop{Var: i, From: j.Plus(1), To: p0}, func() {
			w.store(at(1, j.Mul(p0).Add(i)), w.load(t, at(0, i.Mul(p0).Add(j))))
		})
	})
	for _, n := range []int{0, 1, 6} {
		w.launch(1, []int{n}, w.noise(t, n*n), w.noise(t, n*n))
	}
}

// indices stores every kind of index expression, from inside a vector loop and from outside.
func indices(w *writer) {
	kinds := func(x dim.Expr) []dim.Expr {
		return []dim.Expr{
			x, x.Mul(p1).Plus(1 << 30).Times(8), x.Mul(x).Neg(), x.Add(p1).Div(p2), p1.Div(x), x.Add(p1).Mod(dim.Const(8)),
			x.Plus(-20).Div(dim.Const(7)), dim.Min(x, p2), dim.Max(x.Neg(), p1), dim.Broadcast(x, p2), dim.Broadcast(p2, x),
		}
	}
	count := len(kinds(i))
	for n, e := range kinds(task) {
		w.store(at(0, task.Times(count).Plus(n)), w.index(e))
	}
	w.vector(i, p0, func() {
		for n, e := range kinds(i) {
			w.store(at(1, task.Times(count).Plus(n).Mul(p0).Add(i)), w.index(e))
		}
	})
	for _, p := range [][]int{{70, 5, 3}, {9, -31, 4}, {33, 6, -5}, {5, math.MaxInt32, 0}, {17, 0, 1}} {
		w.launch(3, p, w.noise(dtype.Int64, 3*count), w.noise(dtype.Int64, 3*count*p[0]))
	}
}

func guardCases() []Case {
	return forEachSize("guard", builder{"pad", pad(dim.One, 1)}, builder{"pad_strided", pad(p3, 1, 2, -1, 0)},
		builder{"image", paddedImage}, builder{"concat", concat}, builder{"uniform", uniformGuard})
}

// pad reads p1 elements with p2 of padding before them, at a stride that may be p3.
func pad(stride dim.Expr, strides ...int) func(*writer, dtype.Type) {
	return func(w *writer, t dtype.Type) {
		fill, from := w.load(t, at(1, dim.Expr{})), i.Mul(stride).Sub(p2)
		w.vector(i, p0, func() { w.store(at(2, i), w.loadIf(at(0, from), fill, kernel.Guard{Index: from, Extent: p1})) })
		for _, s := range strides {
			for _, p := range [][]int{{5, 0, 1}, {5, 3, 1}, {16, 16, 0}, {40, 9, 17}, {200, 150, 3}, {200, 20, 130}, {70, 90, -50}} {
				w.launch(1, append(p, s), w.noise(t, p[1]), w.noise(t, 1), w.noise(t, p[0]))
			}
		}
	}
}

// paddedImage has two guards, neither linear in the lane.
func paddedImage(w *writer, t dtype.Type) {
	width := p1.Plus(3)
	y, x := i.Div(width).Plus(-1), i.Mod(width).Plus(-2)
	w.vector(i, p0.Plus(2).Mul(width), func() {
		guards := []kernel.Guard{{Index: y, Extent: p0}, {Index: x, Extent: p1}}
		w.store(at(1, i), w.loadIf(at(0, y.Mul(p1).Add(x)), w.constant(t, 1), guards...))
	})
	for _, s := range [][]int{{0, 0}, {1, 1}, {4, 5}, {3, 40}} {
		w.launch(1, s, w.noise(t, s[0]*s[1]), w.noise(t, (s[0]+2)*(s[1]+3)))
	}
}

// concat takes one load as the Else of the next.
func concat(w *writer, t dtype.Type) {
	w.vector(i, p0.Add(p1), func() {
		first := w.loadIf(at(0, i), w.constant(t, 0), kernel.Guard{Index: i, Extent: p0})
		w.store(at(2, i), w.loadIf(at(1, i.Sub(p0)), first, kernel.Guard{Index: i.Sub(p0), Extent: p1}))
	})
	for _, s := range [][]int{{0, 3}, {3, 0}, {5, 6}, {16, 16}, {70, 99}} {
		w.launch(1, s, w.noise(t, s[0]), w.noise(t, s[1]), w.noise(t, s[0]+s[1]))
	}
}

// uniformGuard pads with whole rows, and guards one element that all lanes share.
func uniformGuard(w *writer, t dtype.Type) {
	row, here := task.Plus(-1), task.Mul(p0).Add(i)
	inside := kernel.Guard{Index: row, Extent: p1}
	fill := w.loadIf(at(1, row), w.constant(t, 1), inside)
	w.vector(i, p0, func() {
		w.store(at(2, here), w.loadIf(at(0, row.Mul(p0).Add(i)), fill, inside))
		w.store(at(3, here), w.loadIf(at(1, row), w.constant(t, 0), inside, kernel.Guard{Index: i.Plus(-2), Extent: p1}))
	})
	for _, n := range []int{1, 19, 70} {
		w.launch(4, []int{n, 2}, w.noise(t, 2*n), w.noise(t, 2), w.noise(t, 4*n), w.noise(t, 4*n))
	}
}
