package library

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// An Operand says what a function takes in one place.
type Operand struct {
	Kind value.Kind
	Elem dtype.Type // of a tensor, or AnyElem
	Rank int        // of a tensor, or AnyRank
}

// These leave a part of an Operand open.
const (
	AnyElem = dtype.Invalid
	AnyRank = -1
)

// Tensor describes an operand that is a tensor.
func Tensor(elem dtype.Type, rank int) Operand { return Operand{value.Tensor, elem, rank} }

// Expect checks the operands of a call. The importer gets them right, but an artifact need not.
func Expect(args []*value.Value, want ...Operand) error {
	if len(args) != len(want) {
		return fmt.Errorf("the function takes %d operands, but got %d", len(want), len(args))
	}
	for i, v := range args {
		switch w := want[i]; {
		case v.Kind != w.Kind:
			return fmt.Errorf("operand %d is a %v, but must be a %v", i, v.Kind, w.Kind)
		case v.Kind != value.Tensor:
		case w.Elem != AnyElem && v.Elem != w.Elem:
			return fmt.Errorf("operand %d has elements of type %v, but needs %v", i, v.Elem, w.Elem)
		case w.Rank != AnyRank && len(v.Shape) != w.Rank:
			return fmt.Errorf("operand %d has shape %v, but needs rank %d", i, v.Shape, w.Rank)
		}
	}
	return nil
}

// Integer returns an operand that is an int64 scalar. One that no int can hold is clamped.
func Integer(v *value.Value) int {
	return int(max(min(dtype.Int64.Int(dtype.Int64.Load(v.Data, 0)), math.MaxInt), math.MinInt))
}

// maxResult is the most bytes that one result may take: 8 GiB, where an int can hold that.
const maxResult = min(8<<30, math.MaxInt)

// afford refuses a result of the given shape, in elements of size bytes, if it is too large.
func afford(size int, shape ...int) error {
	count, err := value.Count(shape)
	if err == nil && count > maxResult/max(size, 1) {
		err = fmt.Errorf("a result of shape %v is too large: the limit is %d bytes", shape, maxResult)
	}
	return cmp.Or(err, memory.Obtainable(int64(count)*int64(size)))
}

// Result returns a tensor of zeros, unless it is too large. It is for those that can outgrow the operands.
func Result(elem dtype.Type, shape ...int) (*value.Value, error) {
	size := elem.Size()
	if elem == dtype.String {
		size = 16 // a pointer and a length
	}
	if err := afford(size, shape...); err != nil {
		return nil, err
	}
	return value.New(elem, slices.Clone(shape)...), nil
}
