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
	items, err := detachAll(env, args)
	return []*value.Value{{Kind: value.Optional, Items: items}}, err
}

// Unwrap gives what an optional holds.
func Unwrap(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Operand{Kind: value.Optional}); err != nil {
		return nil, err
	}
	if len(args[0].Items) == 0 {
		return nil, errors.New("the optional is empty")
	}
	return detachAll(env, args[0].Items)
}

// CountItems gives the number of items in a sequence or an optional, as an int64 scalar.
func CountItems(_ *Env, args []*value.Value) ([]*value.Value, error) {
	if len(args) != 1 || args[0].Kind != value.Sequence && args[0].Kind != value.Optional {
		return nil, errors.New("it needs one sequence or optional")
	}
	return []*value.Value{value.Of([]int64{int64(len(args[0].Items))})}, nil
}

// detach returns v fit to go into a container or to come out of one. A tensor is copied, since its
// memory may be reused; a container shares its items.
func detach(env *Env, v *value.Value) (*value.Value, error) {
	if v.Kind == value.Tensor {
		return env.Clone(v)
	}
	return &value.Value{Kind: v.Kind, Elem: v.Elem, Items: v.Items}, nil
}

func detachAll(env *Env, values []*value.Value) (detached []*value.Value, err error) {
	detached = make([]*value.Value, len(values))
	for i, v := range values {
		if detached[i], err = detach(env, v); err != nil {
			return nil, err
		}
	}
	return detached, nil
}
