package standalone

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/support/value"
)

// Overflow ends the run because a size does not fit in 64 bits.
func Overflow() int64 {
	failf("a size is too large: it overflows 64 bits")
	return 0
}

// Sum adds sizes.
//
//go:noinline
func Sum(terms ...int64) (sum int64) {
	for _, t := range terms {
		if (sum+t > sum) != (t > 0) {
			Overflow()
		}
		sum += t
	}
	return sum
}

// Product multiplies sizes.
//
//go:noinline
func Product(factors ...int64) int64 {
	product := int64(1)
	for _, f := range factors {
		small := product == int64(int32(product)) && f == int64(int32(f))
		if !small && !slices.Contains(factors, 0) && (product*f/f != product || f == -1 && product == math.MinInt64) {
			Overflow()
		}
		product *= f
	}
	return product
}

// Refuse ends the run because a node's condition on sizes fails. Each {} stands for one of args.
func Refuse(label, message string, args ...int64) {
	for _, arg := range args {
		message = strings.Replace(message, "{}", fmt.Sprint(arg), 1)
	}
	failf("%s: %s", label, message)
}

// largestDim is the bound on which the compiler's proofs about sizes rest.
const largestDim = 1 << 40

// SizeOf is the size of v along an axis, or 0 if it lacks that, which Expect then reports.
func SizeOf(v *value.Value, axis int) int64 {
	if axis >= len(v.Shape) {
		return 0
	}
	size := int64(v.Shape[axis])
	if size > largestDim {
		failf("a dim of %d is too large", size)
	}
	return size
}

// Expect ends the run unless v has a shape, which its type spells as declared.
func Expect(v *value.Value, label, declared string, shape ...int64) {
	if slices.EqualFunc(v.Shape, shape, func(have int, want int64) bool { return int64(have) == want }) {
		return
	}
	want := fmt.Sprint(slices.Clone(shape))
	if len(v.Shape) == len(shape) && !strings.HasSuffix(declared, strings.ReplaceAll(want, " ", ", ")) {
		declared += ", here " + want
	}
	failf("%s has shape %v, but must be %s", label, v.Shape, declared)
}

// ExpectEqual ends the run unless an input has the value for which the plan was made.
func ExpectEqual(v *value.Value, label string, want *value.Value) {
	if !value.Same(v, want) {
		failf("%s decides the structure of the model, and must have the value that this package was emitted for", label)
	}
}
