package numeric

import (
	"fmt"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/value"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"
)

// Determinants takes a stack of square matrices, and gives a vector of their determinants.
func Determinants(env *library.Env, args []*value.Value) ([]*value.Value, error) {
	if err := expectSquares(args); err != nil {
		return nil, err
	}
	shape, size := args[0].Shape, args[0].Shape[1]
	out, err := env.Result(dtype.Float64, shape[0])
	if err != nil || shape[0] == 0 {
		return []*value.Value{out}, err
	}
	copied, err := env.Clone(args[0])
	if err != nil {
		return nil, err
	}
	matrices := value.Elems[float64](copied)
	return []*value.Value{out}, env.Parallel(shape[0], library.Grain(64+size*size*min(size, 64)), func(_, first, last int) {
		pivots := make([]int, size)
		for i := first; i < last; i++ {
			lu, determinant := matrices[i*size*size:][:size*size], 1.0
			lapack64.Getrf(blas64.General{Rows: size, Cols: size, Stride: size, Data: lu}, pivots)
			for row, pivot := range pivots {
				if determinant *= lu[row*size+row]; pivot != row {
					determinant = -determinant
				}
			}
			value.Elems[float64](out)[i] = determinant
		}
	})
}

// expectSquares checks that the one operand is a stack of square matrices.
func expectSquares(args []*value.Value) error {
	err := library.Expect(args, library.Tensor(dtype.Float64, 3))
	if err == nil && args[0].Shape[1] != args[0].Shape[2] {
		return fmt.Errorf("a matrix of %d by %d is not square", args[0].Shape[1], args[0].Shape[2])
	}
	return err
}
