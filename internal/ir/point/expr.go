// Package point defines the pointwise ops, and is the only place that says what they mean.
//
// An op is one row of a table. Its point_op template is parsed once and, given operand types,
// becomes an Expr over a few dozen leaves. Constant folding, the interpreters and the code
// generators all work from that Expr.
package point

import "github.com/smelt/smelt/internal/support/dtype"

// Expr is a typed scalar expression. It is immutable, and may share subexpressions.
//
// Only Arg, Const, Select, Cast and Bitcast see types that differ from their dtype.Compute type:
// an op on float16 is casts around an expression in float32.
type Expr struct {
	Leaf Leaf
	Type dtype.Type
	Args []*Expr
	Bits uint64 // of a Const: its bytes in memory, zero-extended; of an Arg: the operand's number
}

// Leaf is an operation that every target implements, with one result on all of them.
// Operands have one type, which is also the result's unless noted.
type Leaf uint8

const (
	Arg Leaf = iota
	Const

	Add // integers wrap, here and below
	Sub
	Mul
	Div // integers truncate; x/0 is 0, and the lowest value over -1 is itself
	Rem // has the sign of the dividend, as C's % and fmod; an integer x%0 is 0
	Neg
	Abs
	Min // b if b < a or b is NaN, else a
	Max // b if b > a or b is NaN, else a

	FMA // a*b + c on floats, rounded once
	Sqrt
	Floor
	Ceil
	Round // to the nearest, ties to even
	Trunc

	Eq // comparisons give Bool; only Ne holds for NaN
	Ne
	Lt
	Le

	And // bitwise on integers, logical on Bool
	Or
	Xor
	Not
	Shl // a count that is negative or not below the width shifts everything out
	Shr // arithmetic on signed types

	Select // b if the Bool a holds, else c

	// Cast rounds to the nearest float, ties to even. An integer wraps into a narrower one. A float
	// becomes an integer by truncation: it saturates at the limits of a 32- or 64-bit type, with
	// NaN as 0, and reaches a narrower type through int32. Bool is 0 or 1, and x != 0.
	Cast
	Bitcast // between types of one size

	// The functions, on floats. Interpreters take them from Go's math, and vector targets from Expand.
	Exp
	Expm1
	Log
	Log1p
	Tanh
	Erf
	Sin
	Cos
	Atan2
	Pow // also on integers, where a negative exponent truncates the exact result
)

// IsFunction reports whether l costs many instructions, and is to be computed by Expand's
// expression where there is no math library.
func (l Leaf) IsFunction() bool { return l >= Exp }
