package cudasrc

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// forms holds the text of each leaf on floats and on other types. One that is left out is the
// same as the other. A # is the suffix f of CUDA's functions on float32.
var forms = map[point.Leaf]struct{ float, other string }{
	point.Add: {"%v + %v", "add(%v, %v)"},
	point.Sub: {"%v - %v", "sub(%v, %v)"},
	point.Mul: {"%v * %v", "mul(%v, %v)"},
	point.Div: {"%v / %v", "quotient(%v, %v)"},
	point.Rem: {"fmod#(%v, %v)", "rem(%v, %v)"},
	point.Neg: {"-%v", "neg(%v)"},
	point.Abs: {"fabs#(%v)", "magnitude(%v)"},
	point.Min: {other: "minimum(%v, %v)"},
	point.Max: {other: "maximum(%v, %v)"},

	point.FMA:   {float: "fma#(%v, %v, %v)"},
	point.Sqrt:  {float: "sqrt#(%v)"},
	point.Floor: {float: "floor#(%v)"},
	point.Ceil:  {float: "ceil#(%v)"},
	point.Round: {float: "rint#(%v)"},
	point.Trunc: {float: "trunc#(%v)"},

	point.Eq: {other: "%v == %v"},
	point.Ne: {other: "%v != %v"},
	point.Lt: {other: "%v < %v"},
	point.Le: {other: "%v <= %v"},

	point.And: {other: "%v & %v"},
	point.Or:  {other: "%v | %v"},
	point.Xor: {other: "%v ^ %v"},
	point.Not: {other: "~%v"},
	point.Shl: {other: "shl(%v, %v)"},
	point.Shr: {other: "shr(%v, %v)"},

	point.Select: {other: "%v ? %v : %v"},

	point.Exp:   {float: "exp#(%v)"},
	point.Expm1: {float: "expm1#(%v)"},
	point.Log:   {float: "log#(%v)"},
	point.Log1p: {float: "log1p#(%v)"},
	point.Tanh:  {float: "tanh#(%v)"},
	point.Erf:   {float: "erf#(%v)"},
	point.Sin:   {float: "sin#(%v)"},
	point.Cos:   {float: "cos#(%v)"},
	point.Atan2: {float: "atan2#(%v, %v)"},
	point.Pow:   {"pow#(%v, %v)", "power(%v, %v)"},
}

// form returns the format of a leaf whose result has type t.
func form(leaf point.Leaf, t dtype.Type) string {
	switch f := forms[leaf]; {
	case leaf == point.Cast || leaf == point.Bitcast:
		return fmt.Sprintf("%v<%s>(%%v)", leaf, typeName(t))
	case leaf == point.Not && t == dtype.Bool:
		return "!%v"
	case f.float != "" && t == dtype.Float32:
		return strings.Replace(f.float, "#", "f", 1)
	case f.float != "" && t == dtype.Float64:
		return strings.Replace(f.float, "#", "", 1)
	default:
		return f.other
	}
}

func apply(leaf point.Leaf, t dtype.Type, operands ...kernel.Reg) string {
	args := make([]any, len(operands))
	for i, r := range operands {
		args[i] = r
	}
	return fmt.Sprintf(form(leaf, t), args...)
}

func typeName(t dtype.Type) string {
	if t.IsInt() && t.Bits() < 8 {
		return "tiny_" + t.String()
	}
	return t.String()
}

// literal prints the element of type t that has the given bits.
func literal(t dtype.Type, bits uint64) string {
	switch {
	case t == dtype.Bool:
		return strconv.FormatBool(bits != 0)
	case t == dtype.Complex128:
		return fmt.Sprintf("{%s, 0}", literal(dtype.Float64, bits))
	case t != t.Compute() || !t.IsNumber() || math.IsNaN(t.Float(bits)) || math.IsInf(t.Float(bits), 0) || t == dtype.Int64 && bits == 1<<63:
		return fmt.Sprintf("bitcast<%s>(uint%d(%#x))", typeName(t), 8*t.Size(), bits)
	case t.IsSigned():
		return strconv.FormatInt(t.Int(bits), 10)
	case t.IsUnsigned():
		return strconv.FormatUint(bits, 10) + "u"
	}
	text := strconv.FormatFloat(t.Float(bits), 'g', -1, t.Bits())
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	if t == dtype.Float32 {
		text += "f"
	}
	return text
}
