// Package scalar holds the leaves for which Go has no operator with the same meaning.
//
// It imports only the standard library, since emitted packages carry a copy of its source.
package scalar

import "math"

type (
	Integer interface {
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
	Float  interface{ float32 | float64 }
	Number interface{ Integer | Float }
)

// Min is b if b < a or b is NaN, and else a.
func Min[T Number](a, b T) T {
	if b < a || b != b {
		return b
	}
	return a
}

// Max is b if b > a or b is NaN, and else a.
func Max[T Number](a, b T) T {
	if b > a || b != b {
		return b
	}
	return a
}

// Abs wraps: the lowest value is its own.
func Abs[T Integer](a T) T {
	if a < 0 {
		return -a
	}
	return a
}

// Div is 0 where b is.
func Div[T Integer](a, b T) T {
	if b == 0 {
		return 0
	}
	return a / b
}

// Rem is 0 where b is.
func Rem[T Integer](a, b T) T {
	if b == 0 {
		return 0
	}
	return a % b
}

// Shl shifts everything out for a negative count.
func Shl[T Integer](a, count T) T { return a << uint64(count) }

// Shr shifts everything out for a negative count.
func Shr[T Integer](a, count T) T { return a >> uint64(count) }

// Pow wraps, and truncates the exact result for a negative exponent.
func Pow[T Integer](base, exponent T) T {
	if exponent < 0 && Abs(base) != 1 {
		return 0
	}
	result := T(1)
	for n := uint64(exponent); n > 0; n, base = n>>1, base*base {
		if n&1 != 0 {
			result *= base
		}
	}
	return result
}

// FMA32 is a*b + c, rounded once.
func FMA32(a, b, c float32) float32 {
	// The product is exact in float64. Rounding the sum to odd keeps the second rounding from
	// turning a near tie into a tie.
	p, q := float64(a)*float64(b), float64(c)
	sum := p + q
	part := sum - p
	if lost := (p - (sum - part)) + (q - part); lost != 0 && lost == lost && math.Float64bits(sum)&1 == 0 {
		sum = math.Nextafter(sum, math.Inf(int(math.Copysign(1, lost))))
	}
	return float32(sum)
}

// Exp is math.Exp, which on amd64 overflows from 709.44 on, where it should from 709.79.
func Exp(x float64) float64 {
	if x > 709 {
		return math.Exp(x-1) * math.E
	}
	return math.Exp(x)
}

// Log is math.Log, which on amd64 takes a subnormal for a number near 2^-1023.
func Log(x float64) float64 {
	if 0 < x && x < 0x1p-1022 {
		return math.Log(x*0x1p64) - 64*math.Ln2
	}
	return math.Log(x)
}

// Atan2 is math.Atan2, which loses the sign of y where y/x underflows.
func Atan2(y, x float64) float64 { return math.Copysign(math.Atan2(y, x), y) }

// PowFloat is math.Pow, which inherits the fault of math.Log.
func PowFloat(x, y float64) float64 {
	if 0 < x && x < 0x1p-1022 {
		return math.Pow(x*0x1p64, y) * math.Pow(0x1p-64, y)
	}
	return math.Pow(x, y)
}
