package gosource

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/runner"
	"github.com/smelt/smelt/internal/support/sizes"
	"github.com/smelt/smelt/internal/support/value"
)

// literal writes plain data of our support packages as a Go expression, in their flat names. It
// goes by reflection, so that what is added to a plan needs no code here.
func (p *planPrinter) literal(x any) string { return p.write(reflect.ValueOf(x), true) }

var formulaOps = [...]string{
	sizes.Symbol: "Symbol", sizes.Constant: "Constant", sizes.Sum: "Sum", sizes.Product: "Product", sizes.Quotient: "Quotient",
	sizes.Min: "Min", sizes.Max: "Max", sizes.Stretched: "Stretched", sizes.Overflow: "Overflow",
}

// write leaves out the type of a composite literal unless typed says that Go needs it.
func (p *planPrinter) write(v reflect.Value, typed bool) string {
	switch x := v.Interface().(type) {
	case sizes.Slot:
		return p.slots[x]
	case runner.Import: // From is a slot of the block around this one, which has other names
		return fmt.Sprintf("{From: %d, To: %s}", x.From, p.slots[x.To])
	case runner.Buffer:
		return p.buffers[x]
	case *runner.Block:
		return "&" + p.blockName(x)
	case []sizes.Formula:
		return "[]sizesFormula" + braces(each(graph.Axes(len(x)), func(i int) string { return p.slots[i] + ": " + p.formula(x[i]) }), true)
	case dtype.Type:
		return elemName(x)
	case value.Kind:
		return "value" + exported(x.String())
	case []byte:
		return fmt.Sprintf("[]byte(%q)", x)
	case string:
		return quote(x)
	}
	var head string
	if typed {
		head = typeName(v.Type())
	}
	var parts []string
	switch v.Kind() {
	case reflect.Interface:
		return p.stepComment(v.Interface().(runner.Step)) + p.write(v.Elem(), true)
	case reflect.Pointer:
		if typed {
			return "&" + p.write(v.Elem(), true)
		}
		return p.write(v.Elem(), false)
	case reflect.Slice:
		for _, item := range v.Seq2() {
			parts = append(parts, p.write(item, false))
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.Int(), b.Int()) })
		parts = each(keys, func(key reflect.Value) string { return fmt.Sprint(key, ": ", p.write(v.MapIndex(key), false)) })
	case reflect.Struct:
		for field, item := range v.Fields() {
			if !isDefault(item, v) {
				parts = append(parts, field.Name+": "+p.write(item, true))
			}
		}
	default:
		return fmt.Sprint(v)
	}
	return head + braces(parts, false)
}

// isDefault reports whether a field of a struct can go unsaid. A number that names something is
// written even if it is 0.
func isDefault(field, of reflect.Value) bool {
	if operand, ok := of.Interface().(runner.Operand); ok && operand.Elem == dtype.Invalid && field.Type() == reflect.TypeFor[sizes.Slot]() {
		return true // it has no size, and its block may have no slot
	}
	switch field.Interface().(type) {
	case sizes.Slot, runner.Buffer, int:
		return false
	}
	return field.IsZero() || field.Kind() == reflect.Slice && field.Len() == 0
}

func (p *planPrinter) formula(f sizes.Formula) string {
	switch op := "{Op: sizes" + formulaOps[f.Op]; f.Op {
	case sizes.Symbol, sizes.Overflow:
		return op + "}"
	case sizes.Constant:
		return fmt.Sprintf("%s, N: %d}", op, f.N)
	default:
		return fmt.Sprintf("%s, A: %s, B: %s}", op, p.slots[f.A], p.slots[f.B])
	}
}

// longestLine is the length past which a literal gets several lines.
const longestLine = 110

// braces writes the parts of a literal: on one line if they fit, else filling lines with the short ones.
func braces(parts []string, lineEach bool) string {
	joined := strings.Join(parts, ", ")
	if !lineEach && len(joined) <= longestLine && !strings.Contains(joined, "\n") {
		return "{" + joined + "}"
	}
	var code strings.Builder
	width := longestLine
	for _, part := range parts {
		alone := lineEach || strings.Contains(part, "\n") || part[0] == '{' || part[0] == '&'
		if alone || width+len(part) > longestLine {
			code.WriteString("\n")
			width = 0
		}
		code.WriteString(part + ", ")
		if width += len(part) + 2; alone {
			width = longestLine
		}
	}
	return "{" + code.String() + "\n}"
}

func typeName(t reflect.Type) string {
	switch {
	case t.PkgPath() != "":
		return flat(path.Base(t.PkgPath()), t.Name())
	case t.Kind() == reflect.Slice:
		return "[]" + typeName(t.Elem())
	case t.Kind() == reflect.Pointer:
		return "*" + typeName(t.Elem())
	case t.Kind() == reflect.Map:
		return "map[" + typeName(t.Key()) + "]" + typeName(t.Elem())
	}
	return t.Name()
}
