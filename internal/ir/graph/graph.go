// Package graph is the IR: a typed graph of a few primitives, the same for every target.
//
// Nodes stand in an order in which they can run. A Builder is the only way to make one, and it
// infers the types, so a graph is well-formed by construction. Graphs never change: a pass builds
// a new one, which shares with the old the nodes that nothing has touched. A subgraph sees
// no values of its parent, only the parent's symbols.
//
// Package ir is the read-only face of this one.
package graph

import (
	"fmt"
	"slices"
	"strings"
)

// Graph is a function from Inputs to Outputs.
type Graph struct {
	Inputs  []*Value
	Nodes   []*Node
	Outputs []*Value

	// A model's graph names its inputs and outputs. A subgraph does not.
	InputNames, OutputNames []string
}

// Node applies an op.
type Node struct {
	Op          Op
	In, Out     []*Value
	Constraints []Constraint // what must hold at run time, since the types do not prove it
	Origins     []Origin     // the ONNX nodes that it came from
}

// Value is an input of a graph, or a result of a node.
type Value struct {
	Type
	Def *Node // nil for an input
}

// Origin identifies an ONNX node.
type Origin struct{ Op, Name string }

func (o Origin) String() string { return fmt.Sprintf("%s %q", o.Op, o.Name) }

// Op is a primitive: a struct whose fields are its attributes.
type Op interface {
	// infer checks the operands and gives the result types. It is the op's only typing rule.
	infer(c *checker, in []Type) []Type
}

// DefinedBy returns the op that defines v if it is a T.
func DefinedBy[T Op](v *Value) (op T, ok bool) {
	if v.Def != nil {
		op, ok = v.Def.Op.(T)
	}
	return op, ok
}

// Is reports whether v is defined by a T.
func Is[T Op](v *Value) bool {
	_, ok := DefinedBy[T](v)
	return ok
}

// Label names n in a message.
func (n *Node) Label() string {
	if len(n.Origins) == 0 {
		return Name(n.Op)
	}
	return "node " + n.Origins[0].String()
}

// Uses counts how often each value is an operand or an output.
func (g *Graph) Uses() map[*Value]int {
	uses := make(map[*Value]int, len(g.Nodes))
	for _, n := range g.Nodes {
		for _, v := range n.In {
			uses[v]++
		}
	}
	for _, v := range g.Outputs {
		uses[v]++
	}
	return uses
}

// Origins lists the ONNX nodes behind all of g, each once.
func (g *Graph) Origins() []Origin {
	var origins []Origin
	seen := map[Origin]bool{}
	for _, n := range g.Nodes {
		for _, o := range n.Origins {
			if !seen[o] {
				seen[o], origins = true, append(origins, o)
			}
		}
	}
	return origins
}

// Types returns the type of each value.
func Types(values []*Value) []Type {
	types := make([]Type, len(values))
	for i, v := range values {
		types[i] = v.Type
	}
	return types
}

// Axes returns 0, 1, ..., rank-1.
func Axes(rank int) []int {
	axes := make([]int, rank)
	for i := range axes {
		axes[i] = i
	}
	return axes
}

// Permute returns the entries of s in the order that perm lists them.
func Permute[T any](s []T, perm []int) []T {
	out := make([]T, len(perm))
	for i, from := range perm {
		out[i] = s[from]
	}
	return out
}

// Inverse returns the permutation that undoes perm.
func Inverse(perm []int) []int {
	inverse := make([]int, len(perm))
	for i, from := range perm {
		inverse[from] = i
	}
	return inverse
}

// With returns a copy of s whose entry i is x.
func With[T any](s []T, i int, x T) []T {
	s = slices.Clone(s)
	s[i] = x
	return s
}

func join[T any](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, ", ")
}
