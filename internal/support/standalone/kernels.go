package standalone

import (
	"math"
	"unsafe"

	"github.com/smelt/smelt/internal/support/abi"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/scalar"
	"github.com/smelt/smelt/internal/support/sizes"
)

// Call holds the arguments of a kernel.
type Call = abi.Call

// View returns memory as elements of a type.
func View[T any](memory []byte) []T {
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), len(memory)/int(unsafe.Sizeof(zero)))
}

// Start points at the first element of a matrix, unless that is empty.
func Start[T any](elements []T, offset int64) *T {
	if !Within(offset, int64(len(elements))) {
		return nil
	}
	return &elements[offset]
}

// Within reports whether an index is from 0 to extent-1.
func Within(index, extent int64) bool { return 0 <= index && index < extent }

// FloorDiv is a / b rounded down, and 0 if b is 0.
func FloorDiv(a, b int64) int64 { return sizes.FloorDiv(a, b) }

// Broadcast is the size that results when sizes a and b broadcast.
func Broadcast(a, b int64) int64 { return sizes.Broadcast(a, b) }

// Choose is a if the condition holds, and else b.
func Choose[T any](condition bool, a, b T) T {
	if condition {
		return a
	}
	return b
}

// Less is < on bools.
func Less(a, b bool) bool { return !a && b }

// Implies is <= on bools.
func Implies(a, b bool) bool { return !a || b }

// Bitcast reads the bits of x as a type of the same size.
func Bitcast[To, From any](x From) To { return *(*To)(unsafe.Pointer(&x)) }

// Truncate casts a float to an integer through int32, at whose limits it saturates.
func Truncate[To scalar.Integer, From scalar.Float](x From) To {
	return To(dtype.Truncate[int32](float64(x), math.MinInt32, math.MaxInt32))
}

// Cast converts between any two types of numbers, each held in a Go type of its size.
func Cast[To, From any](x From, from, to dtype.Type) To {
	var bits uint64
	*(*From)(unsafe.Pointer(&bits)) = x
	return Bitcast[To](to.Cast(from, bits))
}

// Lanes is the number of parts in which a long sum is taken, which keeps its error small.
const Lanes = 64

// Spread starts a sum or a product.
func Spread[T scalar.Float](identity T) *[Lanes]T {
	var parts [Lanes]T
	for i := range parts {
		parts[i] = identity
	}
	return &parts
}

// FoldAdd adds up the parts of a sum, in pairs.
func FoldAdd[T scalar.Float](parts *[Lanes]T) T { return fold(*parts, false) }

// FoldMul multiplies the parts of a product, in pairs.
func FoldMul[T scalar.Float](parts *[Lanes]T) T { return fold(*parts, true) }

func fold[T scalar.Float](parts [Lanes]T, multiply bool) T {
	for n := Lanes / 2; n > 0; n /= 2 {
		for i := range n {
			if multiply {
				parts[i] *= parts[n+i]
			} else {
				parts[i] += parts[n+i]
			}
		}
	}
	return parts[0]
}
