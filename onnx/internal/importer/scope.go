package importer

import (
	"cmp"
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/specialise"
)

// scope resolves the names of one ONNX graph, or of one call of a function.
type scope struct {
	parent *scope // nil for the main graph and for a function
	values map[string]binding
	gives  map[string]bool // the outputs that the graph declares
	opsets map[string]int
	attrs  map[string]attribute // of the function call
	prefix string               // of the names of nodes, to tell a function's calls apart
}

// binding is what a name stands for. The zero value is an optional input that was left out.
type binding struct {
	value       *graph.Value
	initializer *onnxpb.Tensor
	blocked     bool
}

func (s *scope) open(g *onnxpb.Graph) {
	s.values, s.gives = map[string]binding{}, givenNames(g)
	for _, t := range g.Initializers {
		s.values[t.Name] = binding{initializer: t}
	}
}

func (s *scope) define(names []string, values []*graph.Value) {
	for i, name := range names {
		if s.values[name] = (binding{}); i < len(values) {
			s.values[name] = binding{value: values[i]}
		}
	}
}

func (im *importer) lookup(s *scope, name string) *graph.Value {
	for ; s != nil && name != ""; s = s.parent {
		switch b, ok := s.values[name]; {
		case b.blocked:
			check(errBlocked)
		case b.initializer != nil:
			return im.frame.constant(im.model.decode(b.initializer))
		case ok:
			return b.value
		}
	}
	return nil
}

func (im *importer) lookupAll(s *scope, names []string) []*graph.Value {
	values := make([]*graph.Value, len(names))
	for i, name := range names {
		if values[i] = im.lookup(s, name); values[i] == nil {
			graph.Failf("nothing defines the output %q", name)
		}
	}
	return values
}

func origin(prefix string, n *onnxpb.Node) graph.Origin {
	name := n.Name
	if i := slices.IndexFunc(n.Outputs, func(name string) bool { return name != "" }); name == "" && i >= 0 {
		name = n.Outputs[i]
	}
	return graph.Origin{Op: n.Op, Name: prefix + name}
}

// node imports one node, and defines its outputs in s.
func (im *importer) node(s *scope, proto *onnxpb.Node) {
	from, frame := origin(s.prefix, proto), im.frame
	defer func(outer []graph.Origin) {
		frame.Origins = outer
		switch r := recover().(type) {
		case nil:
		case graph.Failure:
			graph.Failf("node %v: %w", from, r.Err)
		default:
			panic(r)
		}
	}(frame.Origins)
	frame.Origins = []graph.Origin{from}
	im.spend()

	opset, declared := s.opsets[proto.Domain]
	if !declared {
		opset = cmp.Or(im.model.Opsets[proto.Domain], LatestOpset)
	}
	n := &Node{Builder: &frame.Builder, Name: proto.Op, Opset: opset, im: im, attrs: s.resolve(proto.Attrs), outputs: proto.Outputs}
	for _, name := range proto.Inputs {
		n.inputs = append(n.inputs, im.lookup(s, name))
	}
	if asked := im.options.Asked; asked != nil {
		n.onAsk = func(what any) { asked(specialise.OpName{Domain: proto.Domain, Op: proto.Op}, what) }
	}
	defer n.watchStorage(s)()
	results := n.decide(im.builder(proto, opset, from))
	n.results = make([]*graph.Value, len(proto.Outputs))
	for i, name := range proto.Outputs {
		if !n.Wants(i) {
			continue
		}
		if n.results[i], results = n.Shorten(results[0]), results[1:]; im.options.Defined != nil {
			im.options.Defined(s.prefix+name, from, n.results[i])
		}
	}
	s.define(proto.Outputs, n.results)
}

// builder returns what builds a node: the user's op, a function of the model, or a registered op.
func (im *importer) builder(proto *onnxpb.Node, opset int, from graph.Origin) Build {
	name := specialise.OpName{Domain: proto.Domain, Op: proto.Op}
	if custom, ok := im.options.Custom[name]; ok {
		return func(n *Node) { n.custom(name, custom) }
	}
	if f := im.function(proto); f != nil {
		return func(n *Node) { n.inline(f, from.Name+"/") }
	}
	return registry[name].at(opset)
}
