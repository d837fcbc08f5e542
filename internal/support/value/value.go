// Package value holds concrete values: the constants of a graph, and what a run takes and gives.
package value

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/memory"
)

// Kind tells tensors from the containers that hold them.
type Kind uint8

const (
	Tensor Kind = iota
	Sequence
	Optional
	Map
)

func (k Kind) String() string { return [...]string{"tensor", "sequence", "optional", "map"}[k] }

// Value is a row-major tensor, or a container of other values.
type Value struct {
	Kind    Kind
	Elem    dtype.Type // a sequence may have one too, if all its items are tensors of that type
	Shape   []int
	Data    []byte   // the elements, at any alignment; read-only if it lies in a mapped file
	Strings []string // the elements, if Elem is String

	// Items are a sequence's elements, an optional's one or none, or a map's keys and values as
	// two tensors of one length.
	Items []*Value

	Where  Where
	Device Span
}

// New returns a tensor of zeros. Like memory.Insist, it may panic.
func New(elem dtype.Type, shape ...int) *Value {
	v := &Value{Elem: elem, Shape: shape}
	if elem == dtype.String {
		memory.Insist(int64(v.Len()) * int64(unsafe.Sizeof("")))
		v.Strings = make([]string, v.Len())
	} else {
		memory.Insist(int64(v.Len()) * int64(elem.Size()))
		v.Data = make([]byte, v.Len()*elem.Size())
	}
	return v
}

// Of returns a tensor over data, which it does not copy.
func Of[T dtype.Native](data []T, shape ...int) *Value {
	return &Value{Elem: dtype.Of[T](), Shape: shape, Data: Bytes(data)}
}

// Bytes returns the memory of data.
func Bytes[T dtype.Native](data []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*int(unsafe.Sizeof(*new(T))))
}

// Elems returns the memory of v as a slice of T, which must have the size of v's elements.
func Elems[T dtype.Native](v *Value) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(v.Data))), len(v.Data)/int(unsafe.Sizeof(*new(T))))
}

// Clone returns a copy of v that shares no memory with it.
func (v *Value) Clone() *Value {
	memory.Insist(int64(len(v.Data)))
	c := &Value{Kind: v.Kind, Elem: v.Elem, Shape: slices.Clone(v.Shape), Data: slices.Clone(v.Data), Strings: slices.Clone(v.Strings)}
	for _, item := range v.Items {
		c.Items = append(c.Items, item.Clone())
	}
	return c
}

// Len is the number of elements of a tensor.
func (v *Value) Len() int {
	n := 1
	for _, d := range v.Shape {
		n *= d
	}
	return n
}

// Count returns the number of elements of a shape that comes from outside. It refuses negative
// dims, and counts whose size in bytes could overflow.
func Count(shape []int) (int, error) {
	const most = math.MaxInt / 16
	n, empty := 1, false
	for _, d := range shape {
		switch {
		case d < 0:
			return 0, fmt.Errorf("shape %v has a negative dim", shape)
		case d == 0:
			empty = true
		case n > most/d:
			return 0, fmt.Errorf("shape %v is too large", shape)
		default:
			n *= d
		}
	}
	if empty {
		return 0, nil
	}
	return n, nil
}
