package standalone

import (
	"slices"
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
	// Encode checks x, which label names, and makes v a value over its memory.
	Encode func(v *value.Value, label string, x T)
	// Decode returns v over the same memory, unless it is a container, whose items are copied.
	Decode func(v *value.Value) T
}

// Encoded returns x as a new value.
func (c Codec[T]) Encoded(label string, x T) *value.Value {
	v := new(value.Value)
	c.Encode(v, label, x)
	return v
}

// Owned returns x as a value that shares no memory with it.
func (c Codec[T]) Owned(label string, x T) *value.Value { return c.Encoded(label, x).Clone() }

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
		Encode: func(v *value.Value, label string, t Tensor[T]) {
			n, err := value.Count(t.Shape)
			if Succeed(label, err); n != len(t.Data) {
				failf("%s has %d elements, but its shape %v has %d", label, len(t.Data), t.Shape, n)
			}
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

// Lend lets an output be written in the memory of t, unless an input lies there.
func Lend[T any](output *value.Value, t Tensor[T], inputs []*value.Value) {
	if *output = t.value(); overlaps(output, inputs) {
		*output = value.Value{}
	}
}

func overlaps(v *value.Value, others []*value.Value) bool {
	return slices.ContainsFunc(others, func(o *value.Value) bool {
		return shares(v.Data, o.Data) || shares(v.Shape, o.Shape) || shares(v.Strings, o.Strings) || overlaps(v, o.Items)
	})
}

// shares reports whether the capacity of a reaches the elements of b.
func shares[T any](a, b []T) bool {
	x, y := recast[byte](a), recast[byte](b)
	return address(x) < address(y)+uintptr(len(y)) && address(y) < address(x)+uintptr(cap(x))
}

// SequenceOf is the codec of sequences.
func SequenceOf[T any](item Codec[T]) Codec[[]T] {
	return Codec[[]T]{
		Encode: func(v *value.Value, label string, items []T) {
			*v = value.Value{Kind: value.Sequence}
			for _, x := range items {
				v.Items = append(v.Items, item.Encoded("an item of "+label, x))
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
		Encode: func(v *value.Value, label string, x *T) {
			if *v = (value.Value{Kind: value.Optional}); x != nil {
				v.Items = []*value.Value{item.Encoded(label, *x)}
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
		Encode: func(v *value.Value, label string, m Map[K, V]) {
			shape := []int{len(m.Keys)}
			*v = value.Value{Kind: value.Map, Items: []*value.Value{
				keys.Encoded(label, Tensor[K]{shape, m.Keys}), values.Encoded(label, Tensor[V]{shape, m.Values}),
			}}
		},
		Decode: func(v *value.Value) Map[K, V] {
			return Map[K, V]{keys.Decode(v.Items[0].Clone()).Data, values.Decode(v.Items[1].Clone()).Data}
		},
	}
}
