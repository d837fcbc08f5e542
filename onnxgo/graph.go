package onnxgo

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/owulveryck/onnx-go"
	"gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/simple"
	"gorgonia.org/tensor"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/onnxpb"
)

// Graph is a backend for onnx-go: its decoder fills it, and Run compiles and runs what it holds.
// It is for one model, and for one goroutine at a time. Its code is freed when it is collected.
type Graph struct {
	builder
	options []smelt.Option

	nodes    []*node // in the order of their IDs
	slots    map[string]*slot
	operands []string // of the op that is being decoded
	ops      []*onnxpb.Node

	program *program
	fed     smelt.Values // in the last run
}

// builder has the methods of a backend that only keep the graph for the program to look at.
type builder interface{ graph.DirectedWeightedBuilder }

// NewGraph returns an empty backend, which will compile with the given options.
func NewGraph(options ...smelt.Option) *Graph {
	return &Graph{builder: simple.NewWeightedDirectedGraph(0, 0), options: options, slots: map[string]*slot{}}
}

// A slot is a named value. The decoder makes a node for each time that the file declares it.
type slot struct {
	name   string
	tensor tensor.Tensor

	declared bool // with a type, as inputs and outputs are
	weight   bool // it is declared as an input, but has an initializer
	read     bool // by an op
	computed bool // by an op

	// The decoder does not say which values are inputs and outputs. They are those that the program
	// has set or asked for, and all that are declared and computed but not read.
	exposed bool
}

type node struct {
	*slot
	g     *Graph
	id    int64
	typed bool
}

// firstID leaves the small IDs free. Model.SetInput(i) asks for the node with the ID i, which would
// be a weight wherever a file lists one before an input.
const firstID = 1 << 32

// NewNode is for the decoder.
func (g *Graph) NewNode() graph.Node {
	n := &node{slot: new(slot), g: g, id: firstID + int64(len(g.nodes))}
	g.nodes = append(g.nodes, n)
	return n
}

// Node returns the node with the given ID, or nil. A small number i stands for input i.
func (g *Graph) Node(id int64) graph.Node {
	if id >= firstID {
		return g.builder.Node(id)
	}
	for _, n := range g.nodes {
		if !n.weight {
			if id--; id == -1 {
				return n
			}
		}
	}
	return nil
}

// SetWeightedEdge is for the decoder, which draws an edge from each result of an op to each operand,
// with the place of that as its weight. A graph alone would lose the second x of Mul(x, x).
func (g *Graph) SetWeightedEdge(e graph.WeightedEdge) {
	if operand, ok := e.To().(*node); ok {
		g.operands = append(g.operands[:min(max(int(e.Weight()), 0), len(g.operands))], operand.name)
	}
	if e.From().ID() != e.To().ID() { // what is left out is one node, on both sides
		g.builder.SetWeightedEdge(e)
	}
}

// ApplyOperation is for the decoder, which calls it after it has drawn the edges of an op.
func (g *Graph) ApplyOperation(op onnx.Operation, results ...graph.Node) error {
	proto := &onnxpb.Node{Op: op.Name, Inputs: g.operands}
	g.operands = nil
	if len(proto.Inputs) == 1 && strings.HasSuffix(proto.Inputs[0], "/input") {
		if s := g.slots[proto.Inputs[0]]; s.tensor == nil && !s.computed { // made up for an op that has no operand
			proto.Name, proto.Inputs = strings.TrimSuffix(s.name, "/input"), nil
		}
	}
	for _, name := range proto.Inputs {
		g.slots[name].read = true
	}
	for _, result := range results {
		n, ok := result.(*node)
		if !ok {
			return fmt.Errorf("a result of %s is not a node of this backend", op.Name)
		}
		n.computed, n.tensor, proto.Outputs = true, nil, append(proto.Outputs, n.name)
	}
	for _, name := range slices.Sorted(maps.Keys(op.Attributes)) {
		a, err := attributeOf(name, op.Attributes[name])
		if err != nil {
			return fmt.Errorf("the attribute %q of %s %w", name, op.Name, err)
		}
		proto.Attrs = append(proto.Attrs, a)
	}
	g.ops = append(g.ops, proto)
	return nil
}

func (n *node) ID() int64       { return n.id }
func (n *node) GetName() string { return n.name }

func (n *node) SetName(name string) {
	if n.g.slots[name] == nil {
		n.g.slots[name] = &slot{name: name}
	}
	n.slot = n.g.slots[name]
}

// SetTensor is called before any op by the decoder, with zeros for a declaration and then with any
// initializer; and after them by the program.
func (n *node) SetTensor(t tensor.Tensor) error {
	if len(n.g.ops) == 0 {
		n.declared, n.weight, n.typed = true, n.weight || n.typed, true
	} else if n.computed {
		return fmt.Errorf("%q is computed by the model, and cannot be set", n.name)
	} else {
		n.exposed = true
	}
	n.tensor = t
	return nil
}

// GetTensor makes an input of what it returns, since the program may write to it; or an output. If
// the last run did not keep that, it is repeated. The result is nil if there was none or that fails.
func (n *node) GetTensor() tensor.Tensor {
	if !n.exposed && len(n.g.ops) > 0 {
		if n.exposed = true; n.computed && n.tensor == nil && n.g.fed != nil {
			_ = n.g.run(n.g.fed) // the interface has no room for an error, and the next Run reports it
		}
	}
	return n.tensor
}
