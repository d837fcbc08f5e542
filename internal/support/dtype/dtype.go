// Package dtype names the element types of tensors and says how each is stored.
//
// Elements are little-endian and take whole bytes: a type narrower than a byte takes one, with
// the signed integers sign-extended. A bool is the byte 0 or 1.
package dtype

import (
	"fmt"
	"reflect"
)

// Type is an element type. Its values are those of ONNX's TensorProto.DataType.
type Type uint8

const (
	Invalid Type = iota
	Float32
	Uint8
	Int8
	Uint16
	Int16
	Int32
	Int64
	String
	Bool
	Float16
	Float64
	Uint32
	Uint64
	Complex64
	Complex128
	BFloat16
	Float8E4M3FN
	Float8E4M3FNUZ
	Float8E5M2
	Float8E5M2FNUZ
	Uint4
	Int4
	Float4E2M1
	Float8E8M0
	Uint2
	Int2
	count
)

type class uint8

const (
	other class = iota
	float
	signed
	unsigned
)

var table = [count]struct {
	name  string
	bits  int
	class class
}{
	Invalid:        {"invalid", 0, other},
	Bool:           {"bool", 8, other},
	String:         {"string", 0, other},
	Complex64:      {"complex64", 64, other},
	Complex128:     {"complex128", 128, other},
	Int2:           {"int2", 2, signed},
	Int4:           {"int4", 4, signed},
	Int8:           {"int8", 8, signed},
	Int16:          {"int16", 16, signed},
	Int32:          {"int32", 32, signed},
	Int64:          {"int64", 64, signed},
	Uint2:          {"uint2", 2, unsigned},
	Uint4:          {"uint4", 4, unsigned},
	Uint8:          {"uint8", 8, unsigned},
	Uint16:         {"uint16", 16, unsigned},
	Uint32:         {"uint32", 32, unsigned},
	Uint64:         {"uint64", 64, unsigned},
	Float4E2M1:     {"float4e2m1", 4, float},
	Float8E4M3FN:   {"float8e4m3fn", 8, float},
	Float8E4M3FNUZ: {"float8e4m3fnuz", 8, float},
	Float8E5M2:     {"float8e5m2", 8, float},
	Float8E5M2FNUZ: {"float8e5m2fnuz", 8, float},
	Float8E8M0:     {"float8e8m0", 8, float},
	Float16:        {"float16", 16, float},
	BFloat16:       {"bfloat16", 16, float},
	Float32:        {"float32", 32, float},
	Float64:        {"float64", 64, float},
}

// FromONNX returns the type with the given TensorProto.DataType number.
func FromONNX(code int64) (Type, error) {
	if code <= 0 || code >= int64(count) {
		return Invalid, fmt.Errorf("element type number %d is not known", code)
	}
	return Type(code), nil
}

// Named returns the type that prints as name.
func Named(name string) (Type, bool) {
	for t := Float32; t < count; t++ {
		if table[t].name == name {
			return t, true
		}
	}
	return Invalid, false
}

func (t Type) String() string { return table[t].name }

// Bits is the number of bits that carry an element's value.
func (t Type) Bits() int { return table[t].bits }

// Size is the number of bytes that an element takes in memory. It is 0 for String.
func (t Type) Size() int { return (t.Bits() + 7) / 8 }

func (t Type) IsFloat() bool    { return table[t].class == float }
func (t Type) IsSigned() bool   { return table[t].class == signed }
func (t Type) IsUnsigned() bool { return table[t].class == unsigned }
func (t Type) IsInt() bool      { return t.IsSigned() || t.IsUnsigned() }

// IsNumber reports whether arithmetic is defined on t.
func (t Type) IsNumber() bool { return table[t].class != other }

// Compute is the type in which arithmetic on t is done before it is rounded or wrapped to t.
func (t Type) Compute() Type {
	switch {
	case t.IsFloat() && t.Bits() < 32:
		return Float32
	case t.IsSigned() && t.Bits() < 8:
		return Int8
	case t.IsUnsigned() && t.Bits() < 8:
		return Uint8
	}
	return t
}

// Native is the set of Go types that store an element type as it is.
type Native interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		float32 | float64 | complex64 | complex128
}

// Of returns the element type that Go's T stands for, or Invalid.
func Of[T any]() Type {
	t, _ := Named(reflect.TypeFor[T]().String())
	return t
}
