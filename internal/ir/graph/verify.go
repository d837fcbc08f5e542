package graph

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
)

// Verify checks that each value and symbol of g is defined before its use, and that each node's
// types and layouts are the ones that its op infers.
func Verify(g *Graph) (err error) {
	defer Catch(&err)
	if len(g.InputNames) != len(g.Inputs) || len(g.OutputNames) != len(g.Outputs) {
		Failf("each input and output of a model needs a name")
	}
	(&checker{name: "the graph"}).declared(Types(g.Inputs))
	verify(g, symbolSet{&dim.Scope{}})
	return nil
}

type symbolSet struct{ *dim.Scope }

func (bound symbolSet) check(e dim.Expr) {
	for _, s := range e.Symbols() {
		if !bound.Has(s) {
			Failf("nothing gives the dim %v a value", s)
		}
	}
}

func verify(g *Graph, bound symbolSet) {
	defined := map[*Value]bool{}
	bound.Add(BareSymbols(g.Inputs)...)
	for _, v := range g.Inputs {
		defined[v] = true
		for _, d := range v.Shape {
			bound.check(d)
		}
	}
	for _, n := range g.Nodes {
		if err := verifyNode(n, defined, bound); err != nil {
			panic(Failure{fmt.Errorf("%s: %w", n.Label(), err)})
		}
		for _, v := range n.Out {
			defined[v] = true
		}
	}
	if slices.ContainsFunc(g.Outputs, func(v *Value) bool { return !defined[v] }) {
		Failf("an output is not defined")
	}
}

func verifyNode(n *Node, defined map[*Value]bool, bound symbolSet) (err error) {
	defer Catch(&err)
	if slices.ContainsFunc(n.In, func(v *Value) bool { return !defined[v] }) {
		Failf("an operand is not defined before its use")
	}
	if want, _ := infer(n.Op, n.In); !slices.EqualFunc(want, Types(n.Out), Type.Equal) {
		Failf("its results are %s, but must be %s", join(Types(n.Out)), join(want))
	}
	for _, sub := range Subgraphs(n.Op) {
		(&checker{name: "a subgraph"}).declared(Types(sub.Inputs))
		verify(sub, symbolSet{&dim.Scope{Outer: bound.Scope}})
	}
	switch op := n.Op.(type) {
	case Fused:
		verify(op.Body, bound)
	case Let:
		bound.check(op.Value)
	}
	for _, s := range n.Binds() {
		if bound.Has(s) && !Declares(n.Op) {
			Failf("the symbol %v is bound twice", s)
		}
		bound.Add(s)
	}
	if Subgraphs(n.Op) != nil {
		n = &Node{Op: Call{}, Out: n.Out} // the symbols within have been checked in their own scope
	}
	n.Mentions(bound.check)
	return nil
}
