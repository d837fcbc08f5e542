package library

import (
	"math"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// An artifact can call any function on anything, and must get an error or well-formed results.
func TestFunctionsCheckTheirOperands(t *testing.T) {
	one := value.Of([]float32{1}, 1)
	pool := []*value.Value{
		one, value.Of([]int64{0}), value.Of([]int64{1}), value.Of([]int64{-9}), value.Of([]int64{1}, 1), value.Of([]bool{true}),
		value.Of([]float64{1, 2}, 1, 2), value.New(dtype.Float32, math.MaxInt/32, 0), value.New(dtype.Complex128, 1, 1),
		value.New(dtype.String), value.New(dtype.String, 2), {Kind: value.Optional}, {Kind: value.Sequence},
		{Kind: value.Sequence, Items: []*value.Value{one, one}},
	}
	for name, f := range functions {
		var try func(args []*value.Value)
		try = func(args []*value.Value) {
			defer func() {
				if r := recover(); r != nil {
					t.Fatalf("%s panics on %v: %v", name, args, r)
				}
			}()
			results, err := f(new(Env), args)
			for _, v := range results {
				if err == nil && v.Kind == value.Tensor && v.Len()*max(v.Elem.Size(), 1) != len(v.Data)+len(v.Strings) {
					t.Fatalf("%s gives the malformed %v on %v", name, v, args)
				}
			}
			for i := 0; i < len(pool) && len(args) < 4 && (len(args) < 2 || err != nil && strings.Contains(err.Error(), "operands, but got")); i++ {
				try(append(args, pool[i]))
			}
		}
		try(nil)
	}
}
