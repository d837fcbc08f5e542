// Package onnxtext reads small models and values for tests, in a subset of ONNX's text syntax:
//
//	<opset: 13>
//	g(float[N,2] x, seq(int64[]) s) => (y) <float[2] w = {1, -inf}> {
//	    t = Add(x, w)
//	    y = local.Twice<k = 0.5, axes = [0], mode = "up", value = int64[1] {7}, body = b(u) => (u) {}>(t, "")
//	}
//	local.Twice<k>(x) => (y) { y = LeakyRelu<alpha = @k>(x) }
//
// The opset is the latest by default. A type with no brackets is a scalar, and with empty ones has
// no declared shape. A dim is a number, a name or ?. Text that is wrong causes a panic.
package onnxtext

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/ir/lex"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

const latestOpset = 29

type parser struct{ *lex.Scanner }

func parse(text string, all func(p parser)) {
	p := parser{lex.New(text)}
	if all(p); p.Err() != nil {
		panic(p.Err())
	}
}

// Model reads a graph, and then any functions.
func Model(text string) *onnxpb.Model {
	m := &onnxpb.Model{IRVersion: 10, Opsets: map[string]int{"": latestOpset}}
	parse(text, func(p parser) {
		if p.At("<") {
			p.List("<", ">", func() { p.Expect("opset"); p.Expect(":"); m.Opsets[""] = int(p.Int()) })
		}
		m.Graph = p.graph(p.Name())
		for !p.Done() {
			m.Functions = append(m.Functions, p.function(m.Opsets))
		}
	})
	return m
}

// Values reads a list such as `float[2] {1, 2}, string {"a"}, seq(int64 {1}, int64 {2}), optional()`.
func Values(text string) (values []*value.Value) {
	parse("("+text+")", func(p parser) { values = p.values() })
	return values
}

var containers = map[string]value.Kind{"seq": value.Sequence, "optional": value.Optional, "map": value.Map}

func (p parser) values() (values []*value.Value) {
	p.List("(", ")", func() {
		if name := p.Name(); containers[name] != value.Tensor {
			values = append(values, &value.Value{Kind: containers[name], Items: p.values()})
		} else {
			values = append(values, p.elements(p.typeNamed(name)))
		}
	})
	return values
}

func elemNamed(name string) (dtype.Type, bool) {
	return dtype.Named(cmp.Or(map[string]string{"float": "float32", "double": "float64"}[name], name))
}

func (p parser) typeNamed(name string) *onnxpb.Type {
	if kind := containers[name]; kind != value.Tensor {
		t := &onnxpb.Type{Kind: kind}
		if p.Expect("("); kind == value.Map {
			t.Elem = p.typeNamed(p.Name()).Elem
			p.Expect(",")
		}
		t.Item = p.typeNamed(p.Name())
		p.Expect(")")
		return t
	}
	elem, ok := elemNamed(name)
	if !ok {
		p.Fail("%q is not a type", name)
	}
	t := &onnxpb.Type{Elem: elem, HasShape: !p.At("[")}
	if p.At("[") {
		p.List("[", "]", func() {
			d := onnxpb.Dim{Size: -1}
			if p.AtNumber() {
				d.Size = p.Int()
			} else if !p.Accept("?") {
				d.Name = p.Name()
			}
			t.Dims, t.HasShape = append(t.Dims, d), true
		})
	}
	return t
}

func (p parser) number() string {
	if p.Accept("-") {
		return "-" + p.Next()
	}
	return p.Next()
}

func (p parser) elements(t *onnxpb.Type) *value.Value {
	v, count := &value.Value{Elem: t.Elem}, 0
	for _, d := range t.Dims {
		v.Shape = append(v.Shape, int(d.Size))
	}
	p.List("{", "}", func() {
		if count++; t.Elem == dtype.String {
			v.Strings = append(v.Strings, p.Name())
		} else if bits, err := t.Elem.Parse(p.number()); err != nil {
			p.Fail("%v", err)
		} else {
			v.Data = append(v.Data, make([]byte, t.Elem.Size())...)
			t.Elem.Store(v.Data, count-1, bits)
		}
	})
	if count != v.Len() {
		p.Fail("%d elements do not fill the shape %v", count, v.Shape)
	}
	return v
}

// declarations reads names, each of which may have a type before it and a value after it.
func (p parser) declarations(g *onnxpb.Graph, open, close string) (infos []onnxpb.ValueInfo) {
	p.List(open, close, func() {
		info := onnxpb.ValueInfo{Name: p.Name()}
		if !p.At(",") && !p.At(close) {
			info.Type = p.typeNamed(info.Name)
			info.Name = p.Name()
		}
		if p.Accept("=") {
			g.Initializers = append(g.Initializers, onnxpb.TensorOf(info.Name, p.elements(info.Type)))
		}
		infos = append(infos, info)
	})
	return infos
}

func (p parser) arrow() {
	if !p.Accept("=>") {
		p.Expect("=")
		p.Expect(">")
	}
}

func (p parser) graph(name string) *onnxpb.Graph {
	g := &onnxpb.Graph{Name: name}
	g.Inputs = p.declarations(g, "(", ")")
	p.arrow()
	if g.Outputs = p.declarations(g, "(", ")"); p.At("<") {
		p.declarations(g, "<", ">")
	}
	g.Nodes = p.nodes()
	return g
}

func (p parser) function(opsets map[string]int) *onnxpb.Function {
	f := &onnxpb.Function{Opsets: opsets}
	f.Domain, f.Name = p.opName()
	for _, a := range p.attributes() {
		if a.Kind == 0 {
			f.AttrNames = append(f.AttrNames, a.Name)
		} else {
			f.Defaults = append(f.Defaults, a)
		}
	}
	f.Inputs = p.names()
	p.arrow()
	f.Outputs, f.Nodes = p.names(), p.nodes()
	return f
}

func (p parser) names() (names []string) {
	p.List("(", ")", func() { names = append(names, p.Name()) })
	return names
}

func (p parser) opName() (domain, op string) {
	parts := []string{p.Name()}
	for p.Accept(".") {
		parts = append(parts, p.Name())
	}
	return strings.Join(parts[:len(parts)-1], "."), parts[len(parts)-1]
}

func (p parser) nodes() (nodes []*onnxpb.Node) {
	p.List("{", "}", func() {
		n := &onnxpb.Node{Outputs: []string{p.Name()}}
		for p.Accept(",") {
			n.Outputs = append(n.Outputs, p.Name())
		}
		p.Expect("=")
		n.Domain, n.Op = p.opName()
		n.Attrs, n.Inputs = p.attributes(), p.names()
		nodes = append(nodes, n)
	})
	return nodes
}

func (p parser) attributes() (attrs []*onnxpb.Attr) {
	if p.At("<") {
		p.List("<", ">", func() {
			a := &onnxpb.Attr{Name: p.Name()}
			if attrs = append(attrs, a); p.Accept("=") {
				p.attribute(a)
			}
		})
	}
	return attrs
}

func (p parser) attribute(a *onnxpb.Attr) {
	switch {
	case p.Accept("@"):
		a.RefName = p.Name()
	case p.AtString():
		a.Kind, a.String = onnxpb.AttrString, p.Name()
	case p.AtNumber() || p.At("-") || p.At("inf") || p.At("nan"):
		text := p.number()
		x, _ := strconv.ParseFloat(text, 32)
		n, err := strconv.ParseInt(text, 10, 64)
		if a.Kind, a.Int, a.Float = onnxpb.AttrInt, n, float32(x); err != nil {
			a.Kind = onnxpb.AttrFloat
		}
	case p.At("["):
		a.Kind = onnxpb.AttrInts
		p.List("[", "]", func() {
			var item onnxpb.Attr
			p.attribute(&item)
			a.Ints, a.Floats, a.Strings = append(a.Ints, item.Int), append(a.Floats, item.Float), append(a.Strings, item.String)
			a.Kind = cmp.Or(map[onnxpb.AttrKind]onnxpb.AttrKind{onnxpb.AttrFloat: onnxpb.AttrFloats, onnxpb.AttrString: onnxpb.AttrStrings}[item.Kind], a.Kind)
		})
	default:
		name := p.Name()
		if _, isType := elemNamed(name); !isType && containers[name] == value.Tensor {
			a.Kind, a.Graph = onnxpb.AttrGraph, p.graph(name)
		} else if a.Kind, a.Type = onnxpb.AttrType, p.typeNamed(name); p.At("{") {
			a.Kind, a.Tensor = onnxpb.AttrTensor, onnxpb.TensorOf("", p.elements(a.Type))
		}
	}
}
