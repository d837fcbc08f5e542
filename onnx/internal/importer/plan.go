package importer

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/onnxpb"
)

// plan is the part of a graph or function that its outputs need.
type plan struct {
	nodes []*onnxpb.Node // in an order in which they can run: the file's, if that is one
	free  []string       // the names that they read and nothing here defines
}

func (im *importer) planGraph(g *onnxpb.Graph, outputs []string) *plan {
	given := names(g.Inputs)
	for _, t := range g.Initializers {
		given = append(given, t.Name)
	}
	return im.plan(g.Nodes, given, outputs)
}

func (im *importer) subgraphPlan(g *onnxpb.Graph) *plan {
	if im.plans[g] == nil {
		im.plans[g] = im.planGraph(g, names(g.Outputs))
	}
	return im.plans[g]
}

func (im *importer) functionPlan(f *onnxpb.Function) *plan {
	if im.plans[f] == nil {
		im.plans[f] = im.plan(f.Nodes, f.Inputs, f.Outputs)
		if free := im.plans[f].free; len(free) > 0 {
			graph.Failf("nothing defines the value %q in the function %q", free[0], f.Name)
		}
	}
	return im.plans[f]
}

func subgraphs(n *onnxpb.Node) []*onnxpb.Graph {
	var graphs []*onnxpb.Graph
	for _, a := range n.Attrs {
		if graphs = append(graphs, a.Graphs...); a.Graph != nil {
			graphs = append(graphs, a.Graph)
		}
	}
	return graphs
}

// reads lists the inputs of n, and what its subgraphs take from around them.
func (im *importer) reads(n *onnxpb.Node) []string {
	reads := slices.Clip(n.Inputs)
	for _, g := range subgraphs(n) {
		reads = append(reads, im.subgraphPlan(g).free...)
	}
	return reads
}

func (im *importer) plan(nodes []*onnxpb.Node, given, outputs []string) *plan {
	const none = -1
	producer := map[string]int{"": none}
	for _, name := range given {
		producer[name] = none
	}
	for i, n := range nodes {
		for _, name := range n.Outputs {
			if _, defined := producer[name]; defined && name != "" {
				graph.Failf("the value %q is defined twice", name)
			} else if name != "" {
				producer[name] = i
			}
		}
	}

	p := new(plan)
	producers := func(names []string) (indices []int) {
		for _, name := range names {
			if i, defined := producer[name]; !defined {
				p.free, producer[name] = append(p.free, name), none
			} else if i != none {
				indices = append(indices, i)
			}
		}
		return indices
	}
	before := func(i int) []int { return producers(im.reads(nodes[i])) }
	needed := postorder(nodes, producers(outputs), before)
	slices.Sort(needed)
	for _, i := range postorder(nodes, needed, before) {
		p.nodes = append(p.nodes, nodes[i])
	}
	return p
}

// postorder lists roots and all that comes before them, each after what comes before it. It keeps
// its own stack, since a chain may be as long as the model.
func postorder(nodes []*onnxpb.Node, roots []int, before func(int) []int) []int {
	type visit struct {
		node    int
		waiting []int
	}
	var order []int
	entered, done := make([]bool, len(nodes)), make([]bool, len(nodes))
	for stack := []visit{{waiting: roots}}; len(stack) > 1 || len(stack[0].waiting) > 0; {
		top := &stack[len(stack)-1]
		if len(top.waiting) == 0 {
			order, done[top.node], stack = append(order, top.node), true, stack[:len(stack)-1]
			continue
		}
		next := top.waiting[0]
		top.waiting = top.waiting[1:]
		if !entered[next] {
			entered[next], stack = true, append(stack, visit{next, before(next)})
		} else if !done[next] {
			graph.Failf("the graph has a cycle: node %v depends on its own result", origin("", nodes[next]))
		}
	}
	return order
}
