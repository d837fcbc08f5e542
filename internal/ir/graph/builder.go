package graph

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
)

// Builder builds a graph, node by node. Its methods panic with a Failure: see Catch.
type Builder struct {
	// Origins are given to each node that is added.
	Origins []Origin

	g        Graph
	visiting *Node // the old node that a rewrite has come to, until it is in g
}

// Input adds an input.
func (b *Builder) Input(t Type) *Value {
	v := &Value{Type: t}
	b.g.Inputs = append(b.g.Inputs, v)
	return v
}

// Node adds a node and returns its results.
func (b *Builder) Node(op Op, in ...*Value) []*Value {
	types, constraints := infer(op, in)
	out := b.append(op, in, len(types), constraints)
	for i, t := range types {
		out[i].Type = t
	}
	return out
}

// Op adds a node that has one result.
func (b *Builder) Op(op Op, in ...*Value) *Value { return b.Node(op, in...)[0] }

func infer(op Op, in []*Value) ([]Type, []Constraint) {
	c := checker{name: Name(op)}
	types := op.infer(&c, Types(in))
	for _, t := range types {
		c.assert(t.Rank() <= MaxRank, "gives %d axes, past the limit of %d", t.Rank(), MaxRank)
		c.assert(!slices.Contains(t.Shape, dim.Overflow) && t.Bytes() != dim.Overflow, "gives %v, which is too large", t)
	}
	return types, c.constraints
}

// append adds a node whose results have no types yet.
func (b *Builder) append(op Op, in []*Value, results int, constraints []Constraint) []*Value {
	// Nearly every node has one result and few operands, and then takes one allocation.
	whole := new(struct {
		node   Node
		result Value
		out    [1]*Value
		in     [2]*Value
	})
	n := &whole.node
	*n = Node{Op: op, In: slices.Clip(append(whole.in[:0], in...)), Out: whole.out[:0], Constraints: constraints, Origins: b.Origins}
	for i := range results {
		v := &whole.result
		if i > 0 {
			v = new(Value)
		}
		v.Def, n.Out = n, append(n.Out, v)
	}
	n.Out = slices.Clip(n.Out)
	b.g.Nodes = append(b.g.Nodes, n)
	return n.Out
}

// Copy adds a node like n on other operands. In a rewrite that has left them as they were, it adds n itself.
func (b *Builder) Copy(n *Node, in []*Value) []*Value {
	if n == b.visiting && slices.Equal(n.In, in) {
		b.g.Nodes, b.visiting = append(b.g.Nodes, n), nil
		return n.Out
	}
	if !slices.EqualFunc(n.In, in, func(old, v *Value) bool { return old.Equal(v.Type) }) {
		return b.Node(n.Op, in...)
	}
	out := b.append(n.Op, in, len(n.Out), n.Constraints)
	for i, old := range n.Out {
		out[i].Type = old.Type
	}
	return out
}

// Finish returns the graph, and ends the use of b.
func (b *Builder) Finish(outputs ...*Value) *Graph {
	b.g.Outputs = outputs
	return &b.g
}

// Rewriter builds a graph from an old one.
type Rewriter struct {
	Builder
	values map[*Value]*Value
}

// Rewrite visits the nodes of g in order. For each it asks rule for the new values that stand for
// its results; where rule returns nil, the node is copied.
func Rewrite(g *Graph, rule func(r *Rewriter, n *Node) []*Value) *Graph {
	r := NewRewriter(g)
	for _, n := range g.Nodes {
		r.Visit(n)
		if out := rule(r, n); out != nil {
			r.Replace(n.Out, out)
		} else {
			r.Keep(n)
		}
	}
	return r.Finish(r.All(g.Outputs)...)
}

// NewRewriter starts a graph with the inputs and names of g.
func NewRewriter(g *Graph) *Rewriter {
	r := &Rewriter{values: make(map[*Value]*Value, len(g.Nodes))}
	r.g.InputNames, r.g.OutputNames = g.InputNames, g.OutputNames
	r.g.Inputs, r.g.Nodes = slices.Clone(g.Inputs), make([]*Node, 0, len(g.Nodes))
	r.Replace(g.Inputs, g.Inputs)
	return r
}

// Visit says that what is added next stands for an old node. Each may be visited once.
func (r *Rewriter) Visit(n *Node) { r.Origins, r.visiting = n.Origins, n }

// New returns the value that stands for an old one, or nil.
func (r *Rewriter) New(old *Value) *Value { return r.values[old] }

// All returns the values that stand for old ones.
func (r *Rewriter) All(old []*Value) []*Value {
	values := make([]*Value, len(old))
	for i, v := range old {
		values[i] = r.values[v]
	}
	return values
}

// Replace makes values stand for old ones.
func (r *Rewriter) Replace(old, values []*Value) {
	for i, v := range values {
		r.values[old[i]] = v
	}
}

// Keep copies an old node, and returns its new results.
func (r *Rewriter) Keep(n *Node) []*Value {
	r.Origins = n.Origins
	out := r.Copy(n, r.All(n.In))
	r.Replace(n.Out, out)
	return out
}

// Capture closes graphs that were built with operands from their surroundings. Each gets all such
// values as further inputs, in the order returned.
func Capture(graphs ...*Graph) []*Value {
	var captured []*Value
	seen := map[*Value]bool{}
	see := func(values []*Value, outer bool) {
		for _, v := range values {
			if outer && !seen[v] {
				captured = append(captured, v)
			}
			seen[v] = true
		}
	}
	for _, g := range graphs {
		see(g.Inputs, false)
		for _, n := range g.Nodes {
			see(n.In, true)
			see(n.Out, false)
		}
		see(g.Outputs, true)
	}
	for _, g := range graphs {
		r := NewRewriter(g)
		for _, v := range captured {
			r.values[v] = r.Input(v.Dense())
		}
		for _, n := range g.Nodes {
			r.Keep(n)
		}
		*g = *r.Finish(r.All(g.Outputs)...)
	}
	return captured
}
