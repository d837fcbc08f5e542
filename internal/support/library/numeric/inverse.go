package numeric

import (
	"math"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/value"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"
)

// Inverses takes a stack of square matrices, and gives their inverses. That of a singular one is all NaN.
func Inverses(env *library.Env, args []*value.Value) ([]*value.Value, error) {
	if err := expectSquares(args); err != nil {
		return nil, err
	}
	shape, size := args[0].Shape, args[0].Shape[1]
	out, err := env.Result(dtype.Float64, shape...)
	if err != nil || out.Len() == 0 {
		return []*value.Value{out}, err
	}
	copy(out.Data, args[0].Data)
	pivots, work := make([]int, size), make([]float64, size)
	for i := range shape[0] {
		if err := env.Stopped(); err != nil {
			return nil, err
		}
		m := blas64.General{Rows: size, Cols: size, Stride: size, Data: value.Elems[float64](out)[i*size*size:][:size*size]}
		if !lapack64.Getrf(m, pivots) || !lapack64.Getri(m, pivots, work, size) {
			for j := range m.Data {
				m.Data[j] = math.NaN()
			}
		}
	}
	return []*value.Value{out}, nil
}
