package gosource

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// An operand is a Go expression.
type operand struct {
	text     string
	form     form
	variable *variable // if it is one
}

type form uint8

const (
	primary  form = iota
	compound      // it needs parentheses beside an operator
	constant      // untyped
)

func named(v *variable) operand { return operand{text: v.name, variable: v} }

func (x operand) typed(t dtype.Type) string {
	if x.form == constant && t != dtype.Bool {
		return call(storage(t), x.text)
	}
	return x.text
}

// storage is the Go type of an element. One that Go lacks is held as its bits.
func storage(t dtype.Type) string {
	switch {
	case t == t.Compute():
		return t.String()
	case t.IsSigned():
		return "int8"
	}
	return "uint" + strconv.Itoa(8*t.Size())
}

// elemName is the constant of package dtype that stands for t.
func elemName(t dtype.Type) string {
	name := exported(t.String())
	if name, format, ok := strings.Cut(name, "e"); ok && t.IsFloat() {
		return "dtype" + name + "E" + strings.ToUpper(format)
	}
	return "dtype" + strings.Replace(name, "Bfloat", "BFloat", 1)
}

func literal(t dtype.Type, bits uint64) operand {
	text := strconv.FormatUint(bits, 10)
	switch x := t.Float(bits); {
	case t == dtype.Bool:
		text = strconv.FormatBool(bits != 0)
	case t.IsSigned():
		text = strconv.FormatInt(t.Int(bits), 10)
	case t.IsFloat() && t != t.Compute():
		text = fmt.Sprintf("%#x", bits)
	case t == dtype.Complex64:
		return operand{text: fmt.Sprintf("bitcast[complex64](uint64(%#x))", bits)}
	case t == dtype.Complex128:
		return operand{text: fmt.Sprintf("complex(math.Float64frombits(%#x), 0)", bits)}
	case t.IsFloat() && math.IsInf(x, 0):
		return operand{text: fmt.Sprintf("%v(math.Inf(%v))", t, math.Copysign(1, x))}
	case t.IsFloat() && (x != x || x == 0 && bits != 0):
		return operand{text: fmt.Sprintf("math.Float%dfrombits(%#x)", t.Bits(), bits)}
	case t.IsFloat():
		text = strconv.FormatFloat(x, 'g', -1, t.Bits())
	}
	return operand{text: text, form: constant}
}

// A spelling gives a leaf's operator, or else its function, for each class of operands. A class
// with no entry takes the one for all.
type spelling struct{ all, integers, bools string }

var spellings = map[point.Leaf]spelling{
	point.Add: {all: "+"},
	point.Sub: {all: "-"},
	point.Mul: {all: "*"},
	point.Div: {all: "/", integers: "scalarDiv"},
	point.Rem: {all: "math.Mod", integers: "scalarRem"},
	point.Neg: {all: "-"},
	point.Abs: {all: "math.Abs", integers: "scalarAbs"},
	point.Min: {all: "scalarMin", bools: "&&"},
	point.Max: {all: "scalarMax", bools: "||"},
	point.Eq:  {all: "=="},
	point.Ne:  {all: "!="},
	point.Lt:  {all: "<", bools: "less"},
	point.Le:  {all: "<=", bools: "implies"},
	point.And: {all: "&", bools: "&&"},
	point.Or:  {all: "|", bools: "||"},
	point.Xor: {all: "^", bools: "!="},
	point.Not: {all: "^", bools: "!"},
	point.Shl: {all: "scalarShl"},
	point.Shr: {all: "scalarShr"},
	point.Pow: {all: "scalarPowFloat", integers: "scalarPow"},

	point.Exp:   {all: "scalarExp"},
	point.Log:   {all: "scalarLog"},
	point.Atan2: {all: "scalarAtan2"},
	point.FMA:   {all: "math.FMA"},
	point.Round: {all: "math.RoundToEven"},
}

// apply writes a leaf on operands of type t, which are not all constants.
func apply(leaf point.Leaf, t, result dtype.Type, args []operand) operand {
	texts := each(args, func(x operand) string { return x.text })
	s := spellings[leaf]
	spelt := cmp.Or(s.all, "math."+exported(leaf.String()))
	if t.IsInt() {
		spelt = cmp.Or(s.integers, spelt)
	} else if t == dtype.Bool {
		spelt = cmp.Or(s.bools, spelt)
	}
	switch {
	case leaf == point.Cast:
		return cast(t, result, args[0])
	case leaf == point.Bitcast:
		return operand{text: call("bitcast["+storage(result)+"]", texts...)}
	case leaf == point.Select:
		return operand{text: call("choose", texts[0], args[1].typed(t), texts[2])}
	case leaf == point.FMA && t == dtype.Float32:
		return operand{text: call("scalarFMA32", texts...)}
	case len(spelt) > 2 && t == dtype.Float32 && leaf != point.Min && leaf != point.Max:
		wide := each(args, func(x operand) string { return call("float64", x.typed(t)) })
		return operand{text: call("float32", call(spelt, wide...))}
	case len(spelt) > 2:
		return operand{text: call(spelt, texts...)}
	}
	return operator(leaf, spelt, t, args)
}

func operator(leaf point.Leaf, op string, t dtype.Type, args []operand) operand {
	texts := each(args, func(x operand) string {
		if x.form == compound {
			return "(" + x.text + ")"
		}
		return x.text
	})
	switch {
	case len(args) == 1:
		return operand{text: op + texts[0], form: compound}
	case texts[0] == texts[1] && (op == "&&" || op == "||"):
		return args[0]
	case leaf == point.Div && texts[1] == "0":
		texts[1] = call(storage(t), "math.Abs(0)") // Go refuses to divide by a constant 0.
	}
	text := texts[0] + " " + op + " " + texts[1]
	// The conversion forbids Go to fuse a product, or a quotient that it turns into one, with a sum.
	if t.IsFloat() && (leaf == point.Mul || leaf == point.Div && args[1].form == constant) {
		return operand{text: call(storage(t), text)}
	}
	return operand{text: text, form: compound}
}

func cast(from, to dtype.Type, x operand) operand {
	native, name := from == from.Compute() && to == to.Compute(), storage(to)
	switch {
	case from == to:
		return x
	case native && to == dtype.Bool:
		return operator(point.Ne, "!=", from, []operand{x, {text: "0"}})
	case native && from == dtype.Bool:
		return operand{text: call("choose["+name+"]", x.text, "1", "0")}
	case native && (from.IsInt() || to.IsFloat()):
		return operand{text: call(name, x.text)}
	case native && to.Bits() <= 32 && to != dtype.Uint32:
		return operand{text: call("truncate["+name+"]", x.text)}
	}
	return operand{text: call("cast["+name+"]", x.text, elemName(from), elemName(to))}
}
