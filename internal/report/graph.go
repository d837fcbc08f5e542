package report

import (
	"fmt"
	"io"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/value"
)

// Graph is a graph at any stage. Its values have the names that they have in IR.
type Graph struct {
	Inputs  []Value `json:"inputs"`
	Nodes   []Node  `json:"nodes"`
	Outputs []Value `json:"outputs"`
	IR      string  `json:"ir,omitempty"` // of the outermost one
}

// Node is a graph.Node.
type Node struct {
	Op         string         `json:"op"`
	Inputs     []Value        `json:"inputs"`
	Outputs    []Value        `json:"outputs"`
	Attributes map[string]any `json:"attributes"` // without the contents of constants
	From       []Origin       `json:"from"`
}

// Value is a graph.Value.
type Value struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Port string `json:"port,omitempty"` // its name as an input or output of the model
}

// NewGraph describes g.
func NewGraph(g *graph.Graph) *Graph {
	described := valueNames{}.graph(g)
	described.IR = Text(g)
	return described
}

// Print writes the IR.
func (g *Graph) Print(w io.Writer) { fmt.Fprint(w, g.IR) }

// valueNames numbers values as they first appear, as the printer does.
type valueNames map[*graph.Value]string

func (names valueNames) values(values []*graph.Value, ports []string) []Value {
	described := each(values, func(v *graph.Value) Value {
		if names[v] == "" {
			names[v] = fmt.Sprint("%", len(names))
		}
		return Value{Name: names[v], Type: v.Type.String()}
	})
	for i, port := range ports {
		described[i].Port = port
	}
	return described
}

func (names valueNames) graph(g *graph.Graph) *Graph {
	return &Graph{Inputs: names.values(g.Inputs, g.InputNames), Nodes: each(g.Nodes, names.node), Outputs: names.values(g.Outputs, g.OutputNames)}
}

func (names valueNames) node(n *graph.Node) Node {
	described := Node{graph.Name(n.Op), names.values(n.In, nil), names.values(n.Out, nil), map[string]any{}, origins(n)}
	for _, attribute := range graph.Attributes(n.Op) {
		switch a := attribute.Value.(type) {
		case *value.Value:
		case *graph.Graph:
			described.Attributes[attribute.Name] = names.graph(a)
		case bool, int, []int:
			described.Attributes[attribute.Name] = a
		default:
			described.Attributes[attribute.Name] = fmt.Sprint(a)
		}
	}
	return described
}
