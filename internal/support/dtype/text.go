package dtype

import (
	"fmt"
	"math"
	"strconv"
)

// Format returns the shortest text that Parse reads back as the same element. All NaNs are nan.
func (t Type) Format(bits uint64) string {
	switch {
	case t == Bool:
		return strconv.FormatBool(bits != 0)
	case t.IsSigned():
		return strconv.FormatInt(t.Int(bits), 10)
	case !t.IsFloat():
		return strconv.FormatUint(bits, 10)
	}
	switch x := t.Float(bits); {
	case math.IsNaN(x):
		return "nan"
	case math.IsInf(x, 1):
		return "inf"
	case math.IsInf(x, -1):
		return "-inf"
	case t.Bits() < 32:
		return strconv.FormatFloat(t.shorten(x), 'g', -1, 64)
	default:
		return strconv.FormatFloat(x, 'g', -1, t.Bits())
	}
}

// shorten drops the decimals that a narrow float does not need. It keeps the digits before the
// point of a number that prints without an exponent, since 448 is no longer than 450.
func (t Type) shorten(x float64) float64 {
	if x == math.Trunc(x) && math.Abs(x) < 1e6 {
		return x
	}
	for digits := 1; ; digits++ {
		short, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
		if t.FromFloat(short) == t.FromFloat(x) {
			return short
		}
	}
}

// Parse reads a number or a bool. A float is rounded; a number beyond t's range is an error.
func (t Type) Parse(text string) (uint64, error) {
	bits, ok := t.parse(text)
	if !ok {
		return 0, fmt.Errorf("%q is not a value of type %s", text, t)
	}
	return bits, nil
}

func (t Type) parse(text string) (bits uint64, ok bool) {
	switch {
	case t == Bool:
		b, err := strconv.ParseBool(text)
		return truth(b), err == nil
	case t.IsSigned():
		n, err := strconv.ParseInt(text, 10, t.Bits())
		return t.FromInt(n), err == nil && t.Int(t.FromInt(n)) == n
	case t.IsUnsigned():
		n, err := strconv.ParseUint(text, 10, t.Bits())
		return n, err == nil
	case t == Float32:
		x, err := strconv.ParseFloat(text, 32)
		return t.FromFloat(x), err == nil
	case t.IsFloat():
		x, err := strconv.ParseFloat(text, 64)
		return t.FromFloat(x), err == nil && (t == Float64 || formats[t].holds(x))
	}
	return 0, false
}
