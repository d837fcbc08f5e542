package reference

import (
	"sort"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
)

// places returns, for each element of the indices, the offset in data that it stands for.
func (s *scope) places(from []int, data array, indices []array) []int64 {
	followed := array{shape: indices[0].shape, strides: make([]int, len(indices[0].shape)), offset: data.offset}
	places := memory[int64](s.alloc(dtype.Int64, followed.shape))
	for axis, source := range from {
		if source != graph.Indexed {
			followed.strides[source] = data.strides[axis]
			continue
		}
		index, size := indices[0], int64(data.shape[axis])
		for i, at := range index.offsets() {
			j := index.base.Elem.Int(index.base.Elem.Load(index.base.Data, at))
			if j < -size || j >= size {
				graph.Failf("index %d is out of range for a dim of %d", j, size)
			}
			if j < 0 {
				j += size
			}
			places[i] += j * int64(data.strides[axis])
		}
		indices = indices[1:]
	}
	for i, at := range followed.offsets() {
		places[i] += int64(at)
	}
	return places
}

func (s *scope) gather(op graph.Gather, data array, indices []array) array {
	out, size := s.alloc(data.base.Elem, indices[0].shape), data.base.Elem.Size()
	for i, at := range s.places(op.From, data, indices) {
		copy(out.base.Data[i*size:], data.base.Data[int(at)*size:][:size])
	}
	return out
}

func (s *scope) scatter(op graph.Scatter, data, updates array, indices []array) array {
	out, size, elements := s.copyOf(data), data.base.Elem.Size(), s.dense(updates).Data
	for i, at := range s.places(op.From, out, indices) {
		copy(out.base.Data[int(at)*size:], elements[i*size:][:size])
	}
	return out
}

func (w wide[T]) scatter(op graph.Scatter, data, updates array, indices []array) array {
	out, elements := w.widen(data), memory[T](w.widen(updates))
	into, combine := memory[T](out), combiner[T](op.By)
	for i, at := range w.places(op.From, out, indices) {
		into[at] = combine(into[at], elements[i])
	}
	return out
}

func (w wide[T]) search(op graph.Search, rows, values array) array {
	out, rank := w.alloc(dtype.Int64, values.shape), len(values.shape)
	if out.len() == 0 {
		return out
	}
	rows.base = w.widen(whole(rows.base)).base
	elements, sought := memory[T](rows), memory[T](w.widen(values))
	for i, start := range rows.axes(0, rank).offsets() {
		at := func(j int) T { return elements[start+j*rows.strides[rank]] }
		memory[int64](out)[i] = int64(bisect(op.For, rows.shape[rank], at, sought[i]))
	}
	return out
}

func bisect[T number](target graph.Target, n int, at func(int) T, x T) int {
	before := func(a, b T) bool { return a < b || !isNaN(a) && isNaN(b) }
	switch target {
	case graph.LowerBound:
		return sort.Search(n, func(j int) bool { return !before(at(j), x) })
	case graph.UpperBound:
		return sort.Search(n, func(j int) bool { return before(x, at(j)) })
	}
	for low, high := 0, n-1; low <= high; {
		switch middle := (low + high) / 2; {
		case at(middle) == x:
			return middle
		case before(at(middle), x):
			low = middle + 1
		default:
			high = middle - 1
		}
	}
	return -1
}
