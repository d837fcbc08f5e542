package point

import (
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
)

// moves are the loops that need only the size of an element.
type moves struct{ copy, choose BlockFunc }

var bySize = map[int]moves{
	1: movesOf[uint8](), 2: movesOf[uint16](), 4: movesOf[uint32](), 8: movesOf[uint64](), 16: movesOf[[2]uint64](),
}

func movesOf[T any]() moves {
	return moves{
		copy: func(dst, a, _, _ unsafe.Pointer, n int) { copy(elements[T](dst, n), elements[T](a, n)) },
		choose: func(dst, a, b, c unsafe.Pointer, n int) {
			d, holds, x, y := elements[T](dst, n), elements[uint8](a, n), elements[T](b, n), elements[T](c, n)
			for i := range d {
				if holds[i] != 0 {
					d[i] = x[i]
				} else {
					d[i] = y[i]
				}
			}
		},
	}
}

// quickCasts are the common casts for which Go's own conversion is the leaf's.
var quickCasts = map[[2]dtype.Type]BlockFunc{
	{dtype.Float32, dtype.Float64}: convertLoop[float32, float64],
	{dtype.Float64, dtype.Float32}: convertLoop[float64, float32],
	{dtype.Bool, dtype.Float32}:    convertLoop[uint8, float32],
	{dtype.Uint8, dtype.Float32}:   convertLoop[uint8, float32],
	{dtype.Int8, dtype.Float32}:    convertLoop[int8, float32],
	{dtype.Int32, dtype.Float32}:   convertLoop[int32, float32],
	{dtype.Uint8, dtype.Int32}:     convertLoop[uint8, int32],
	{dtype.Int8, dtype.Int32}:      convertLoop[int8, int32],
	{dtype.Int64, dtype.Int32}:     convertLoop[int64, int32],
	{dtype.Int32, dtype.Int64}:     convertLoop[int32, int64],
}

func convertLoop[From, To number](dst, a, _, _ unsafe.Pointer, n int) {
	d, x := elements[To](dst, n), elements[From](a, n)
	for i := range d {
		d[i] = To(x[i])
	}
}

func castLoop(from, to dtype.Type) BlockFunc {
	if !scalars.contains(from) || !scalars.contains(to) {
		return nil
	}
	if quick := quickCasts[[2]dtype.Type{from, to}]; quick != nil {
		return quick
	}
	return func(dst, a, _, _ unsafe.Pointer, n int) {
		d, x := elements[byte](dst, n*to.Size()), elements[byte](a, n*from.Size())
		for i := range n {
			to.Store(d, i, to.Cast(from, from.Load(x, i)))
		}
	}
}
