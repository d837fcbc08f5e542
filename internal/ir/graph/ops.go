package graph

import (
	"reflect"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
)

// primitives lists every op but Pointwise. In text, an op and its attributes go by the lower-case
// names of its type and fields.
var primitives = []Op{
	Const{}, Iota{}, Store{}, Reduce{}, Scan{},
	Reshape{}, Transpose{}, Broadcast{}, Slice{}, Window{}, Pad{}, Concat{},
	Gather{}, Scatter{}, Search{}, Splice{},
	MatMul{}, Conv{}, Winograd{}, Unpack{}, BlockMatMul{}, PackedMatMul{},
	Dims{}, Bind{}, Let{}, Require{},
	If{}, Loop{}, Call{}, Fused{},
}

// Primitives returns a zero value of every op but Pointwise.
func Primitives() []Op { return slices.Clone(primitives) }

// IsForTarget reports whether only a target's passes make op, so that no neutral graph has it.
func IsForTarget(op Op) bool {
	switch op.(type) {
	case Winograd, Unpack, PackedMatMul, Fused:
		return true
	}
	return false
}

// Name is how op is spelled in text.
func Name(op Op) string {
	if p, ok := op.(Pointwise); ok {
		return p.Op.Name()
	}
	return names[reflect.TypeOf(op)]
}

var names = func() map[reflect.Type]string {
	byType := map[reflect.Type]string{}
	for _, op := range primitives {
		byType[reflect.TypeOf(op)] = strings.ToLower(reflect.TypeOf(op).Name())
	}
	return byType
}()

// Attribute is one field of an op.
type Attribute struct {
	Name  string
	Value any
}

// Attributes lists the attributes of op that are not zero.
func Attributes(op Op) []Attribute {
	if p, ok := op.(Pointwise); ok {
		attrs := []Attribute{{"pointwise", true}, {"point_op", p.Op.PointOp()}}
		if p.Op.Converts() {
			attrs = append(attrs, Attribute{"to", p.To})
		}
		return attrs
	}
	var attrs []Attribute
	for field, v := range reflect.ValueOf(op).Fields() {
		if !v.IsZero() && (v.Kind() != reflect.Slice || v.Len() > 0) {
			attrs = append(attrs, Attribute{strings.ToLower(field.Name), v.Interface()})
		}
	}
	return attrs
}

// Mentions calls visit for each expression in n's attributes and result types, and in those of
// the nodes within it.
func (n *Node) Mentions(visit func(dim.Expr)) {
	all := func(es []dim.Expr) {
		for _, e := range es {
			visit(e)
		}
	}
	for _, v := range n.Out {
		all(v.Shape)
	}
	switch n.Op.(type) {
	case Pointwise, Const, Transpose, Reshape, Broadcast: // the commonest ops have no dims but their result's
		return
	}
	for _, attr := range Attributes(n.Op) {
		switch a := attr.Value.(type) {
		case dim.Expr:
			visit(a)
		case []dim.Expr:
			all(a)
		case *Graph:
			for _, v := range a.Inputs {
				all(v.Shape)
			}
			for _, inner := range a.Nodes {
				inner.Mentions(visit)
			}
		}
	}
}

// Binds lists the symbols that n gives a value, unless they have one already.
func (n *Node) Binds() []dim.Expr {
	switch op := n.Op.(type) {
	case Bind:
		return op.Symbols
	case Let:
		return []dim.Expr{op.Symbol}
	}
	if Declares(n.Op) {
		return BareSymbols(n.Out)
	}
	return nil
}

// BareSymbols lists the dims of values that are single size symbols.
func BareSymbols(values []*Value) []dim.Expr {
	var symbols []dim.Expr
	for _, v := range values {
		for _, d := range v.Shape {
			if d.IsSymbol() && d.Atom().Op == dim.OpSize {
				symbols = append(symbols, d)
			}
		}
	}
	return symbols
}

// HasEffect reports whether n does more than compute its results from its operands.
func (n *Node) HasEffect() bool {
	switch op := n.Op.(type) {
	case Require:
		return true
	case Call:
		return op.Impure
	}
	for _, g := range Subgraphs(n.Op) {
		for _, inner := range g.Nodes {
			if inner.HasEffect() {
				return true
			}
		}
	}
	return false
}
