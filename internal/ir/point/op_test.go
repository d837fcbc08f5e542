package point

import (
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/support/dtype"
)

// apply evaluates an op on one element of each operand, all given as text.
func apply(op *Op, t dtype.Type, operands ...string) (string, error) {
	types, args := make([]dtype.Type, len(operands)), make([][]byte, len(operands))
	for i, text := range operands {
		if types[i] = t; text == "true" || text == "false" {
			types[i] = dtype.Bool
		}
		bits, err := types[i].Parse(text)
		if err != nil {
			return "", err
		}
		args[i] = make([]byte, types[i].Size())
		types[i].Store(args[i], 0, bits)
	}
	e, err := op.Typed(types, dtype.Invalid)
	if err != nil {
		return "", err
	}
	dst := make([]byte, e.Type.Size())
	Eval(e, dst, args)
	return e.Type.Format(e.Type.Load(dst, 0)), nil
}

func TestFormsOfPointFunction(t *testing.T) {
	for _, c := range []struct{ form, name, function, pointOp, operands, want string }{
		{"infix", "plus", "+", "${0} + ${1}", "7 2", "9"},
		{"infix of two characters", "unlike", "!=", "${0} != ${1}", "7 2", "true"},
		{"named leaf", "least", "min", "${function:min}(${0}, ${1})", "7 2", "2"},
		{"named row", "clamp", "clip", "${function:clip}(${0}, ${1}, ${2})", "7 2 5", "5"},
		{"own name", "atan2", ownName, "${function:atan2}(${0}, ${1})", "0 -1", "3.1415927"},
		{"whole", "gap", "${function:abs}(${1} - ${0})", "${function:abs}(${1} - ${0})", "7 2", "5"},
	} {
		op, err := builtin.define(row{c.name, scalars, inferred, c.function})
		if err != nil {
			t.Fatal(err)
		}
		got, err := apply(op, dtype.Float32, strings.Fields(c.operands)...)
		if op.PointOp() != c.pointOp || got != c.want || op.Func() != nil {
			t.Errorf("%s: point_op %q gives %s (%v), want %q and %s", c.form, op.PointOp(), got, err, c.pointOp, c.want)
		}
	}
}

func TestEmptyPointFunctionCarriesGo(t *testing.T) {
	op := DefineFunc("second", 2, func(_ dtype.Type, dst []byte, args [][]byte) error {
		copy(dst, args[1])
		return nil
	})
	types, dst := []dtype.Type{dtype.Uint8, dtype.Uint8}, []byte{0}
	if result, err := op.Result(types, dtype.Invalid); op.PointOp() != "" || result != dtype.Uint8 {
		t.Errorf("point_op %q gives %v, %v", op.PointOp(), result, err)
	}
	if err := op.Func()(dtype.Uint8, dst, [][]byte{{1}, {2}}); err != nil || dst[0] != 2 {
		t.Errorf("the function gives %d, %v", dst[0], err)
	}
	if _, err := op.Typed(types, dtype.Invalid); err == nil {
		t.Error("it has an expression")
	}
	if got := op.Render([]string{"a", "b"}); got != "second(a, b)" {
		t.Errorf("it renders as %s", got)
	}
}

func TestTemplatesFollowC(t *testing.T) {
	for template, want := range map[string]string{
		"${0} + ${1} * 3":             "13",
		"(${0} + ${1}) * 3":           "27",
		"${0} - ${1} - 1":             "4",
		"${0} / ${1} % 2":             "1",
		"1 << ${1} + 1 | ${0} & 5":    "13",
		"${0} ^ ${1} == 2":            "6",
		"-~${0} + +${1}":              "10",
		"${0} > ${1} == ${1} <= ${0}": "true",
		"${0} && !${1} || 0":          "false",
		"(${0} > ${1}) + (${1} > 0)":  "2",
		"${1} ? 0 ? 1 : ${0} : 3":     "7",
		"0 ? 1 : ${0} < 0 ? 2 : ${1}": "2",
		"${0} * 2.0 + 1e2 * ${1}":     "214",
	} {
		op, err := Define("f", template)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := apply(op, dtype.Int32, "7", "2"); got != want {
			t.Errorf("%s of 7 and 2 is %s (%v), want %s", template, got, err, want)
		}
	}
}

var badTemplates = map[string]string{
	"":                                "neither a template nor a Go function",
	"${0} +":                          "column 7: expected a number, ${N} or ${function:name}(...), but found the end",
	"${0} ${1}":                       `column 6: expected an operator, but found "${1}"`,
	"(${0}":                           `expected ")"`,
	"${0} ? 1":                        `expected ":"`,
	"${0} + x":                        `found "x"`,
	"${32}":                           "expected ${0} to ${31}",
	"${0":                             `found "$"`,
	"1 + 2":                           "uses no operand",
	"nope":                            `no function named "nope"`,
	"${function:exp}(${0}, 1)":        "exp takes 1 operand, but got 2",
	"${function:cast}(${0})":          "cast needs a result type",
	strings.Repeat("(", 100) + "${0}": "nests more than 64 deep",
	strings.Repeat("-", 100) + "${0}": "nests more than 64 deep",
	strings.Repeat("${0}+", 1000):     "the limit is 4096",
}

func TestTemplateErrors(t *testing.T) {
	for template, want := range badTemplates {
		if _, err := Define("f", template); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gives %v, want %s", template, err, want)
		}
	}
}

func TestTypeErrors(t *testing.T) {
	const f32, i8 = dtype.Float32, dtype.Int8
	define := func(template string) *Op {
		op, _ := Define("f", template)
		return op
	}
	for _, c := range []struct {
		op       *Op
		operands []dtype.Type
		to       dtype.Type
		want     string
	}{
		{builtin["add"], []dtype.Type{f32}, 0, "add takes 2 operands, but got 1"},
		{builtin["add"], []dtype.Type{f32, i8}, 0, "add needs operands of one type, but got float32 and int8"},
		{builtin["exp"], []dtype.Type{i8}, 0, "exp needs floats, but got int8"},
		{builtin["where"], []dtype.Type{i8, i8, i8}, 0, "where needs a bool condition, but got int8"},
		{builtin["cast"], []dtype.Type{f32}, dtype.Complex64, "cast cannot convert float32 to complex64"},
		{builtin["bitcast"], []dtype.Type{f32}, i8, "bitcast needs types of one width, but float32 has 32 bits and int8 has 8"},
		{define("${0} * 0.5"), []dtype.Type{i8}, 0, `f cannot take int8: "0.5" is not a value of type int8`},
		{define("${0} + 200"), []dtype.Type{i8}, 0, `f cannot take int8: "200" is not a value of type int8`},
		{define("${0} << 1"), []dtype.Type{f32}, 0, "f cannot take float32: shl needs integers, but got float32"},
	} {
		if _, err := c.op.Result(c.operands, c.to); err == nil || err.Error() != c.want {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestRenderAddsOnlyNeededParentheses(t *testing.T) {
	for _, c := range []struct{ op, a, b, want string }{
		{"mul", "a + b", "f(c - d)", "(a + b) * f(c - d)"},
		{"sub", "a - b", "c - d", "a - b - (c - d)"},
		{"add", "a * b", "c ? d : e", "a * b + (c ? d : e)"},
		{"neg", "-a", "", "-(-a)"},
		{"relu", "a + b", "", "max(a + b, 0)"},
	} {
		if got := builtin[c.op].Render([]string{c.a, c.b}); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

// A template that parses must evaluate, or be refused, on every type.
func FuzzTemplate(f *testing.F) {
	for _, op := range builtin {
		f.Add(op.PointOp())
	}
	for template := range badTemplates {
		f.Add(template)
	}
	f.Fuzz(func(t *testing.T, template string) {
		op, err := Define("f", template)
		if err != nil {
			return
		}
		operands := strings.Fields(strings.Repeat("1 ", op.Arity()))
		if op.Render(operands) == "" {
			t.Error("it renders as nothing")
		}
		for _, typ := range []dtype.Type{dtype.Bool, dtype.Int4, dtype.Uint8, dtype.Int64, dtype.Float16, dtype.Float64} {
			if got, err := apply(op, typ, operands...); got == "" && err == nil {
				t.Errorf("on %v it gives neither a value nor an error", typ)
			}
		}
	})
}
