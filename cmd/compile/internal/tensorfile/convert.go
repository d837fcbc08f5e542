package tensorfile

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func isReal(t dtype.Type) bool { return t.IsInt() || t.IsFloat() || t == dtype.Bool }

// convert gives v the element types of t, and refuses if any element would change. What is of another
// kind altogether is left for the model to refuse.
func convert(v *value.Value, t graph.Type) (_ *value.Value, err error) {
	if t.Kind == value.Optional && v.Kind != t.Kind {
		v = &value.Value{Kind: t.Kind, Items: []*value.Value{v}}
	}
	if v.Kind != t.Kind {
		return v, nil
	}
	for i, item := range v.Items {
		want := *t.Item
		if t.Kind == value.Map && i == 0 {
			want = graph.Tensor(t.Elem)
		}
		if v.Items[i], err = convert(item, want); err != nil {
			return nil, err
		}
	}
	from, to := v.Elem, t.Elem
	if v.Kind != value.Tensor || from == to || !isReal(from) || !isReal(to) {
		return v, nil
	}
	converted := value.New(to, v.Shape...)
	for i := range v.Len() {
		x := from.Load(v.Data, i)
		y := to.Cast(from, x)
		if !equal(from, x, to, y) {
			return nil, fmt.Errorf("element %d is the %v %s, which %v cannot hold exactly; save the array as %[4]v", i, from, from.Format(x), to)
		}
		to.Store(converted.Data, i, y)
	}
	return converted, nil
}

// equal compares the values of two elements. Past 2^53 a float64 cannot tell integers apart.
func equal(s dtype.Type, x uint64, t dtype.Type, y uint64) bool {
	a, b := s.Float(x), t.Float(y)
	if a != b || math.Abs(a) < 1<<53 {
		return a == b || math.IsNaN(a) && math.IsNaN(b)
	}
	digits := func(t dtype.Type, x uint64) string {
		if t.IsFloat() {
			return strconv.FormatFloat(t.Float(x), 'f', 0, 64)
		}
		return t.Format(x)
	}
	return digits(s, x) == digits(t, y)
}

// parse sets element i of v from text. An integer may be spelt 3.0 or 3e0, and 0 and 1 as bools.
func parse(v *value.Value, i int, text string) error {
	t := v.Elem
	if t == dtype.String {
		v.Strings[i] = text
		return nil
	}
	bits, err := t.Parse(text)
	if err != nil {
		x, ok := number(text)
		if bits = t.FromFloat(x); !ok || !isReal(t) || t.Float(bits) != x || math.Abs(x) >= 1<<53 {
			return err
		}
	}
	t.Store(v.Data, i, bits)
	return nil
}

func number(text string) (float64, bool) {
	switch strings.ToLower(text) {
	case "false":
		return 0, true
	case "true":
		return 1, true
	}
	x, err := strconv.ParseFloat(text, 64)
	return x, err == nil
}
