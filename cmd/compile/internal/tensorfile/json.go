package tensorfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Literal reads a value that is given as JSON text, not as a file.
func Literal(text string, port specialise.Port) ([]Named, error) {
	c, err := readJSON([]byte(text), []specialise.Port{port}, nil)
	if err != nil {
		return nil, fmt.Errorf("input %q: %w", port.Name, err)
	}
	return c.decode([]specialise.Port{port})
}

// notFinite finds the words that Python writes though JSON lacks them, and the strings that may hide them.
var notFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

func readJSON(data []byte, ports []specialise.Port, _ notes) (contents, error) {
	data, err := text(data)
	if err != nil {
		return nil, err
	}
	data = notFinite.ReplaceAllFunc(data, func(word []byte) []byte {
		if word[0] == '"' {
			return word
		}
		return fmt.Appendf(nil, "%q", word)
	})
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		return nil, fmt.Errorf("line %d is not JSON: %w", 1+bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n")), syntax)
	}
	var root any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&root); err != nil {
		return nil, err
	}
	fields, ok := root.(map[string]any)
	if port := sole(ports); !ok || port != nil && port.Type.Kind == value.Map && fields[port.Name] == nil {
		fields = map[string]any{"": root}
	}
	c := contents{}
	for name, x := range fields {
		c[name] = func(t graph.Type) (*value.Value, error) { return fromJSON(x, t) }
	}
	return c, nil
}

func fromJSON(x any, t graph.Type) (v *value.Value, err error) {
	items, isArray := x.([]any)
	fields, isObject := x.(map[string]any)
	switch {
	case t.Kind == value.Tensor:
		return tensorFromJSON(x, t)
	case t.Kind == value.Map && isObject:
		keys, values := []any{}, []any{}
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			keys, values = append(keys, key), append(values, fields[key])
		}
		k, errKeys := tensorFromJSON(keys, graph.Tensor(t.Elem))
		v, errValues := tensorFromJSON(values, graph.Tensor(t.Item.Elem))
		return &value.Value{Kind: t.Kind, Items: []*value.Value{k, v}}, errors.Join(errKeys, errValues)
	case t.Kind == value.Optional && x != nil:
		items = []any{x}
	case t.Kind == value.Map, t.Kind == value.Sequence && !isArray:
		return nil, fmt.Errorf("%s cannot be a %v", describeJSON(x), t)
	}
	v = &value.Value{Kind: t.Kind, Items: make([]*value.Value, len(items))}
	for i, item := range items {
		if v.Items[i], err = fromJSON(item, *t.Item); err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
	}
	return v, nil
}

// tensorFromJSON flattens nested arrays a level at a time.
func tensorFromJSON(x any, t graph.Type) (*value.Value, error) {
	level, shape := []any{x}, []int{}
	for len(level) > 0 {
		first, ok := level[0].([]any)
		if !ok {
			break
		}
		var next []any
		for i, x := range level {
			row, ok := x.([]any)
			if !ok || len(row) != len(first) {
				return nil, fmt.Errorf("at %v is %s, but at %v is %s", index(0, shape), describeJSON(first), index(i, shape), describeJSON(x))
			}
			next = append(next, row...)
		}
		level, shape = next, append(shape, len(first))
	}
	for len(level) == 0 && len(shape) < len(t.Shape) { // an empty array cannot show the dims within it
		n, _ := t.Shape[len(shape)].Const()
		shape = append(shape, int(n))
	}
	v := value.New(t.Elem, shape...)
	for i, x := range level {
		var err error
		switch x := x.(type) {
		case string:
			err = parse(v, i, x)
		case json.Number, bool:
			err = parse(v, i, fmt.Sprint(x))
		default:
			err = fmt.Errorf("%s is not a value of type %v", describeJSON(x), t.Elem)
		}
		if err != nil {
			return nil, fmt.Errorf("at %v: %w", index(i, shape), err)
		}
	}
	return v, nil
}

// index gives the place of element i on each axis.
func index(i int, shape []int) []int {
	at := make([]int, len(shape))
	for axis, n := range slices.Backward(shape) {
		at[axis], i = i%n, i/n
	}
	return at
}

func describeJSON(x any) string {
	switch x := x.(type) {
	case nil:
		return "null"
	case []any:
		return fmt.Sprintf("an array of %d", len(x))
	case map[string]any:
		return "an object"
	}
	return "a single value"
}

// WriteJSON writes one object, with a line for each value. Read takes it back.
func WriteJSON(w io.Writer, values []Named) error {
	b := jsonWriter{bufio.NewWriter(w)}
	b.WriteByte('{')
	for i, v := range values {
		if i > 0 {
			b.WriteByte(',')
		}
		fmt.Fprintf(b, "\n  %s: ", quote(v.Name))
		b.value(v.Value)
	}
	b.WriteString("\n}\n")
	return b.Flush()
}

type jsonWriter struct{ *bufio.Writer }

func (b jsonWriter) list(brackets string, n int, item func(i int)) {
	b.WriteByte(brackets[0])
	for i := range n {
		if i > 0 {
			b.WriteString(", ")
		}
		item(i)
	}
	b.WriteByte(brackets[1])
}

func (b jsonWriter) value(v *value.Value) {
	switch {
	case v.Kind == value.Tensor:
		b.tensor(v, 0, 0)
	case v.Kind == value.Sequence:
		b.list("[]", len(v.Items), func(i int) { b.value(v.Items[i]) })
	case v.Kind == value.Map:
		keys := v.Items[0]
		b.list("{}", keys.Len(), func(i int) {
			if keys.Elem == dtype.String {
				b.WriteString(element(keys, i))
			} else {
				b.WriteString(quote(element(keys, i)))
			}
			b.WriteString(": " + element(v.Items[1], i))
		})
	case len(v.Items) == 0:
		b.WriteString("null")
	default:
		b.value(v.Items[0])
	}
}

func (b jsonWriter) tensor(v *value.Value, axis, at int) {
	if axis == len(v.Shape) {
		b.WriteString(element(v, at))
		return
	}
	b.list("[]", v.Shape[axis], func(i int) { b.tensor(v, axis+1, at*v.Shape[axis]+i) })
}

// element spells element i as JSON. What is not finite is a string that Python and JavaScript can
// turn into a float, and a complex number is a pair.
func element(v *value.Value, i int) string {
	switch v.Elem {
	case dtype.String:
		return quote(v.Strings[i])
	case dtype.Complex64, dtype.Complex128:
		parts := &value.Value{Elem: dtype.Float32, Data: v.Data}
		if v.Elem == dtype.Complex128 {
			parts.Elem = dtype.Float64
		}
		return "[" + element(parts, 2*i) + ", " + element(parts, 2*i+1) + "]"
	}
	bits := v.Elem.Load(v.Data, i)
	switch x := v.Elem.Float(bits); {
	case math.IsNaN(x):
		return `"NaN"`
	case math.IsInf(x, 1):
		return `"Infinity"`
	case math.IsInf(x, -1):
		return `"-Infinity"`
	}
	return v.Elem.Format(bits)
}

func quote(s string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false) // tokens such as <s> stay legible
	encoder.Encode(s)
	return strings.TrimSuffix(quoted.String(), "\n")
}
