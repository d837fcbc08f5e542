package importer

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// attribute keeps the scope in which it was written, for a graph that is passed to a function.
type attribute struct {
	*onnxpb.Attr
	scope *scope
}

// Has reports whether the node has an attribute.
func (n *Node) Has(name string) bool {
	n.ask(name)
	return n.attrs[name].Attr != nil
}

// Expect fails unless the node has each of these attributes.
func (n *Node) Expect(names ...string) {
	for _, name := range names {
		if !n.Has(name) {
			graph.Failf("it lacks the attribute %q", name)
		}
	}
}

// attr returns an attribute of the given kind, or nil if the node has none of that name.
func (n *Node) attr(name string, kind onnxpb.AttrKind) *onnxpb.Attr {
	n.ask(name)
	a := n.attrs[name].Attr
	if a != nil && a.Kind != kind {
		graph.Failf("its attribute %q must be %v, but is %v", name, kind, a.Kind)
	}
	return a
}

// clampInt keeps the sense of "to the end" where an int has 32 bits.
func clampInt(n int64) int { return int(max(min(n, math.MaxInt), math.MinInt)) }

// Int returns an attribute, or its default.
func (n *Node) Int(name string, otherwise int) int {
	if a := n.attr(name, onnxpb.AttrInt); a != nil {
		return clampInt(a.Int)
	}
	return otherwise
}

// Flag returns an integer attribute as a bool, or its default.
func (n *Node) Flag(name string, otherwise bool) bool {
	return n.Int(name, 0) != 0 || otherwise && !n.Has(name)
}

// Float returns an attribute, or its default, which is rounded to float32 as ONNX's are.
func (n *Node) Float(name string, otherwise float32) float64 {
	if a := n.attr(name, onnxpb.AttrFloat); a != nil {
		return float64(a.Float)
	}
	return float64(otherwise)
}

// Text returns an attribute, or its default.
func (n *Node) Text(name, otherwise string) string {
	if a := n.attr(name, onnxpb.AttrString); a != nil {
		return a.String
	}
	return otherwise
}

// Choice returns an attribute that must be one of choices, the first of which is its default.
func (n *Node) Choice(name string, choices ...string) string {
	choice := n.Text(name, choices[0])
	if !slices.Contains(choices, choice) {
		graph.Failf("its attribute %q is %q, but must be one of %q", name, choice, choices)
	}
	return choice
}

// Elem returns an attribute that numbers an element type, or its default.
func (n *Node) Elem(name string, otherwise dtype.Type) dtype.Type {
	if n.Int(name, 0) == 0 {
		return otherwise
	}
	elem, err := dtype.FromONNX(int64(n.Int(name, 0)))
	check(err)
	return elem
}

// Ints returns an attribute, or nil.
func (n *Node) Ints(name string) []int {
	if a := n.attr(name, onnxpb.AttrInts); a != nil {
		return convert(a.Ints, clampInt)
	}
	return nil
}

// IntsOf returns an attribute that must have count entries, or count times its default.
func (n *Node) IntsOf(name string, count, otherwise int) []int {
	ints := n.Ints(name)
	if len(ints) == 0 {
		return slices.Repeat([]int{otherwise}, count)
	}
	if len(ints) != count {
		graph.Failf("its attribute %q has %d entries, but must have %d", name, len(ints), count)
	}
	return ints
}

// Floats returns an attribute, or nil.
func (n *Node) Floats(name string) []float64 {
	if a := n.attr(name, onnxpb.AttrFloats); a != nil {
		return convert(a.Floats, func(x float32) float64 { return float64(x) })
	}
	return nil
}

// Texts returns an attribute, or nil.
func (n *Node) Texts(name string) []string {
	if a := n.attr(name, onnxpb.AttrStrings); a != nil {
		return slices.Clone(a.Strings)
	}
	return nil
}

// Tensor returns an attribute that the node must have. A number or string is a scalar, and a list
// of them a vector, of int64, float32 or string.
func (n *Node) Tensor(name string) *value.Value {
	n.Expect(name)
	switch a := n.attrs[name]; a.Kind {
	case onnxpb.AttrInt:
		return value.Of([]int64{a.Int})
	case onnxpb.AttrInts:
		return value.Of(a.Ints, len(a.Ints))
	case onnxpb.AttrFloat:
		return value.Of([]float32{a.Float})
	case onnxpb.AttrFloats:
		return value.Of(a.Floats, len(a.Floats))
	case onnxpb.AttrString:
		return &value.Value{Elem: dtype.String, Strings: []string{a.String}}
	case onnxpb.AttrStrings:
		return &value.Value{Elem: dtype.String, Strings: a.Strings, Shape: []int{len(a.Strings)}}
	}
	return n.im.model.decode(n.attr(name, onnxpb.AttrTensor).Tensor)
}

// Type returns an attribute that the node must have, with graph.AnySize for each unknown dim.
func (n *Node) Type(name string) graph.Type {
	n.Expect(name)
	return typeOf(n.attr(name, onnxpb.AttrType).Type, itemDim)
}

// Subgraph returns an attribute that the node must have.
func (n *Node) Subgraph(name string) Subgraph {
	n.Expect(name)
	return Subgraph{n.attr(name, onnxpb.AttrGraph).Graph, n.im, n.attrs[name].scope}
}

func convert[From, To any](from []From, f func(From) To) []To {
	to := make([]To, len(from))
	for i, x := range from {
		to[i] = f(x)
	}
	return to
}
