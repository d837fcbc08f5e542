package library

import (
	"errors"
	"fmt"

	"github.com/smelt/smelt/internal/support/value"
)

func init() { register(table{"Wrap": Wrap, "Unwrap": Unwrap, "CountItems": CountItems}) }

// Wrap gives an optional that holds its operand, or nothing if it has none.
func Wrap(env *Env, args []*value.Value) ([]*value.Value, error) {
	if len(args) > 1 {
		return nil, fmt.Errorf("an optional cannot hold %d values", len(args))
	}
	return []*value.Value{{Kind: value.Optional, Items: detachAll(args)}}, nil
}

// Unwrap gives what an optional holds.
func Unwrap(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Operand{Kind: value.Optional}); err != nil {
		return nil, err
	}
	if len(args[0].Items) == 0 {
		return nil, errors.New("the optional is empty")
	}
	return detachAll(args[0].Items), nil
}

// CountItems gives the number of items in a sequence or an optional, as an int64 scalar.
func CountItems(env *Env, args []*value.Value) ([]*value.Value, error) {
	if len(args) != 1 || args[0].Kind != value.Sequence && args[0].Kind != value.Optional {
		return nil, errors.New("it needs one sequence or optional")
	}
	return []*value.Value{value.Of([]int64{int64(len(args[0].Items))})}, nil
}

// detach returns v fit to go into a container or to come out of one. A tensor is copied, since its
// memory may be reused; a container shares its items.
func detach(v *value.Value) *value.Value {
	if v.Kind == value.Tensor {
		return v.Clone()
	}
	return &value.Value{Kind: v.Kind, Elem: v.Elem, Items: v.Items}
}

func detachAll(values []*value.Value) []*value.Value {
	detached := make([]*value.Value, len(values))
	for i, v := range values {
		detached[i] = detach(v)
	}
	return detached
}
