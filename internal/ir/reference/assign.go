package reference

import "slices"

// tile is the side of the squares in which a transpose moves: 16 KiB of float32, half of a
// first-level cache. See BenchmarkTranspose.
const tile = 64

var assignBySize = map[int]func(dst, src array){
	1: assignAs[uint8], 2: assignAs[uint16], 4: assignAs[uint32], 8: assignAs[uint64], 16: assignAs[[2]uint64],
}

// assign copies src to dst, which has the same shape. Weights are packed through it, so it alone
// in this package is written for speed.
func assign(dst, src array) {
	if dst.len() > 0 {
		assignBySize[dst.base.Elem.Size()](dst, src)
	}
}

func assignAs[T any](dst, src array) {
	dst, src = mergeAxes(dst, src)
	// The two inner loops take the last axis, and the one along which src is contiguous.
	last := len(src.shape) - 1
	if along := slices.Index(src.strides, 1); along >= 0 && along != last {
		dst, src = dst.last(along, last), src.last(along, last)
	}
	var starts []int
	for _, start := range dst.axes(0, last-1).offsets() {
		starts = append(starts, start)
	}
	to := plane[T]{memory[T](dst), 0, dst.strides[last-1], dst.strides[last]}
	from := plane[T]{memory[T](src), 0, src.strides[last-1], src.strides[last]}
	rows, columns := src.shape[last-1], src.shape[last]
	var square []T
	if from.row == 1 && from.column > 1 && rows*columns >= tile {
		square = make([]T, min(rows, tile)*min(columns, tile))
	}
	for i, start := range src.axes(0, last-1).offsets() {
		if to.start, from.start = starts[i], start; square == nil {
			to.assign(from, rows, columns)
			continue
		}
		// Going through a square reads and writes whole cache lines. Rows that are a power of two
		// apart would otherwise evict each other.
		for top := 0; top < rows; top += tile {
			for left := 0; left < columns; left += tile {
				height, width := min(tile, rows-top), min(tile, columns-left)
				through := plane[T]{square, 0, 1, height}
				through.flipped().assign(from.at(top, left).flipped(), width, height)
				to.at(top, left).assign(through, height, width)
			}
		}
	}
}

// plane is two axes of an array, by their strides.
type plane[T any] struct {
	elements           []T
	start, row, column int
}

func (p plane[T]) at(row, column int) plane[T] {
	return plane[T]{p.elements, p.start + row*p.row + column*p.column, p.row, p.column}
}

func (p plane[T]) flipped() plane[T] { return plane[T]{p.elements, p.start, p.column, p.row} }

func (p plane[T]) assign(from plane[T], rows, columns int) {
	for row := range rows {
		assignRun(p.elements, from.elements, p.start+row*p.row, from.start+row*from.row, p.column, from.column, columns)
	}
}

func assignRun[T any](to, from []T, i, j, toStep, fromStep, n int) {
	if toStep == 1 && fromStep == 1 {
		copy(to[i:i+n], from[j:j+n])
		return
	}
	for range n {
		to[i] = from[j]
		i, j = i+toStep, j+fromStep
	}
}

// mergeAxes drops axes of size 1 and joins those that follow each other in both arrays. It leaves
// at least two.
func mergeAxes(a, b array) (array, array) {
	shape, stridesA, stridesB := []int{1, 1}, []int{0, 0}, []int{0, 0}
	for axis, size := range a.shape {
		x, y, last := a.strides[axis], b.strides[axis], len(shape)-1
		switch {
		case size == 1:
		case stridesA[last] == x*size && stridesB[last] == y*size:
			shape[last], stridesA[last], stridesB[last] = shape[last]*size, x, y
		default:
			shape, stridesA, stridesB = append(shape, size), append(stridesA, x), append(stridesB, y)
		}
	}
	return array{a.base, shape, stridesA, a.offset}, array{b.base, shape, stridesB, b.offset}
}
