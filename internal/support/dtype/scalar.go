package dtype

import (
	"encoding/binary"
	"math"
)

// A single number or bool travels as its bytes in memory, zero-extended to a uint64.

// Load returns element i of data.
func (t Type) Load(data []byte, i int) uint64 {
	switch t.Size() {
	case 1:
		return uint64(data[i])
	case 2:
		return uint64(binary.LittleEndian.Uint16(data[2*i:]))
	case 4:
		return uint64(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return binary.LittleEndian.Uint64(data[8*i:])
}

// Store sets element i of data.
func (t Type) Store(data []byte, i int, bits uint64) {
	switch t.Size() {
	case 1:
		data[i] = byte(bits)
	case 2:
		binary.LittleEndian.PutUint16(data[2*i:], uint16(bits))
	case 4:
		binary.LittleEndian.PutUint32(data[4*i:], uint32(bits))
	default:
		binary.LittleEndian.PutUint64(data[8*i:], bits)
	}
}

// Float returns the value of an element. Only a 64-bit integer may be rounded.
func (t Type) Float(bits uint64) float64 {
	switch {
	case t == Float64:
		return math.Float64frombits(bits)
	case t == Float32:
		return float64(math.Float32frombits(uint32(bits)))
	case t.IsFloat():
		return formats[t].decode(bits)
	case t.IsSigned():
		return float64(t.Int(bits))
	}
	return float64(bits)
}

// Int returns the value of an element, cast to int64.
func (t Type) Int(bits uint64) int64 {
	switch {
	case t.IsFloat():
		return Truncate[int64](t.Float(bits), math.MinInt64, math.MaxInt64)
	case t.IsSigned():
		spare := 64 - t.Bits()
		return int64(bits) << spare >> spare
	}
	return int64(bits)
}

// FromFloat casts x to t. A float is rounded to the nearest, ties to even; beyond its range it is
// an infinity, or failing that NaN, or failing that the largest value. An integer is truncated: it
// saturates at the limits of a 32- or 64-bit type, and reaches a narrower type through int32.
func (t Type) FromFloat(x float64) uint64 {
	switch {
	case t == Float64:
		return math.Float64bits(x)
	case t == Float32:
		return uint64(math.Float32bits(float32(x)))
	case t.IsFloat():
		return formats[t].encode(x)
	case t == Bool:
		return truth(x != 0)
	case t == Uint64:
		return Truncate[uint64](x, 0, math.MaxUint64)
	case t == Int64:
		return uint64(Truncate[int64](x, math.MinInt64, math.MaxInt64))
	case t == Uint32:
		return uint64(Truncate[uint32](x, 0, math.MaxUint32))
	}
	return t.FromInt(int64(Truncate[int32](x, math.MinInt32, math.MaxInt32)))
}

// FromInt casts n to t. It wraps into a narrower integer, and is rounded once into a float.
func (t Type) FromInt(n int64) uint64 {
	switch {
	case t.IsFloat() && n < 0:
		return t.FromFloat(-t.widen(-uint64(n)))
	case t.IsFloat():
		return t.FromFloat(t.widen(uint64(n)))
	case t == Bool:
		return truth(n != 0)
	case t.IsSigned():
		return uint64(t.Int(uint64(n))) & ones(8*t.Size())
	}
	return uint64(n) & ones(t.Bits())
}

// Cast converts an element of type from to t, as FromFloat and FromInt do.
func (t Type) Cast(from Type, bits uint64) uint64 {
	switch {
	case from.IsFloat():
		return t.FromFloat(from.Float(bits))
	case from == Uint64 && t.IsFloat():
		return t.FromFloat(t.widen(bits))
	}
	return t.FromInt(from.Int(bits))
}

// widen returns a float64 that rounds to the same t as n does. Where n has too many bits, the
// lowest are gathered into one, so that a near tie does not become a tie on the way.
func (t Type) widen(n uint64) float64 {
	const spare = 64 - (wideFraction + 1)
	if t != Float64 && n>>(64-spare) != 0 {
		n = n&^ones(spare) | truth(n&ones(spare) != 0)<<spare
	}
	return float64(n)
}

// Truncate rounds x towards zero and saturates at the limits of T, which it is given. NaN is 0.
// Go's own conversion leaves those cases to the processor.
func Truncate[T int32 | int64 | uint32 | uint64](x float64, lowest, highest T) T {
	switch {
	case x >= float64(highest):
		return highest
	case x > float64(lowest):
		return T(x)
	case math.IsNaN(x):
		return 0
	}
	return lowest
}

// Lowest returns the element that no other is below: the identity of max.
func (t Type) Lowest() uint64 {
	switch {
	case t.IsFloat() && t != Float8E8M0:
		return t.FromFloat(-t.Float(t.Highest()))
	case t.IsSigned():
		return t.FromInt(-1 << (t.Bits() - 1))
	}
	return 0
}

// Highest returns the element that no other is above: the identity of min.
func (t Type) Highest() uint64 {
	switch {
	case t == Float32, t == Float64, t.IsFloat() && formats[t].hasInfinity():
		return t.FromFloat(math.Inf(1))
	case t.IsFloat():
		return formats[t].largest
	case t.IsSigned():
		return ones(t.Bits() - 1)
	}
	return t.FromInt(-1)
}

// MaxFinite returns the largest finite value, as Float does.
func (t Type) MaxFinite() float64 {
	highest := t.Highest()
	if math.IsInf(t.Float(highest), 1) {
		highest--
	}
	return t.Float(highest)
}

func ones(n int) uint64 { return 1<<n - 1 }

func truth(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
