package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// unmergeAxes reduces over axes where they lie, if merging them first would take a copy. PyTorch
// exports a group norm as [N, C, H, W] reshaped to [N, G, C/G·H·W], which would otherwise take a
// channels-last image apart and put it together again.
func unmergeAxes(_ *Optimizer, g *graph.Graph) *graph.Graph {
	reduced := map[*graph.Value]bool{}
	for _, n := range g.Nodes {
		if _, ok := n.Op.(graph.Reduce); ok {
			reduced[n.In[0]] = true
		}
	}
	// An unmerged value has the same elements as another, with each of its axes in pieces.
	type unmerged struct {
		*graph.Value
		pieces [][]int
	}
	apart := map[*graph.Value]unmerged{}
	return rewriteViews(g, func(b *viewer, n *graph.Node, in []*graph.Value) []*graph.Value {
		i := slices.IndexFunc(in, func(v *graph.Value) bool { return apart[v].Value != nil })
		switch op := n.Op.(type) {
		case graph.Reshape:
			out := b.Copy(n, in)
			if len(n.Constraints) > 0 {
				return out
			} else if i == 0 {
				out = one(b.reshape(apart[in[0]].Value, op.Shape))
			}
			if _, isView := b.place(out[0]); !isView && reduced[n.Out[0]] {
				if shape, pieces := refine(in[0].Shape, op.Shape); shape != nil {
					apart[out[0]] = unmerged{b.reshape(in[0], shape), pieces}
				}
			}
			return out
		case graph.Pointwise:
			if i < 0 {
				return nil
			}
			like := apart[in[i]]
			for i, v := range in {
				if apart[v].Value != nil {
					v = apart[v].Value
				}
				in[i] = b.reshape(v, like.Shape)
			}
			like.Value = b.Op(op, in...)
			out := b.Reshape(like.Value, n.Out[0].Shape...)
			apart[out] = like
			return one(out)
		case graph.Reduce:
			if i < 0 {
				return nil
			}
			// The innermost axis goes last, so that until then it fills the lanes.
			x := apart[in[0]].Value
			axes, innermost := slices.Concat(graph.Permute(apart[in[0]].pieces, op.Axes)...), x.Order()[x.Rank()-1]
			if rest := slices.DeleteFunc(slices.Clone(axes), func(axis int) bool { return axis == innermost }); len(rest) < len(axes) {
				x, axes = b.Op(graph.Reduce{By: op.By, Axes: rest}, x), []int{innermost}
			}
			return one(b.Reshape(b.Op(graph.Reduce{By: op.By, Axes: axes}, x), n.Out[0].Shape...))
		}
		return nil
	}, nil)
}

// refine returns the shape from which both from and to come by merging axes, and which of its axes
// make up each of to's. The shape is nil if there is none.
func refine(from, to []dim.Expr) (shape []dim.Expr, pieces [][]int) {
	from, pieces = slices.DeleteFunc(slices.Clone(from), func(d dim.Expr) bool { return d == dim.One }), make([][]int, len(to))
	for axis, want := range to {
		for want != dim.One {
			if len(from) == 0 || len(shape) == graph.MaxRank || (want == dim.Expr{}) {
				return nil, nil
			}
			pieces[axis] = append(pieces[axis], len(shape))
			if rest, ok := want.DivExactly(from[0]); ok {
				shape, want, from = append(shape, from[0]), rest, from[1:]
			} else if from[0], ok = from[0].DivExactly(want); ok {
				shape, want = append(shape, want), dim.One
			} else {
				return nil, nil
			}
		}
	}
	if len(from) > 0 {
		return nil, nil
	}
	return shape, pieces
}
