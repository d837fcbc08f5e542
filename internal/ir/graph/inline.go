package graph

// Inline adds the nodes of g on the given inputs, and returns what stands for its outputs.
func (b *Builder) Inline(g *Graph, in []*Value) []*Value {
	r := Rewriter{Builder: *b, values: map[*Value]*Value{}}
	r.Replace(g.Inputs, in)
	for _, n := range g.Nodes {
		r.Keep(n)
	}
	b.g = r.g
	return r.All(g.Outputs)
}
