package graph

import (
	"context"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// The results of If, Loop and Call, and the inputs of a graph, have declared types. When such a
// value arrives, each dim that is a new symbol takes its size, and every other dim is checked.

// If takes (condition, captured...), and runs one of two graphs on the captured values.
type If struct {
	Results    []Type
	Then, Else *Graph
}

func (op If) infer(c *checker, in []Type) []Type {
	c.assert(len(in) > 0 && op.Then != nil && op.Else != nil, "needs a condition and two branches")
	c.scalar(in[0], dtype.Bool)
	for _, branch := range []*Graph{op.Then, op.Else} {
		c.passes(in[1:], Types(branch.Inputs))
		c.passes(Types(branch.Outputs), op.Results)
	}
	return c.declared(op.Results)
}

// Loop takes (limit, condition, carried..., captured...). While the condition holds, and at most
// limit times, it runs Body on (count, carried..., captured...) to get (condition, carried...,
// scanned...). Its results are the carried values, then each scanned one stacked on a new first axis.
type Loop struct {
	Carried int
	Results []Type
	Body    *Graph
}

func (op Loop) infer(c *checker, in []Type) []Type {
	c.assert(op.Body != nil && 0 <= op.Carried && op.Carried <= min(len(in)-2, len(op.Results)) &&
		len(op.Body.Inputs) == len(in)-1 && len(op.Body.Outputs) == 1+len(op.Results),
		"has a body that does not fit its %d operands and %d results", len(in), len(op.Results))
	params, yields := Types(op.Body.Inputs), Types(op.Body.Outputs)
	c.scalar(in[0], dtype.Int64)
	c.scalar(in[1], dtype.Bool)
	c.scalar(params[0], dtype.Int64)
	c.scalar(yields[0], dtype.Bool)
	c.passes(in[2:], params[1:])
	c.passes(yields[1:1+op.Carried], params[1:1+op.Carried])
	c.passes(params[1:1+op.Carried], op.Results[:op.Carried])
	for i, stack := range op.Results[op.Carried:] {
		item := yields[1+op.Carried+i]
		c.assert(item.IsRanked() && stack.IsRanked() && stack.Elem == item.Elem && stack.Rank() == item.Rank()+1,
			"cannot stack %v to %v", item, stack)
	}
	return c.declared(op.Results)
}

// Call runs a Go function of the library, or of the user.
type Call struct {
	Name    string
	Results []Type
	Impure  bool // its results may differ for the same operands

	// Deferred, if set, stands in place of a function. Such a graph cannot be stored.
	Deferred Deferred
}

// Deferred is a part of a model whose structure only a run can tell, and that is compiled then.
type Deferred interface {
	// Graph returns the graph to run on args. It is the same for all args of the same structure.
	// Many goroutines may call it.
	Graph(ctx context.Context, args []*value.Value) (*Graph, error)
}

// Deferred returns the nodes of g and of its subgraphs that are compiled during a run.
func (g *Graph) Deferred() (nodes []*Node) {
	for _, n := range g.Nodes {
		if call, ok := n.Op.(Call); ok && call.Deferred != nil {
			nodes = append(nodes, n)
		}
		for _, sub := range Subgraphs(n.Op) {
			nodes = append(nodes, sub.Deferred()...)
		}
	}
	return nodes
}

func (op Call) infer(c *checker, _ []Type) []Type { return c.declared(op.Results) }

// passes asserts that values of the types from could arrive where to is declared.
func (c *checker) passes(from, to []Type) {
	c.assert(len(from) == len(to), "passes %d values where %d are taken", len(from), len(to))
	for i, t := range from {
		u := to[i]
		c.assert(t.Kind == u.Kind && t.Elem == u.Elem && (t.AnyRank || u.AnyRank || t.Rank() == u.Rank()),
			"passes a %v where a %v is taken", t, u)
	}
}

func (c *checker) declared(types []Type) []Type {
	for _, t := range types {
		c.assert(t.Layout.Equal(Layout{}), "declares %v, which is not row-major", t)
		c.assert((t.Kind == value.Tensor) == (t.Item == nil), "declares an incomplete type")
		for _, d := range t.Shape {
			n, isConst := d.Const()
			c.assert(!isConst || n >= 0, "declares %v, which has a negative dim", t)
		}
	}
	return types
}

// Fused is one kernel. Its Body sees the operands with their layouts, and stores only its outputs.
type Fused struct{ Body *Graph }

func (op Fused) infer(c *checker, in []Type) []Type {
	c.assert(op.Body != nil && len(op.Body.Outputs) > 0, "needs a body with an output")
	c.plain(in, len(op.Body.Inputs))
	c.assert(slices.EqualFunc(in, op.Body.Inputs, func(t Type, v *Value) bool { return t.Dense().Equal(v.Dense()) }),
		"has operands that its body does not take")
	for _, n := range op.Body.Nodes {
		c.assert(len(n.Out) == 1 && !Declares(n.Op) && !Is[Fused](n.Out[0]), "cannot hold %s", Name(n.Op))
		c.constraints = append(c.constraints, n.Constraints...)
	}
	out := Types(op.Body.Outputs)
	c.plain(out, len(out))
	for i := range out {
		out[i].Layout.Packing = Packed
	}
	return out
}

// Subgraphs returns the graphs that op runs as control flow.
func Subgraphs(op Op) []*Graph {
	switch op := op.(type) {
	case If:
		return []*Graph{op.Then, op.Else}
	case Loop:
		return []*Graph{op.Body}
	}
	return nil
}

// MapSubgraphs returns op with f applied to each of its Subgraphs.
func MapSubgraphs(op Op, f func(*Graph) *Graph) Op {
	switch op := op.(type) {
	case If:
		op.Then, op.Else = f(op.Then), f(op.Else)
		return op
	case Loop:
		op.Body = f(op.Body)
		return op
	}
	return op
}

// Declares reports whether op's result types are declared rather than inferred.
func Declares(op Op) bool {
	_, isCall := op.(Call)
	return isCall || Subgraphs(op) != nil
}
