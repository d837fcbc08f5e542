package point

import (
	"math"
	"unsafe"

	"github.com/smelt/smelt/internal/support/scalar"
)

// The leaves that dominate real kernels have loops of their own, since Go does not inline the
// function that unary and binary call for each element.

func elements[T any](p unsafe.Pointer, n int) []T { return unsafe.Slice((*T)(p), n) }

func unary[T, R any](f func(T) R) BlockFunc {
	return func(dst, a, _, _ unsafe.Pointer, n int) {
		d, x := elements[R](dst, n), elements[T](a, n)
		for i := range d {
			d[i] = f(x[i])
		}
	}
}

func binary[T, R any](f func(a, b T) R) BlockFunc {
	return func(dst, a, b, _ unsafe.Pointer, n int) {
		d, x, y := elements[R](dst, n), elements[T](a, n), elements[T](b, n)
		for i := range d {
			d[i] = f(x[i], y[i])
		}
	}
}

func ternary[T any](f func(a, b, c T) T) BlockFunc {
	return func(dst, a, b, c unsafe.Pointer, n int) {
		d, x, y, z := elements[T](dst, n), elements[T](a, n), elements[T](b, n), elements[T](c, n)
		for i := range d {
			d[i] = f(x[i], y[i], z[i])
		}
	}
}

func addLoop[T number](dst, a, b, _ unsafe.Pointer, n int) {
	d, x, y := elements[T](dst, n), elements[T](a, n), elements[T](b, n)
	for i := range d {
		d[i] = x[i] + y[i]
	}
}

func subLoop[T number](dst, a, b, _ unsafe.Pointer, n int) {
	d, x, y := elements[T](dst, n), elements[T](a, n), elements[T](b, n)
	for i := range d {
		d[i] = x[i] - y[i]
	}
}

func mulLoop[T number](dst, a, b, _ unsafe.Pointer, n int) {
	d, x, y := elements[T](dst, n), elements[T](a, n), elements[T](b, n)
	for i := range d {
		d[i] = x[i] * y[i]
	}
}

func numberLoops[T number]() loops {
	return loops{
		Add: addLoop[T],
		Sub: subLoop[T],
		Mul: mulLoop[T],
		Neg: unary(func(a T) T { return -a }),
		Min: binary(scalar.Min[T]),
		Max: binary(scalar.Max[T]),
		Eq:  binary(func(a, b T) bool { return a == b }),
		Ne:  binary(func(a, b T) bool { return a != b }),
		Lt:  binary(func(a, b T) bool { return a < b }),
		Le:  binary(func(a, b T) bool { return a <= b }),
	}
}

func integerLoops[T integer]() loops {
	l := numberLoops[T]()
	l[Div], l[Rem], l[Pow] = binary(scalar.Div[T]), binary(scalar.Rem[T]), binary(scalar.Pow[T])
	l[Shl], l[Shr] = binary(scalar.Shl[T]), binary(scalar.Shr[T])
	l[Abs] = unary(scalar.Abs[T])
	l[And] = binary(func(a, b T) T { return a & b })
	l[Or] = binary(func(a, b T) T { return a | b })
	l[Xor] = binary(func(a, b T) T { return a ^ b })
	l[Not] = unary(func(a T) T { return ^a })
	return l
}

// boolLoops works on the bytes 0 and 1.
func boolLoops() loops {
	b := integerLoops[uint8]()
	return loops{
		Min: b[Min], Max: b[Max], Eq: b[Eq], Ne: b[Ne], Lt: b[Lt], Le: b[Le], And: b[And], Or: b[Or], Xor: b[Xor],
		Not: unary(func(a uint8) uint8 { return a ^ 1 }),
	}
}

func floatLoops[T float](fma BlockFunc) loops {
	l := numberLoops[T]()
	l[Div], l[FMA] = binary(func(a, b T) T { return a / b }), fma
	for leaf, f := range map[Leaf]func(float64) float64{
		Abs: math.Abs, Sqrt: math.Sqrt, Floor: math.Floor, Ceil: math.Ceil, Round: math.RoundToEven, Trunc: math.Trunc,
		Exp: scalar.Exp, Expm1: math.Expm1, Log: scalar.Log, Log1p: math.Log1p, Tanh: math.Tanh, Erf: math.Erf,
		Sin: math.Sin, Cos: math.Cos,
	} {
		l[leaf] = unary(func(a T) T { return T(f(float64(a))) })
	}
	for leaf, f := range map[Leaf]func(a, b float64) float64{Rem: math.Mod, Atan2: scalar.Atan2, Pow: scalar.PowFloat} {
		l[leaf] = binary(func(a, b T) T { return T(f(float64(a), float64(b))) })
	}
	return l
}
