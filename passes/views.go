package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// A viewer adds views in their canonical form: like ones merge, inverse ones cancel, and a
// broadcast comes last.
type viewer struct {
	*graph.Builder
	placed map[*graph.Value]graph.Strided
}

// view returns the op that defines v if it is a T that can be looked through. One with shape constraints
// cannot, since they would go unchecked. The exception is a broadcast that asks only that its dims are not
// negative, as all do after a convolution with no padding. The caller must keep some value with those dims.
func view[T graph.View](v *graph.Value) (T, bool) {
	op, ok := graph.DefinedBy[T](v)
	return op, ok && (len(v.Def.Constraints) == 0 || graph.Is[graph.Broadcast](v) && onlyRepeats(v.Def.In[0].Shape, v.Shape))
}

func (b *viewer) apply(op graph.Op, x *graph.Value) *graph.Value {
	switch op := op.(type) {
	case graph.Transpose:
		return b.transpose(x, op.Perm)
	case graph.Reshape:
		return b.reshape(x, op.Shape)
	case graph.Broadcast:
		return b.broadcast(x, op.Shape)
	}
	return b.Op(op, x)
}

func (b *viewer) transpose(x *graph.Value, perm []int) *graph.Value {
	if inner, ok := view[graph.Transpose](x); ok {
		return b.transpose(x.Def.In[0], graph.Permute(inner.Perm, perm))
	}
	if inner, ok := view[graph.Broadcast](x); ok {
		return b.broadcast(b.transpose(x.Def.In[0], perm), graph.Permute(inner.Shape, perm))
	}
	if slices.IsSorted(slices.DeleteFunc(slices.Clone(perm), func(axis int) bool { return x.Shape[axis] == dim.One })) {
		return b.reshape(x, graph.Permute(x.Shape, perm))
	}
	return b.Transpose(x, perm...)
}

func (b *viewer) reshape(x *graph.Value, shape []dim.Expr) *graph.Value {
	if slices.Equal(x.Shape, shape) {
		return x
	}
	if _, ok := view[graph.Reshape](x); ok {
		return b.reshape(x.Def.In[0], shape)
	}
	unchecked := func(d dim.Expr) bool { return !d.NonNegative() && !slices.Contains(shape, d) }
	if _, ok := view[graph.Broadcast](x); ok && x.Len() == dim.Product(shape...) && !slices.ContainsFunc(x.Shape, unchecked) {
		if before, ok := (graph.Reshape{Shape: shape}).Before(x.Def.In[0].Type, x.Type); ok {
			return b.broadcast(b.reshape(x.Def.In[0], before), shape)
		}
	}
	return b.Reshape(x, shape...)
}

func (b *viewer) broadcast(x *graph.Value, shape []dim.Expr) *graph.Value {
	if _, ok := view[graph.Broadcast](x); ok && onlyRepeats(x.Shape, shape) {
		x = x.Def.In[0]
	}
	return b.Broadcast(x, shape...)
}

// onlyRepeats reports whether a broadcast between two shapes is sure to be valid.
func onlyRepeats(from, to []dim.Expr) bool {
	return slices.EqualFunc(from, to, func(from, to dim.Expr) bool { return from == to || from == dim.One })
}

// place returns the strides that v will have, and false if it is a view that has none.
func (b *viewer) place(v *graph.Value) (graph.Strided, bool) {
	strided, known := b.placed[v]
	if !known {
		strided = graph.Stored(v.Type)
		if op, ok := graph.DefinedBy[graph.View](v); ok {
			from, _ := b.place(v.Def.In[0])
			strided, _ = from.Through(op, v.Def.In[0].Type, v.Rank())
		}
		b.placed[v] = strided
	}
	if len(strided.Strides) != v.Rank() {
		return graph.Stored(v.Type), false
	}
	return strided, true
}

// rewriteViews is graph.Rewrite with a viewer.
func rewriteViews(g *graph.Graph, rule func(b *viewer, n *graph.Node, in []*graph.Value) []*graph.Value, output func(*viewer, *graph.Value) *graph.Value) *graph.Graph {
	r := graph.NewRewriter(g)
	b := &viewer{&r.Builder, map[*graph.Value]graph.Strided{}}
	for _, n := range g.Nodes {
		r.Visit(n)
		in := r.All(n.In)
		out := rule(b, n, in)
		if out == nil {
			out = r.Copy(n, in)
		}
		r.Replace(n.Out, out)
	}
	outputs := r.All(g.Outputs)
	for i, v := range outputs {
		if output != nil && v.Def != nil && v.IsPlain() {
			r.Origins = v.Def.Origins
			outputs[i] = output(b, v)
		}
	}
	return r.Finish(outputs...)
}

func one(v *graph.Value) []*graph.Value { return []*graph.Value{v} }
