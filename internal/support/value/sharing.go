package value

import (
	"fmt"
	"unsafe"
)

// Overlaps reports whether all the memory that v has room in meets that of any of others, of which
// some may be nil.
func (v *Value) Overlaps(others []*Value) bool {
	for _, other := range others {
		if other == nil {
			continue
		}
		if v.Device.Block != nil && v.Device.Block == other.Device.Block ||
			meet(v.Data, other.Data) || meet(v.Strings, other.Strings) || meet(v.Shape, other.Shape) ||
			other.Items != nil && v.Overlaps(other.Items) {
			return true
		}
	}
	return false
}

func meet[T any](a, b []T) bool {
	if cap(a) == 0 {
		return false
	}
	size := unsafe.Sizeof(*new(T))
	x, y := uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return x < y+uintptr(cap(b))*size && y < x+uintptr(cap(a))*size
}

// Adopt checks the results of a user's function, and replaces each with a copy: they may be its
// arguments, or memory that it uses again.
func Adopt(results ...*Value) ([]*Value, error) {
	for i, v := range results {
		if err := v.Check(); err != nil {
			return nil, fmt.Errorf("result %d %w", i, err)
		}
		results[i] = v.Clone()
	}
	return results, nil
}

// Blanks returns n values that hold nothing.
func Blanks(n int) []*Value {
	values := make([]*Value, n)
	for i := range values {
		values[i] = new(Value)
	}
	return values
}

// Become makes v the same value as from, over the same elements. It keeps its own memory for the shape.
func (v *Value) Become(from *Value) {
	shape := append(v.Shape[:0], from.Shape...)
	*v = *from
	v.Shape = shape
}
