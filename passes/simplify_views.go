package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// simplifyViews makes views canonical, and moves them past pointwise ops. That brings each
// pointwise op into the index space of the contraction or reduction that it follows, where it can
// be an epilogue, and brings the transposes around convolutions together, where they cancel.
func simplifyViews(_ *Optimizer, g *graph.Graph) *graph.Graph {
	uses, reduced := g.Uses(), map[*graph.Value]bool{}
	for _, n := range g.Nodes {
		if _, ok := n.Op.(graph.Reduce); ok && uses[n.In[0]] == 1 {
			reduced[n.In[0]] = true
		}
	}
	ages, roots := ages{}, constantRoots{}
	return rewriteViews(g, func(b *viewer, n *graph.Node, in []*graph.Value) []*graph.Value {
		var out []*graph.Value
		switch op := n.Op.(type) {
		case graph.Slice:
			if part := sliceBeforeGather(b, op, in[0]); part != nil {
				out = one(part)
			}
		case graph.View:
			out = one(b.apply(op, in[0]))
		case graph.Gather:
			if rows := sinkGather(b, roots, op, in); rows != nil {
				out = one(rows)
			}
		case graph.Pointwise:
			if reduced[n.Out[0]] { // that one belongs with its reduction
				break
			} else if uses[n.In[0]] == 1 && computes(n) && n.Out[0].Elem.Size() <= in[0].Elem.Size() {
				out = beforeConcat(b, ages, op, in)
			}
			if out == nil {
				out = one(sink(b, ages, op, in))
			}
		}
		if out == nil {
			out = b.Copy(n, in)
		}
		for _, v := range out {
			ages.of(v)
		}
		return out
	}, nil)
}

// ages number the contractions and reductions in order, and give each value the highest number from
// which views and pointwise ops lead to it.
type ages map[*graph.Value]int

func (a ages) of(v *graph.Value) int {
	age, known := a[v]
	if known || v.Def == nil {
		return age
	}
	switch v.Def.Op.(type) {
	case graph.MatMul, graph.BlockMatMul, graph.Conv, graph.Reduce:
		age = len(a) + 1
	case graph.Pointwise, graph.Transpose, graph.Reshape, graph.Broadcast:
		for _, operand := range v.Def.In {
			age = max(age, a.of(operand))
		}
	}
	a[v] = age
	return age
}

// deepestSink bounds the views that one op moves past, so that the pass takes linear time.
const deepestSink = 4

// sink applies op beneath the views of its youngest operand, or beneath broadcasts if all have them.
func sink(b *viewer, ages ages, op graph.Pointwise, in []*graph.Value) *graph.Value {
	var passed []graph.Op
	for len(passed) < deepestSink {
		view, beneath := beneathBroadcasts(b, in)
		if view == nil {
			view, beneath = beneathView(b, slices.MaxFunc(in, func(x, y *graph.Value) int { return ages.of(x) - ages.of(y) }), ages, in)
		}
		if view == nil || graph.LostOrder(beneath) != nil {
			break
		}
		passed, in = append(passed, view), beneath
	}
	result := b.Op(op, in...)
	for _, view := range slices.Backward(passed) {
		result = b.apply(view, result)
	}
	return result
}

// beforeConcat applies op to each piece of its first operand, if that joins a few products and the other
// operands are scalars. An activation or a quantisation is then part of each product's epilogue.
func beforeConcat(b *viewer, ages ages, op graph.Pointwise, in []*graph.Value) []*graph.Value {
	const mostPieces = 8
	varies := func(v *graph.Value) bool {
		_, ok := view[graph.Broadcast](v)
		return !ok || v.Def.In[0].Len() != dim.One
	}
	concat, ok := graph.DefinedBy[graph.Concat](in[0])
	if !ok || len(in[0].Def.In) > mostPieces || slices.ContainsFunc(in[1:], varies) ||
		slices.ContainsFunc(in[0].Def.In, func(piece *graph.Value) bool { return ages.of(piece) == 0 }) {
		return nil
	}
	var pieces []*graph.Value
	for _, piece := range in[0].Def.In {
		operands := one(piece)
		for _, scalar := range in[1:] {
			operands = append(operands, b.broadcast(scalar.Def.In[0], piece.Shape))
		}
		pieces = append(pieces, sink(b, ages, op, operands))
	}
	return one(b.Op(concat, pieces...))
}

func beneathBroadcasts(b *viewer, in []*graph.Value) (graph.Op, []*graph.Value) {
	var shape []dim.Expr
	for _, v := range in {
		if _, ok := view[graph.Broadcast](v); !ok {
			return nil, nil
		}
		shape = graph.Joint(shape, v.Def.In[0].Shape)
	}
	if slices.Equal(shape, in[0].Shape) {
		return nil, nil
	}
	var beneath []*graph.Value
	for _, v := range in {
		beneath = append(beneath, b.broadcast(v.Def.In[0], shape))
	}
	return graph.Broadcast{Shape: in[0].Shape}, beneath
}

// beneathView undoes the view that defines lead on all of in, unless that would take a copy which is not made anyway.
func beneathView(b *viewer, lead *graph.Value, ages ages, in []*graph.Value) (graph.Op, []*graph.Value) {
	var inverse graph.Op
	if ages.of(lead) == 0 {
		return nil, nil
	} else if op, ok := view[graph.Transpose](lead); ok {
		inverse = graph.Transpose{Perm: graph.Inverse(op.Perm)}
	} else if _, ok := view[graph.Reshape](lead); ok {
		inverse = graph.Reshape{Shape: lead.Def.In[0].Shape}
	} else {
		return nil, nil
	}
	var beneath []*graph.Value
	for _, v := range in {
		undone := b.apply(inverse, v)
		if _, ok := b.place(undone); !ok && v != lead {
			return nil, nil
		}
		beneath = append(beneath, undone)
	}
	return lead.Def.Op, beneath
}
