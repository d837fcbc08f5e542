package kerneltest

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// The variables of lookups.
var u, v = dim.Index("u"), dim.Index("v")

func lookupCases() (cases []Case) {
	for _, index := range []dtype.Type{dtype.Int32, dtype.Int64} {
		with := func(name string, build func(*writer, dtype.Type, dtype.Type)) builder {
			return builder{name + "_" + index.String(), func(w *writer, t dtype.Type) { build(w, t, index) }}
		}
		cases = slices.Concat(cases, forEachSize("lookup",
			with("rows", gatherRows), with("lanes", gatherLanes), with("columns", gatherColumns), with("shared", gatherShared), with("scatter", scatter), with("guarded", guardedGather)))
	}
	return cases
}

// indices returns valid indices, and then copies in which one is out of range. So a fault is the
// same whichever lane or task finds it first.
func (w *writer) indices(t dtype.Type, n, extent int) []Buffer {
	all := []Buffer{w.whole(t, n, -extent, extent-1)}
	for _, bad := range []uint64{t.FromInt(int64(extent)), t.FromInt(int64(-extent - 1)), t.Lowest(), t.Highest(), 1 << (t.Bits() / 2)} {
		b := Buffer{t, slices.Clone(all[0].Data)}
		t.Store(b.Data, w.IntN(n), bad)
		all = append(all, b)
	}
	return all
}

// gatherRows looks up one index for all lanes.
func gatherRows(w *writer, t, index dtype.Type) {
	row := kernel.Lookup{Var: u, From: w.load(index, at(1, task)), Extent: p1, Site: 1}
	w.vector(i, p0, func() { w.store(at(2, task.Mul(p0).Add(i)), w.load(t, at(0, u.Mul(p0).Add(i), row))) })
	for _, n := range []int{1, 21, 70} {
		for _, rows := range w.indices(index, 6, 5) {
			w.launch(6, []int{n, 5}, w.noise(t, 5*n), rows, w.noise(t, 6*n))
		}
	}
}

// gatherLanes looks up two indices in each lane.
func gatherLanes(w *writer, t, index dtype.Type) {
	w.vector(i, p0, func() {
		row := kernel.Lookup{Var: u, From: w.load(index, at(1, i)), Extent: dim.Const(3), Site: 1}
		column := kernel.Lookup{Var: v, From: w.load(index, at(2, i)), Extent: p1, Site: 2}
		w.store(at(3, i), w.load(t, at(0, u.Mul(p1).Add(v), row, column)))
	})
	for _, n := range []int{1, 8, 21, 70} {
		for _, columns := range w.indices(index, n, 7) {
			w.launch(1, []int{n, 7}, w.noise(t, 21), w.whole(index, n, -3, 2), columns, w.noise(t, n))
		}
	}
	w.launch(1, []int{0, 0}, w.noise(t, 0), w.noise(index, 0), w.noise(index, 0), w.noise(t, 0))
	w.launch(1, []int{1, 0}, w.noise(t, 0), w.whole(index, 1, 0, 0), w.whole(index, 1, 0, 0), w.noise(t, 1))
}

// gatherColumns looks up a plane for all lanes and a row for each, which has a column of its own.
// The rows lie backwards.
func gatherColumns(w *writer, t, index dtype.Type) {
	plane := kernel.Lookup{Var: u, From: w.load(index, at(1, dim.Expr{})), Extent: dim.Const(2), Site: 1}
	w.vector(i, p0, func() {
		row := kernel.Lookup{Var: v, From: w.load(index, at(2, i)), Extent: dim.Const(5), Site: 2}
		w.store(at(3, i), w.load(t, at(0, u.Times(5).Plus(4).Sub(v).Mul(p0).Add(i), plane, row)))
	})
	for _, n := range []int{1, 21, 70} {
		for _, rows := range w.indices(index, n, 5) {
			w.launch(1, []int{n}, w.noise(t, 10*n), w.whole(index, 1, -2, 1), rows, w.noise(t, n))
		}
	}
}

// gatherShared takes two columns for each lane from all of p1 rows, in a loop within the vector loop.
func gatherShared(w *writer, t, index dtype.Type) {
	w.vector(i, p0, func() {
		left := kernel.Lookup{Var: u, From: w.load(index, at(1, i)), Extent: p2, Site: 1}
		right := kernel.Lookup{Var: v, From: w.load(index, at(2, i)), Extent: p2, Site: 2}
		w.loop(j, p1, func() {
			w.store(at(3, j.Mul(p0).Add(i)), w.load(t, at(0, j.Mul(p2).Add(u), left)))
			w.store(at(4, j.Mul(p0).Add(i)), w.load(t, at(0, j.Mul(p2).Add(v), right)))
		})
	})
	for _, n := range []int{1, 21, 150} {
		w.launch(1, []int{n, 3, 9}, w.noise(t, 27), w.whole(index, n, -9, 8), w.whole(index, n, 0, 8), w.noise(t, 3*n), w.noise(t, 3*n))
	}
}

// scatter gives each lane a column of its own, and lets later rows overwrite earlier ones.
func scatter(w *writer, t, index dtype.Type) {
	w.loop(j, p1, func() {
		w.vector(i, p0, func() {
			here := j.Mul(p0).Add(i)
			row := kernel.Lookup{Var: u, From: w.load(index, at(1, here)), Extent: p1, Site: 3}
			w.store(at(2, u.Mul(p0).Add(i), row), w.load(t, at(0, here)))
		})
	})
	for _, n := range []int{1, 21, 70} {
		for _, rows := range w.indices(index, 4*n, 4) {
			w.launch(1, []int{n, 4}, w.noise(t, 4*n), rows, w.noise(t, 4*n))
		}
	}
}

// guardedGather pads a gather. An index in the padding is out of range, and is not looked at.
func guardedGather(w *writer, t, index dtype.Type) {
	w.vector(i, p0.Plus(5), func() {
		inside := kernel.Guard{Index: i.Plus(-2), Extent: p0}
		l := kernel.Lookup{Var: u, From: w.loadIf(at(1, inside.Index), w.constant(index, 99), inside), Extent: p1, Site: 1}
		w.store(at(2, i), w.loadIf(at(0, u, l), w.constant(t, 1), inside))
	})
	for _, n := range []int{1, 21, 70} {
		for _, from := range w.indices(index, n, 6) {
			w.launch(1, []int{n, 6}, w.noise(t, 6), from, w.noise(t, n+5))
		}
	}
}

// boundFromData has each task number as many elements of its row as a Lookup says.
func boundFromData(w *writer) {
	w.add(&kernel.Lookup{Var: j, From: w.load(dtype.Int64, at(0, task)), Extent: p0.Plus(1), Site: 1})
	w.add(&kernel.Prefetch{From: at(1, task.Plus(9).Mul(p0)).Address, Type: dtype.Int64, Count: 40}) // past the end
	w.vector(i, j, func() { w.store(at(1, task.Mul(p0).Add(i)), w.index(i)) })
	for _, longest := range []int{0, 40, 99} {
		w.launch(9, []int{40}, w.whole(dtype.Int64, 9, 0, longest), w.noise(dtype.Int64, 9*40))
	}
}
