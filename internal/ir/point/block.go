package point

import (
	"math"
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/scalar"
)

// BlockFunc applies a leaf to n elements of the dense arrays a, b and c, of which those that the
// leaf does not use are nil. dst may be an operand whose elements have the same size.
type BlockFunc func(dst, a, b, c unsafe.Pointer, n int)

// Block returns the loop for a leaf, given the types of its last operand and of its result. It
// returns nil where the leaf is not defined.
func Block(leaf Leaf, operand, result dtype.Type) BlockFunc {
	switch {
	case leaf == Cast && operand != result:
		return castLoop(operand, result)
	case leaf.converts() && operand.Size() == result.Size():
		return bySize[operand.Size()].copy
	case leaf == Select && operand == result:
		return bySize[operand.Size()].choose
	case leaf.compares() && result == dtype.Bool, !leaf.compares() && result == operand:
		return byType[operand][leaf]
	}
	return nil
}

type (
	integer = scalar.Integer
	float   = scalar.Float
	number  = scalar.Number
)

// loops holds the loop of each leaf for one type. Since each does one operation and stores the
// result, Go has no chance to fuse a product with a sum.
type loops [len(leaves)]BlockFunc

var byType = map[dtype.Type]loops{
	dtype.Bool:    boolLoops(),
	dtype.Int8:    integerLoops[int8](),
	dtype.Int16:   integerLoops[int16](),
	dtype.Int32:   integerLoops[int32](),
	dtype.Int64:   integerLoops[int64](),
	dtype.Uint8:   integerLoops[uint8](),
	dtype.Uint16:  integerLoops[uint16](),
	dtype.Uint32:  integerLoops[uint32](),
	dtype.Uint64:  integerLoops[uint64](),
	dtype.Float32: floatLoops[float32](ternary(scalar.FMA32)),
	dtype.Float64: floatLoops[float64](ternary(math.FMA)),
}
