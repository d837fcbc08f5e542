// Package ir is a read-only view of the compiler's graph, with its text form and the table of
// pointwise ops. docs/ir.md describes them.
//
// The parts of the IR live under internal/ir, so that they can change:
//
//   - graph: nodes, types and the primitives
//   - point: the pointwise ops, each one row of table.go with its point_op template
//   - dim: the algebra of symbolic sizes
//   - kernel and plan: what package lower makes of a graph
//   - reference and fold: the interpreter that says what a graph means, and constant folding
//
// Which ops and kernels a model becomes may change with any release.
package ir

import (
	"fmt"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/point"
)

// Graph is a function from inputs to outputs, with nodes in an order in which they can run.
type Graph graph.Opaque

// Node applies an op. Two Nodes are equal if they are the same node.
type Node struct{ n *graph.Node }

// Value is an input of a graph, or a result of a node. Two Values are equal if they are the same value.
type Value struct{ v *graph.Value }

// Parse reads and verifies the text that String gives.
func Parse(text string) (*Graph, error) {
	g, err := graph.Parse(text, nil)
	if err != nil {
		return nil, err
	}
	return wrap(g), nil
}

func wrap(g *graph.Graph) *Graph     { return (*Graph)(graph.Hide(g)) }
func (g *Graph) inner() *graph.Graph { return (*graph.Opaque)(g).Reveal() }

// String prints all of g, its weights included.
func (g *Graph) String() string { return g.inner().String() }

// Inputs returns what g takes, in order.
func (g *Graph) Inputs() []Value { return values(g.inner().Inputs) }

// Outputs returns what g gives, in order.
func (g *Graph) Outputs() []Value { return values(g.inner().Outputs) }

// Nodes returns the nodes of g, and not those within them.
func (g *Graph) Nodes() []Node {
	nodes := make([]Node, len(g.inner().Nodes))
	for i, n := range g.inner().Nodes {
		nodes[i] = Node{n}
	}
	return nodes
}

func values(from []*graph.Value) []Value {
	values := make([]Value, len(from))
	for i, v := range from {
		values[i] = Value{v}
	}
	return values
}

// Op names what n does: "matmul", "add", "fused".
func (n Node) Op() string { return graph.Name(n.n.Op) }

// Inputs returns n's operands.
func (n Node) Inputs() []Value { return values(n.n.In) }

// Outputs returns n's results.
func (n Node) Outputs() []Value { return values(n.n.Out) }

// Attributes gives the text of each attribute that is set, constants and subgraphs aside. A
// pointwise op has "pointwise" and "point_op".
func (n Node) Attributes() map[string]string {
	texts := map[string]string{}
	for _, a := range graph.Attributes(n.n.Op) {
		if _, isGraph := a.Value.(*graph.Graph); !isGraph && n.Op() != "const" {
			texts[a.Name] = fmt.Sprint(a.Value)
		}
	}
	return texts
}

// Subgraphs returns the body of a fused kernel or of a loop, or the two branches of an if.
func (n Node) Subgraphs() []*Graph {
	var graphs []*Graph
	for _, a := range graph.Attributes(n.n.Op) {
		if g, ok := a.Value.(*graph.Graph); ok {
			graphs = append(graphs, wrap(g))
		}
	}
	return graphs
}

// Origins names the ONNX nodes that n came from.
func (n Node) Origins() []string {
	var names []string
	for _, o := range n.n.Origins {
		names = append(names, o.Name)
	}
	return names
}

// Type is v's type as text, with its layout unless that is row-major: "float32[batch, 3]{1, 0}".
func (v Value) Type() string { return v.v.Type.String() }

// Node returns the node that computes v, or false if v is an input.
func (v Value) Node() (Node, bool) { return Node{v.v.Def}, v.v.Def != nil }

// PointwiseOp is an op whose nodes have the attribute "pointwise".
type PointwiseOp struct {
	Name    string
	Arity   int
	PointOp string // the template that defines it, such as "${0} + ${1}"
}

// PointwiseOps lists the built-in ones. A template may call any of them as ${function:name}.
func PointwiseOps() []PointwiseOp {
	var ops []PointwiseOp
	for _, op := range point.Builtin() {
		ops = append(ops, PointwiseOp{op.Name(), op.Arity(), op.PointOp()})
	}
	return ops
}
