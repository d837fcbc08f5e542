package library

import (
	"math/rand/v2"

	"github.com/smelt/smelt/internal/support/value"
)

func init() { register(table{"Seed": Seed}) }

// Seed gives a uint64 scalar that differs at each call. Kernels make random tensors from it.
func Seed(_ *Env, args []*value.Value) ([]*value.Value, error) {
	return []*value.Value{value.Of([]uint64{rand.Uint64()})}, Expect(args)
}
