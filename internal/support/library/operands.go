package library

import (
	"fmt"
	"math"

	"github.com/smelt/smelt/internal/support/dtype"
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
