package reference

import (
	"iter"
	"slices"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	system "github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// array is a view of a value. Views wait until an op reads them, so that searching one row for
// many values does not first repeat the row for each.
type array struct {
	base           *value.Value
	shape, strides []int
	offset         int // in elements, as strides are
}

func whole(v *value.Value) array { return array{base: v}.reshaped(v.Shape) }

func wholeAll(values []*value.Value) []array {
	arrays := make([]array, len(values))
	for i, v := range values {
		arrays[i] = whole(v)
	}
	return arrays
}

// reshaped gives a row-major array another shape.
func (a array) reshaped(shape []int) array {
	a.shape, a.strides = shape, make([]int, len(shape))
	stride := 1
	for axis, size := range slices.Backward(shape) {
		a.strides[axis], stride = stride, stride*size
	}
	return a
}

func (a array) transposed(perm []int) array {
	a.shape, a.strides = graph.Permute(a.shape, perm), graph.Permute(a.strides, perm)
	return a
}

// last moves axes to the end.
func (a array) last(axes ...int) array {
	others := slices.DeleteFunc(graph.Axes(len(a.shape)), func(axis int) bool { return slices.Contains(axes, axis) })
	return a.transposed(append(others, axes...))
}

func (a array) broadcast(shape []int) array {
	strides := make([]int, len(shape))
	for axis, size := range a.shape {
		if size != 1 {
			strides[axis] = a.strides[axis]
		}
	}
	return array{a.base, shape, strides, a.offset}
}

func (a array) sliced(axis, start, step, size int) array {
	stride := a.strides[axis]
	return array{a.base, graph.With(a.shape, axis, size), graph.With(a.strides, axis, stride*step), a.offset + start*stride}
}

func (a array) windows(op graph.Window, positions, taps int) array {
	w := a.sliced(op.Axis, 0, op.Stride, positions)
	w.shape, w.strides = append(w.shape, taps), append(w.strides, a.strides[op.Axis]*op.Dilation)
	return w
}

// axes keeps the axes from one up to another, and stays at index 0 on the rest.
func (a array) axes(from, to int) array {
	return array{a.base, a.shape[from:to], a.strides[from:to], a.offset}
}

func (a array) len() int {
	n, _ := value.Count(a.shape)
	return n
}

// offsets yields the number of each element in row-major order, and its place in the base.
func (a array) offsets() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		index, offset := make([]int, len(a.shape)), a.offset
		for i := range a.len() {
			if !yield(i, offset) {
				return
			}
			for axis := len(index) - 1; axis >= 0; axis-- {
				offset += a.strides[axis]
				if index[axis]++; index[axis] < a.shape[axis] {
					break
				}
				index[axis], offset = 0, offset-a.shape[axis]*a.strides[axis]
			}
		}
	}
}

// afford refuses a tensor that is over the limit.
func (s *scope) afford(elem dtype.Type, shape []int) {
	n, err := value.Count(shape)
	check(err)
	if bytes := int64(n) * int64(elem.Size()); bytes > s.MaxBytes {
		graph.FailPastLimit("a tensor %v%v needs %d bytes of memory, which is over the limit of %d", elem, shape, bytes, s.MaxBytes)
	}
	check(system.Obtainable(int64(n) * int64(elem.Size())))
}

func (s *scope) alloc(elem dtype.Type, shape []int) array {
	s.afford(elem, shape)
	return whole(value.New(elem, shape...))
}

// dense returns the elements of a in row-major order, with no copy if they already lie so.
func (s *scope) dense(a array) *value.Value {
	size, packed := a.base.Elem.Size(), a.reshaped(a.shape)
	if a.base.Kind != value.Tensor || size == 0 {
		return a.base
	}
	for axis, stride := range a.strides {
		if a.len() == 0 || a.shape[axis] != 1 && stride != packed.strides[axis] {
			return s.copyOf(a).base
		}
	}
	return &value.Value{Elem: a.base.Elem, Shape: a.shape, Data: a.base.Data[a.offset*size:][:a.len()*size]}
}

func (s *scope) denseAll(arrays []array) []*value.Value {
	values := make([]*value.Value, len(arrays))
	for i, a := range arrays {
		values[i] = s.dense(a)
	}
	return values
}

func (s *scope) copyOf(a array) array {
	out := s.alloc(a.base.Elem, a.shape)
	assign(out, a)
	return out
}

// memory returns the whole base of a, whose elements have the size of a T.
func memory[T any](a array) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(a.base.Data))), len(a.base.Data)/int(unsafe.Sizeof(*new(T))))
}
