package graph

import (
	"encoding/base64"
	"reflect"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/lex"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Parse reads and verifies the text that Text prints; weights holds the bytes that it left out.
// A result's type and a pointwise op's attributes may be omitted. Where given, they must be right.
func Parse(text string, weights [][]byte) (*Graph, error) {
	p := parser{lex.New(text), weights}
	g := p.graph()
	if !p.Done() {
		p.Fail("text follows the graph")
	}
	if p.Err() != nil {
		return nil, p.Err()
	}
	return g, Verify(g)
}

type parser struct {
	*lex.Scanner
	weights [][]byte
}

// scope is the graph being read, and its values by name.
type scope struct {
	Builder
	values map[string]*Value
}

func (p parser) graph() *Graph {
	s := &scope{values: map[string]*Value{}}
	p.Expect("graph")
	p.List("(", ")", func() {
		name := p.valueName()
		if !p.At(":") {
			s.g.InputNames = append(s.g.InputNames, p.Name())
		}
		p.Expect(":")
		p.define(s, name, s.Input(p.typ()))
	})
	var outputs []*Value
	p.List("{", "}", func() {
		if !p.Accept("return") {
			p.node(s)
			return
		}
		p.List("(", ")", func() {
			if outputs = append(outputs, p.use(s)); !p.At(",") && !p.At(")") {
				s.g.OutputNames = append(s.g.OutputNames, p.Name())
			}
		})
	})
	if n, m := len(s.g.InputNames), len(s.g.OutputNames); n > 0 && n < len(s.g.Inputs) || m > 0 && m < len(outputs) {
		p.Fail("a graph names only some of its inputs or outputs")
	}
	return s.Finish(outputs...)
}

func (p parser) valueName() string {
	p.Expect("%")
	return p.Name()
}

func (p parser) define(s *scope, name string, v *Value) {
	if s.values[name] != nil {
		p.Fail("%%%s is defined twice", name)
	}
	s.values[name] = v
}

func (p parser) use(s *scope) *Value {
	name := p.valueName()
	if s.values[name] == nil {
		p.Fail("%%%s is not defined", name)
	}
	return s.values[name]
}

func (p parser) node(s *scope) {
	var names []string
	stated := map[string]Type{}
	for p.At("%") {
		name := p.valueName()
		if names = append(names, name); p.Accept(":") {
			stated[name] = p.typ()
		}
		if !p.Accept(",") {
			p.Expect("=")
		}
	}
	line, custom, name := p.Line(), p.AtString(), p.Name()
	var in []*Value
	p.List("(", ")", func() { in = append(in, p.use(s)) })
	op := p.op(name, custom)
	if s.Origins = nil; p.Accept("from") {
		p.List("(", ")", func() { s.Origins = append(s.Origins, Origin{p.Name(), p.Name()}) })
	}
	if p.Err() != nil {
		return
	}
	out, err := s.try(op, in)
	if err != nil {
		p.FailAt(line, "%w", err)
	} else if len(out) != len(names) {
		p.FailAt(line, "%s has %d results, not %d", name, len(out), len(names))
	}
	for i, v := range out[:min(len(out), len(names))] {
		if t, ok := stated[names[i]]; ok && !t.Equal(v.Type) {
			p.FailAt(line, "%%%s is said to be %v, but is %v", names[i], t, v.Type)
		}
		p.define(s, names[i], v)
	}
}

func (s *scope) try(op Op, in []*Value) (out []*Value, err error) {
	defer Catch(&err)
	return s.Node(op, in...), nil
}

// op reads the attributes of the op called name. A user's pointwise op has its name in quotes.
func (p parser) op(name string, custom bool) Op {
	if i := slices.IndexFunc(primitives, func(op Op) bool { return Name(op) == name }); i >= 0 && !custom {
		op := reflect.New(reflect.TypeOf(primitives[i])).Elem()
		p.attributes(name, op)
		return op.Interface().(Op)
	}
	attrs := struct {
		Pointwise bool
		PointOp   string
		To        dtype.Type
	}{Pointwise: true}
	p.attributes(name, reflect.ValueOf(&attrs).Elem())
	op, known := point.Lookup(name)
	switch {
	case custom:
		var err error
		if op, err = point.Define(name, attrs.PointOp); err != nil {
			p.Fail("%w", err)
		}
	case !known:
		p.Fail("there is no op %q", name)
	case !attrs.Pointwise || attrs.PointOp != "" && attrs.PointOp != op.PointOp():
		p.Fail("%s is pointwise, with the point_op %q", name, op.PointOp())
	}
	return Pointwise{op, attrs.To}
}

func (p parser) attributes(op string, fields reflect.Value) {
	if !p.At("{") {
		return
	}
	p.List("{", "}", func() {
		name := p.Name()
		p.Expect(":")
		field := fields.FieldByNameFunc(func(f string) bool { return strings.EqualFold(f, strings.ReplaceAll(name, "_", "")) })
		if field.IsValid() && field.Kind() != reflect.Interface {
			p.attribute(field)
		} else {
			p.Fail("%s has no attribute %q", op, name)
		}
	})
}

func (p parser) attribute(field reflect.Value) {
	switch to := field.Addr().Interface().(type) {
	case *int:
		*to = int(p.Int())
	case *bool:
		if *to = p.Accept("true"); !*to {
			p.Expect("false")
		}
	case *dim.Expr:
		*to = dim.Parse(p.Scanner)
	case *dtype.Type:
		*to = p.elem()
	case *Type:
		*to = p.typ()
	case **value.Value:
		*to = p.tensor()
	case **Graph:
		*to = p.graph()
	default:
		if field.Kind() == reflect.String {
			field.SetString(p.Name())
			return
		}
		p.List("[", "]", func() {
			field.Set(reflect.Append(field, reflect.Zero(field.Type().Elem())))
			p.attribute(field.Index(field.Len() - 1))
		})
	}
}

func (p parser) elem() dtype.Type {
	name := p.Name()
	t, ok := dtype.Named(name)
	if !ok {
		p.Fail("%q is not an element type", name)
	}
	return t
}

func (p parser) typ() (t Type) {
	for _, kind := range []value.Kind{value.Sequence, value.Optional, value.Map} {
		if p.Accept(kind.String()) {
			t = Type{Kind: kind, Item: &Type{}}
			p.List("<", ">", func() {
				if kind == value.Map && t.Elem == dtype.Invalid {
					t.Elem = p.elem()
					p.Expect(",")
				}
				*t.Item = p.typ()
			})
			if t.Item.Equal(Type{}) {
				p.Fail("expected the type of what a %v holds", kind)
			}
			return t
		}
	}
	t.Elem = p.elem()
	p.List("[", "]", func() {
		if p.Accept("*") {
			t.AnyRank = true
		} else {
			t.Shape = append(t.Shape, dim.Parse(p.Scanner))
		}
	})
	if p.At("{") {
		p.List("{", "}", func() {
			if p.AtNumber() {
				t.Layout.Order = append(t.Layout.Order, int(p.Int()))
			} else if i := slices.Index(packingNames, p.Name()); i >= 0 {
				t.Layout.Packing = Packing(i)
			} else {
				p.Fail("a layout is an order of axes, and one of %q", packingNames)
			}
		})
	}
	order := slices.Sorted(slices.Values(t.Layout.Order))
	if t.Rank() > MaxRank || t.AnyRank && t.Rank() > 0 || order != nil && !slices.Equal(order, Axes(t.Rank())) {
		p.Fail("%v is not a valid type", t)
	}
	return t
}

func (p parser) tensor() *value.Value {
	v := &value.Value{Elem: p.elem()}
	p.List("[", "]", func() { v.Shape = append(v.Shape, int(p.Int())) })
	n, err := value.Count(v.Shape)
	switch {
	case err != nil:
	case p.Accept("base64"):
		v.Data, err = base64.StdEncoding.DecodeString(p.Name())
	case p.Accept("weight"):
		if i := p.Int(); 0 <= i && i < int64(len(p.weights)) {
			v.Data = p.weights[i]
		} else {
			p.Fail("the text leaves out the bytes of weight %d", i)
		}
	default:
		p.List("(", ")", func() { p.element(v) })
	}
	if err != nil {
		p.Fail("%w", err)
	} else if len(v.Data) != n*v.Elem.Size() || v.Elem == dtype.String && len(v.Strings) != n {
		p.Fail("a constant does not have the %d elements of its shape", n)
	}
	return v
}

func (p parser) element(v *value.Value) {
	if v.Elem == dtype.String {
		v.Strings = append(v.Strings, p.Name())
		return
	}
	text := p.Next()
	if text == "-" {
		text += p.Next()
	}
	bits, err := v.Elem.Parse(text)
	if err != nil {
		p.Fail("%w", err)
		return
	}
	v.Data = append(v.Data, make([]byte, v.Elem.Size())...)
	v.Elem.Store(v.Data, len(v.Data)/v.Elem.Size()-1, bits)
}
