package standalone

import (
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Tensor is an array with its elements in row-major order. A scalar has no Shape and one element.
// An element of a type that Go lacks, such as float16, is held as its bits.
type Tensor[T any] struct {
	Shape []int
	Data  []T
}

// Map holds a value for each key.
type Map[K, V any] struct {
	Keys   []K
	Values []V
}

// A Codec converts between a Go type of the API and the values of a plan.
type Codec[T any] struct {
	// Encode makes v a value over the memory of x, which is yet to be checked.
	Encode func(v *value.Value, x T)
	// Decode returns v over the same memory, unless it is a container, whose items are copied.
	Decode func(v *value.Value) T
}

// Encoded returns x as a new value.
func (c Codec[T]) Encoded(x T) *value.Value {
	v := new(value.Value)
	c.Encode(v, x)
	return v
}

// recast returns the memory of s, and its spare capacity, as elements of another type.
func recast[To, From any](s []From) []To {
	var to To
	var from From
	scale := func(n int) int { return n * int(unsafe.Sizeof(from)) / int(unsafe.Sizeof(to)) }
	if scale(cap(s)) == 0 {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), scale(cap(s)))[:scale(len(s))]
}

func (t Tensor[T]) value() value.Value {
	if _, ok := any(t.Data).([]string); ok {
		return value.Value{Shape: t.Shape, Strings: recast[string](t.Data)}
	}
	return value.Value{Shape: t.Shape, Data: recast[byte](t.Data)}
}

// TensorOf is the codec of tensors.
func TensorOf[T any](elem dtype.Type) Codec[Tensor[T]] {
	return Codec[Tensor[T]]{
		Encode: func(v *value.Value, t Tensor[T]) {
			*v = t.value()
			v.Elem = elem
		},
		Decode: func(v *value.Value) Tensor[T] {
			if elem == dtype.String {
				return Tensor[T]{v.Shape, recast[T](v.Strings)}
			}
			return Tensor[T]{v.Shape, recast[T](v.Data)}
		},
	}
}

// Lend offers the memory of t for an output.
func Lend[T any](output *value.Value, t Tensor[T]) { *output = t.value() }

// SequenceOf is the codec of sequences.
func SequenceOf[T any](item Codec[T]) Codec[[]T] {
	return Codec[[]T]{
		Encode: func(v *value.Value, items []T) {
			*v = value.Value{Kind: value.Sequence}
			for _, x := range items {
				v.Items = append(v.Items, item.Encoded(x))
			}
		},
		Decode: func(v *value.Value) (items []T) {
			for _, x := range v.Items {
				items = append(items, item.Decode(x.Clone()))
			}
			return items
		},
	}
}

// OptionalOf is the codec of optionals. An empty one is nil.
func OptionalOf[T any](item Codec[T]) Codec[*T] {
	return Codec[*T]{
		Encode: func(v *value.Value, x *T) {
			if *v = (value.Value{Kind: value.Optional}); x != nil {
				v.Items = []*value.Value{item.Encoded(*x)}
			}
		},
		Decode: func(v *value.Value) *T {
			if len(v.Items) == 0 {
				return nil
			}
			x := item.Decode(v.Items[0].Clone())
			return &x
		},
	}
}

// MapOf is the codec of maps.
func MapOf[K, V any](keys Codec[Tensor[K]], values Codec[Tensor[V]]) Codec[Map[K, V]] {
	return Codec[Map[K, V]]{
		Encode: func(v *value.Value, m Map[K, V]) {
			shape := []int{len(m.Keys)}
			*v = value.Value{Kind: value.Map, Items: []*value.Value{
				keys.Encoded(Tensor[K]{shape, m.Keys}), values.Encoded(Tensor[V]{shape, m.Values}),
			}}
		},
		Decode: func(v *value.Value) Map[K, V] {
			return Map[K, V]{keys.Decode(v.Items[0].Clone()).Data, values.Decode(v.Items[1].Clone()).Data}
		},
	}
}
