package value

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
)

// Check reports whether a value from outside is whole. The error completes a sentence about it.
func (v *Value) Check() error {
	if v == nil {
		return errors.New("is nil")
	}
	for i, item := range v.Items {
		if err := item.Check(); err != nil {
			return fmt.Errorf("has an item %d that %w", i, err)
		} else if item.Where == OnDevice {
			return fmt.Errorf("has an item %d that is on the GPU, where containers cannot be", i)
		}
	}
	if v.Kind == Map && (len(v.Items[0].Shape) != 1 || len(v.Items[1].Shape) == 0 || v.Items[0].Shape[0] != v.Items[1].Shape[0]) {
		return fmt.Errorf("has keys of shape %v, but values of shape %v", v.Items[0].Shape, v.Items[1].Shape)
	}
	if v.Kind != Tensor {
		return nil
	}
	switch n, err := Count(v.Shape); {
	case v.Elem == dtype.Invalid:
		return errors.New("holds nothing")
	case err != nil:
		return fmt.Errorf("is not valid: its %w", err)
	case v.Elem == dtype.String && len(v.Strings) != n:
		return fmt.Errorf("has %d elements, but its shape %v takes %d", len(v.Strings), v.Shape, n)
	case v.Where == OnDevice && v.Device.Block.Address == 0:
		return errors.New("was on the GPU, and has been freed")
	case v.Where != OnDevice && len(v.Data) != n*v.Elem.Size():
		return fmt.Errorf("has %g elements, but its shape %v takes %d", float64(len(v.Data))/float64(v.Elem.Size()), v.Shape, n)
	}
	return nil
}

// Cast returns the memory of data as a slice of another type.
func Cast[To, From any](data []From) []To {
	n := len(data) * int(unsafe.Sizeof(*new(From))) / int(unsafe.Sizeof(*new(To)))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(data))), n)
}

// Same reports whether two values have the same type, shape and bits.
func Same(a, b *Value) bool {
	return a.Kind == b.Kind && a.Elem == b.Elem && slices.Equal(a.Shape, b.Shape) && string(a.Data) == string(b.Data) &&
		slices.Equal(a.Strings, b.Strings) && slices.EqualFunc(a.Items, b.Items, Same)
}
