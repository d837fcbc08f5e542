package importer

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/onnxpb"
)

type functionName struct{ domain, name, overload string }

func (im *importer) function(n *onnxpb.Node) *onnxpb.Function {
	return im.functions[functionName{n.Domain, n.Op, n.Overload}]
}

// resolve replaces the attributes that refer to those of a function call.
func (s *scope) resolve(attrs []*onnxpb.Attr) map[string]attribute {
	resolved := make(map[string]attribute, len(attrs))
	for _, a := range attrs {
		if a.RefName == "" {
			resolved[a.Name] = attribute{a, s}
		} else if given, ok := s.attrs[a.RefName]; ok {
			resolved[a.Name] = given
		}
	}
	return resolved
}

func (n *Node) inline(f *onnxpb.Function, prefix string) {
	if len(n.inputs) > len(f.Inputs) {
		graph.Failf("it passes %d inputs to a function that takes %d", len(n.inputs), len(f.Inputs))
	}
	s := &scope{values: map[string]binding{}, opsets: f.Opsets, attrs: n.attrs, prefix: prefix}
	for _, a := range f.Defaults {
		if !n.Has(a.Name) {
			s.attrs[a.Name] = attribute{a, s}
		}
	}
	s.define(f.Inputs, n.inputs)
	for _, node := range n.im.functionPlan(f).nodes {
		n.im.node(s, node)
	}
	n.results = n.im.lookupAll(s, f.Outputs)
}

// Subgraph is an attribute that holds a graph.
type Subgraph struct {
	*onnxpb.Graph
	im    *importer
	outer *scope
}

// DeclaredType is the type of a subgraph's input or output, with graph.AnySize for each unknown dim.
func DeclaredType(port onnxpb.ValueInfo) graph.Type { return typeOf(port.Type, itemDim) }

// Inline builds the subgraph on the given inputs, in whichever graph is being built.
func (g Subgraph) Inline(inputs ...*graph.Value) []*graph.Value {
	s := *g.outer
	s.parent = g.outer
	s.open(g.Graph)
	// Old files list initializers as further inputs.
	declared := names(g.Inputs)
	if len(inputs) > len(declared) || slices.ContainsFunc(declared[len(inputs):], func(name string) bool { return s.values[name].initializer == nil }) {
		graph.Failf("its subgraph takes %d inputs, but is given %d", len(declared), len(inputs))
	}
	s.define(declared[:len(inputs)], inputs)
	for _, node := range g.im.subgraphPlan(g.Graph).nodes {
		g.im.node(&s, node)
	}
	return g.im.lookupAll(&s, names(g.Outputs))
}
