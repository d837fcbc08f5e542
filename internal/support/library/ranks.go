package library

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// These functions take tensors whose rank only a run can tell, with which no kernel can work.

func init() {
	register(table{"ShapeOf": ShapeOf, "Copy": Copy, "Squeeze": Squeeze, "Flatten": Flatten, "Unflatten": Unflatten, "ConvertFloats": ConvertFloats})
}

// ShapeOf gives the shape of a tensor.
func ShapeOf(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(AnyElem, AnyRank)); err != nil {
		return nil, err
	}
	shape := make([]int64, len(args[0].Shape))
	for axis, size := range args[0].Shape {
		shape[axis] = int64(size)
	}
	return []*value.Value{value.Of(shape, len(shape))}, nil
}

// Copy gives a tensor as it is. The type that the call declares says what is known of it from then on.
func Copy(env *Env, args []*value.Value) ([]*value.Value, error) {
	return reshaped(env, args, func(x *value.Value) []int { return x.Shape })
}

// ConvertFloats takes (floats, like), and rounds the floats to the element type of like.
func ConvertFloats(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(AnyElem, AnyRank), Tensor(AnyElem, 0)); err != nil {
		return nil, err
	}
	x, to := args[0], args[1].Elem
	if !x.Elem.IsFloat() || !to.IsFloat() {
		return nil, fmt.Errorf("it converts only floats, and not %v to %v", x.Elem, to)
	}
	y, err := env.Result(to, slices.Clone(x.Shape)...)
	if err != nil {
		return nil, err
	}
	for i := range x.Len() {
		to.Store(y.Data, i, to.Cast(x.Elem, x.Elem.Load(x.Data, i)))
	}
	return []*value.Value{y}, nil
}

// Squeeze gives a tensor without its axes of size 1.
func Squeeze(env *Env, args []*value.Value) ([]*value.Value, error) {
	return reshaped(env, args, func(x *value.Value) []int {
		return slices.DeleteFunc(slices.Clone(x.Shape), func(size int) bool { return size == 1 })
	})
}

// Flatten gives the elements of a tensor as a vector.
func Flatten(env *Env, args []*value.Value) ([]*value.Value, error) {
	return reshaped(env, args, func(x *value.Value) []int { return []int{x.Len()} })
}

// Unflatten takes the stacked results of Flatten and of ShapeOf, and gives the stack of their operands.
func Unflatten(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(AnyElem, 2), Tensor(dtype.Int64, 2)); err != nil {
		return nil, err
	}
	shape, rank := []int{args[0].Shape[0]}, args[1].Shape[1]
	for i := range args[1].Len() {
		if size := int(dtype.Int64.Int(dtype.Int64.Load(args[1].Data, i))); i < rank {
			shape = append(shape, size)
		} else if size != shape[1+i%rank] {
			return nil, fmt.Errorf("iteration %d gives size %d on axis %d, to stack on tensors of shape %v", i/rank, size, i%rank, shape[1:])
		}
	}
	if count, err := value.Count(shape); err != nil || count != args[0].Len() {
		return nil, fmt.Errorf("it cannot give %d elements the shape %v", args[0].Len(), shape)
	}
	return reshaped(env, args[:1], func(*value.Value) []int { return shape })
}

// reshaped copies the one operand into a shape of as many elements.
func reshaped(env *Env, args []*value.Value, shape func(x *value.Value) []int) ([]*value.Value, error) {
	if err := Expect(args, Tensor(AnyElem, AnyRank)); err != nil {
		return nil, err
	}
	y, err := env.Result(args[0].Elem, shape(args[0])...)
	if err != nil {
		return nil, err
	}
	copy(y.Data, args[0].Data)
	copy(y.Strings, args[0].Strings)
	return []*value.Value{y}, nil
}
