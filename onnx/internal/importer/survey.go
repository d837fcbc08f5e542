package importer

import (
	"maps"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/fault"
)

// surveyor looks over a model before anything is built, visiting each function once.
type surveyor struct {
	*importer
	unsupported map[string]bool
	extents     map[*onnxpb.Function]*extent // nil while the function is being visited
}

// extent is the size of a plan with every function inlined.
type extent struct{ nodes, nesting int }

// survey refuses a model that has unsupported ops, recursion, or too much of anything.
func (im *importer) survey(p *plan) {
	s := surveyor{im, map[string]bool{}, map[*onnxpb.Function]*extent{}}
	s.visit(p, 0)
	if len(s.unsupported) > 0 {
		check(fault.Errorf(fault.ErrModel, "the model uses ops that are not supported: %s", strings.Join(slices.Sorted(maps.Keys(s.unsupported)), ", ")))
	}
}

func (s surveyor) visit(p *plan, depth int) *extent {
	s.checkNesting(depth)
	total := &extent{nodes: len(p.nodes)}
	include := func(inner *extent) {
		total.nodes, total.nesting = total.nodes+inner.nodes, max(total.nesting, inner.nesting+1)
		s.checkNesting(depth + total.nesting)
		s.checkNodes(total.nodes)
	}
	s.checkNodes(total.nodes)
	for _, n := range p.nodes {
		for _, g := range subgraphs(n) {
			include(s.visit(s.subgraphPlan(g), depth+1))
		}
		name := specialise.OpName{Domain: n.Domain, Op: n.Op}
		if _, isCustom := s.options.Custom[name]; isCustom {
			continue
		}
		if f := s.function(n); f != nil {
			include(s.visitFunction(f, depth+1))
		} else if n.Domain == Microsoft+".nchwc" {
			graph.Failf("the model has the op %v: ONNX Runtime saved it with weights laid out for one kind of CPU. "+
				"Use the original model, or save it again with an optimisation level of ORT_ENABLE_EXTENDED or lower", name)
		} else if registry[name] == nil {
			s.unsupported[name.String()] = true
		}
	}
	return total
}

func (s surveyor) visitFunction(f *onnxpb.Function, depth int) *extent {
	if e, seen := s.extents[f]; !seen {
		s.extents[f] = nil
		for _, g := range subgraphs(&onnxpb.Node{Attrs: f.Defaults}) {
			s.visit(s.subgraphPlan(g), depth+1)
		}
		s.extents[f] = s.visit(s.functionPlan(f), depth)
	} else if e == nil {
		graph.Failf("the function %q calls itself, which ONNX forbids", f.Name)
	}
	return s.extents[f]
}

func (s surveyor) checkNesting(depth int) {
	if depth > s.options.MaxNesting {
		graph.FailPastLimit("subgraphs and functions are nested deeper than the limit of %d", s.options.MaxNesting)
	}
}

func (s surveyor) checkNodes(nodes int) {
	if nodes > s.options.MaxNodes {
		graph.FailPastLimit("with its functions inlined, the model has more nodes than the limit of %d", s.options.MaxNodes)
	}
}
