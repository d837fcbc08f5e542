// Package sizes computes the sizes of a run from the values of its symbols.
//
// Package dim turns expressions into a list of formulas, and Eval runs the list. No result wraps
// around. It imports only the standard library and fault, since emitted packages carry a copy.
package sizes

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/smelt/smelt/internal/support/fault"
)

// Largest is the largest dim of a tensor. The compiler's proofs about sizes rest on it.
const Largest = 1 << 40

// ErrOverflow is the result of evaluating an expression that leaves 64 bits.
var ErrOverflow = fault.Errorf(fault.ErrLimit, "a size is too large: it overflows 64 bits")

// Slot is the place of a formula in its list, and of that formula's value among the values.
type Slot int32

// Formula computes one slot from earlier ones.
type Formula struct {
	Op   Op
	A, B Slot
	N    int64
}

// Op says how a formula is computed.
type Op uint8

const (
	Symbol    Op = iota // not at all: the caller fills the slot
	Constant            // N
	Sum                 // A + B
	Product             // A * B
	Quotient            // A / B rounded down, and 0 if B is 0
	Min                 // the smaller of A and B
	Max                 // the larger
	Stretched           // B if A is 1, else A: the size to which they broadcast
	Overflow            // a result that is known not to fit
)

// Eval computes values[from:to], given those before them and the symbols. It allocates nothing.
func Eval(code []Formula, values []int64, from, to int) error {
	for i := from; i < to; i++ {
		f, ok := &code[i], true
		switch a, b := values[f.A], values[f.B]; f.Op {
		case Constant:
			values[i] = f.N
		case Sum:
			values[i], ok = Add(a, b)
		case Product:
			values[i], ok = Mul(a, b)
		case Quotient:
			values[i], ok = FloorDiv(a, b), a != math.MinInt64 || b != -1
		case Min:
			values[i] = min(a, b)
		case Max:
			values[i] = max(a, b)
		case Stretched:
			values[i] = Broadcast(a, b)
		case Overflow:
			ok = false
		}
		if !ok {
			return ErrOverflow
		}
	}
	return nil
}

// Add returns a + b, and whether that fits.
func Add(a, b int64) (int64, bool) {
	s := a + b
	return s, (s > a) == (b > 0)
}

// Mul returns a * b, and whether that fits.
func Mul(a, b int64) (int64, bool) {
	p := a * b
	return p, a == 0 || p/a == b && (a != -1 || b != math.MinInt64)
}

// FloorDiv is a / b rounded down, and 0 if b is 0.
func FloorDiv(a, b int64) int64 {
	if b == 0 {
		return 0
	}
	if a%b != 0 && (a < 0) != (b < 0) {
		return a/b - 1
	}
	return a / b
}

// Broadcast is the size that results when sizes a and b broadcast.
func Broadcast(a, b int64) int64 {
	if a == 1 {
		return b
	}
	return a
}

// Explain returns the message of a shape constraint, with one of args for each {}.
func Explain[T any](message string, args []T) error {
	for _, arg := range args {
		message = strings.Replace(message, "{}", fmt.Sprint(arg), 1)
	}
	return errors.New(message)
}
