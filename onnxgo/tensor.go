package onnxgo

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"gorgonia.org/tensor"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/value"
)

// An element is a type that both kinds of tensor can hold.
type element struct {
	elem    dtype.Type
	theirs  tensor.Dtype
	fill    func(v *value.Value, data any) // from what Tensor.Data gives
	backing func(v *smelt.Value) (any, error)
}

var elements = []element{
	elementOf[float32](dtype.Float32, tensor.Float32),
	elementOf[float64](dtype.Float64, tensor.Float64),
	elementOf[int8](dtype.Int8, tensor.Int8),
	elementOf[int16](dtype.Int16, tensor.Int16),
	elementOf[int32](dtype.Int32, tensor.Int32),
	elementOf[int64](dtype.Int64, tensor.Int64),
	elementOf[uint8](dtype.Uint8, tensor.Uint8),
	elementOf[uint16](dtype.Uint16, tensor.Uint16),
	elementOf[uint32](dtype.Uint32, tensor.Uint32),
	elementOf[uint64](dtype.Uint64, tensor.Uint64),
	elementOf[complex64](dtype.Complex64, tensor.Complex64),
	elementOf[complex128](dtype.Complex128, tensor.Complex128),
	elementOf[bool](dtype.Bool, tensor.Bool),
	elementOf[string](dtype.String, tensor.String),
}

func elementOf[T smelt.Element](elem dtype.Type, theirs tensor.Dtype) element {
	fill := func(v *value.Value, data any) {
		all, ok := data.([]T)
		if !ok { // a scalar, or a vector of one
			all = []T{data.(T)}
		}
		if v.Strings, ok = any(all).([]string); !ok {
			v.Data = unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(all))), len(all)*elem.Size())
		}
	}
	return element{elem, theirs, fill, func(v *smelt.Value) (any, error) { return smelt.Data[T](v) }}
}

// valueOf shares the memory of t, unless that is a view or is not row-major.
func valueOf(t tensor.Tensor) (*value.Value, error) {
	dense, ok := t.(*tensor.Dense)
	if !ok || dense == nil {
		return nil, errors.New("is missing, or is not a dense tensor")
	}
	i := slices.IndexFunc(elements, func(e element) bool { return e.theirs == t.Dtype() })
	if i < 0 {
		return nil, fmt.Errorf("has elements of type %v, which ONNX lacks", t.Dtype())
	}
	v := &value.Value{Elem: elements[i].elem, Shape: slices.Clone([]int(t.Shape()))}
	if v.Len() == 0 {
		return v, nil
	}
	elements[i].fill(v, dense.Data())
	held := len(v.Strings) + len(v.Data)/max(v.Elem.Size(), 1)
	if v.Len() > 1 && (dense.IsMaterializable() || dense.DataOrder().IsColMajor()) {
		return gathered(v, dense.Strides(), held)
	}
	if held != v.Len() {
		return nil, fmt.Errorf("has shape %v, but %d elements", v.Shape, held)
	}
	return v, nil
}

// gathered returns the row-major copy of v, whose memory holds its elements at the given strides.
func gathered(v *value.Value, strides []int, held int) (*value.Value, error) {
	places := []int{0}
	for axis, size := range v.Shape {
		stride := strides[min(axis, len(strides)-1)] // a row or a column has only one
		next := make([]int, 0, len(places)*size)
		for _, place := range places {
			for i := range size {
				next = append(next, place+i*stride)
			}
		}
		places = next
	}
	if slices.Min(places) < 0 || slices.Max(places) >= held {
		return nil, fmt.Errorf("has shape %v and strides %v, but %d elements", v.Shape, strides, held)
	}
	copied := library.Pick(v, places)
	copied.Shape = v.Shape
	return copied, nil
}

func public(v *value.Value) *smelt.Value { return (*smelt.Value)(value.Hide(v)) }

// tensorOf shares the memory of v.
func tensorOf(v *smelt.Value) (tensor.Tensor, error) {
	i := slices.IndexFunc(elements, func(e element) bool { return e.elem.String() == v.Elem() })
	if i < 0 {
		return nil, fmt.Errorf("is %v, which a tensor of gorgonia cannot hold: use the model's own Run", v)
	}
	if slices.Contains(v.Shape(), 0) {
		// Gorgonia panics if it has to allocate no elements, but takes a backing that has none.
		none := reflect.MakeSlice(reflect.SliceOf(elements[i].theirs.Type), 0, 1)
		return tensor.New(tensor.WithShape(v.Shape()...), tensor.WithBacking(none.Interface())), nil
	}
	backing, err := elements[i].backing(v)
	if err != nil {
		return nil, err
	}
	t := tensor.New(tensor.WithBacking(backing))
	return t, t.Reshape(v.Shape()...)
}
