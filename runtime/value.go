package runtime

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Value is a row-major tensor, or a sequence, optional or map of other values.
type Value value.Opaque

// Values are the inputs or outputs of a run, by name.
type Values map[string]*Value

// Element is the set of Go types that the elements of a tensor can have. Tensors of other types,
// such as float16, are made with Convert or Raw, and read with Convert or Bytes.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		float32 | float64 | complex64 | complex128 | string
}

func wrap(v *value.Value) *Value     { return (*Value)(value.Hide(v)) }
func (v *Value) inner() *value.Value { return (*value.Opaque)(v).Reveal() }

// Tensor returns a tensor over data, which it does not copy. With no shape it is a scalar. If data
// does not have the shape's number of elements, a run that is given the tensor says so.
func Tensor[T Element](data []T, shape ...int) *Value {
	v := &value.Value{Elem: dtype.Of[T](), Shape: slices.Clone(shape)}
	if texts, ok := any(data).([]string); ok {
		v.Strings = slices.Clip(texts)
	} else {
		v.Data = value.Cast[byte](data)
	}
	return wrap(v)
}

// Raw returns a tensor over the little-endian bytes of its elements, which it does not copy. elem
// is a type's name, such as "float16" or "int4". A type narrower than a byte takes a whole one.
func Raw(elem string, data []byte, shape ...int) (*Value, error) {
	t, ok := dtype.Named(elem)
	if !ok || t == dtype.String {
		return nil, fmt.Errorf("%q is not an element type of a fixed size", elem)
	}
	v := &value.Value{Elem: t, Shape: slices.Clone(shape), Data: slices.Clip(data)}
	if err := v.Check(); err != nil {
		return nil, fmt.Errorf("the tensor %w", err)
	}
	return wrap(v), nil
}

// Sequence returns a sequence of items.
func Sequence(items ...*Value) *Value { return container(value.Sequence, items...) }

// Optional returns an optional that holds item, or an empty one if that is nil.
func Optional(item *Value) *Value {
	if item == nil {
		return container(value.Optional)
	}
	return container(value.Optional, item)
}

// Map returns a map from the elements of one vector to those of another of the same length.
func Map(keys, values *Value) *Value { return container(value.Map, keys, values) }

func container(kind value.Kind, items ...*Value) *Value {
	v := &value.Value{Kind: kind, Items: make([]*value.Value, len(items))}
	for i, item := range items {
		if item != nil {
			v.Items[i] = item.inner()
		}
	}
	return wrap(v)
}

// Data returns the elements of a tensor of Ts, and does not copy them.
func Data[T Element](v *Value) ([]T, error) {
	if v == nil {
		return nil, fmt.Errorf("there is no value to read as %v: it is nil, as for a name that is none of the model's outputs", dtype.Of[T]())
	}
	t := v.inner()
	if t.Kind != value.Tensor || t.Elem != dtype.Of[T]() {
		return nil, fmt.Errorf("a %v cannot be read as %v", v, dtype.Of[T]())
	}
	if t.Where == value.OnDevice {
		return nil, fmt.Errorf("a %v must be downloaded from the GPU to be read", v)
	}
	if t.Elem == dtype.String {
		return value.Cast[T](t.Strings), nil
	}
	return value.Cast[T](t.Data), nil
}

// Kind is "tensor", "sequence", "optional" or "map".
func (v *Value) Kind() string { return v.inner().Kind.String() }

// Elem names the type of a tensor's elements, such as "float32". It is "" for other kinds.
func (v *Value) Elem() string {
	if v.inner().Kind != value.Tensor {
		return ""
	}
	return v.inner().Elem.String()
}

// Shape returns a copy of a tensor's dims.
func (v *Value) Shape() []int { return slices.Clone(v.inner().Shape) }

// Bytes returns the memory of a tensor's elements, in the form that Raw takes. It is empty if they are on a GPU.
func (v *Value) Bytes() []byte { return v.inner().Data }

// Items returns the elements of a sequence, the one or none of an optional, or the keys and the
// values of a map.
func (v *Value) Items() []*Value {
	var items []*Value
	for _, item := range v.inner().Items {
		items = append(items, wrap(item))
	}
	return items
}

// String describes v without its elements: "float32[2 3]".
func (v *Value) String() string {
	t := v.inner()
	if t.Kind != value.Tensor {
		return fmt.Sprintf("%v of %d", t.Kind, len(t.Items))
	}
	return fmt.Sprintf("%v%v", t.Elem, t.Shape)
}
