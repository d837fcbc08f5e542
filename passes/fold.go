package passes

import (
	"math"
	"slices"

	folding "github.com/smelt/smelt/internal/ir/fold"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
)

// smallConstant is the size in bytes up to which folding may enlarge a constant. Beyond it, weights
// stay as narrow as they were stored, and kernels expand them.
const smallConstant = 256 << 10

// fold replaces what depends only on constants by a constant, and what depends only on sizes by
// their expressions. Subgraphs get their own copies of the constants that they capture.
func fold(_ *Optimizer, g *graph.Graph) *graph.Graph {
	folder := folding.Folder{MaxBytes: math.MaxInt32, Budget: 256 * smallConstant}
	weights, roots := weightViews(g), constantRoots{}
	return graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
		if graph.Subgraphs(n.Op) != nil {
			op, in, unchanged := captureInvariants(n.Op, r.All(n.In))
			op, in = giveConstants(op, in, roots)
			out := slices.Clone(r.Node(op, in...))
			for i, v := range unchanged {
				if v != nil {
					out = slices.Insert(out, i, v)
				}
			}
			return out
		}
		out := r.Keep(n)
		if len(out) == 0 {
			return out
		}
		worthIt := roots.worthFolding(out[0].Def) && !weights[n.Out[0]]
		folded := slices.Clone(out)
		for i, v := range out {
			if graph.Is[graph.Const](v) {
				continue
			}
			if worthIt && v.IsRanked() {
				if constant, ok := folder.Constant(v); ok {
					folded[i] = r.Const(constant)
					continue
				}
			}
			if len(n.In) > 0 && !slices.ContainsFunc(v.Def.In, isLarge) && !graph.Is[graph.Broadcast](v) {
				if sizes, ok := folder.Symbolic(v); ok {
					shape, _ := v.Static()
					folded[i] = r.Cast(r.Op(graph.Dims{Values: sizes, Shape: shape}), v.Elem)
				}
			}
		}
		return folded
	})
}

func isLarge(v *graph.Value) bool {
	bytes, static := v.Bytes().Const()
	return static && bytes > smallConstant
}

// constantRoots remembers the constant that each value is a view of, or nil.
type constantRoots map[*graph.Value]*graph.Value

func (roots constantRoots) of(v *graph.Value) *graph.Value {
	root, known := roots[v]
	switch {
	case known:
	case graph.Is[graph.Const](v):
		root = v
	case graph.Is[graph.View](v):
		root = roots.of(v.Def.In[0])
	}
	roots[v] = root
	return root
}

// worthFolding reports whether n's operands are constants, and its results take no more room than they.
func (roots constantRoots) worthFolding(n *graph.Node) bool {
	var before, after float64
	for _, v := range n.In {
		root := roots.of(v)
		if root == nil {
			return false
		}
		before += root.Bytes().Estimate()
		if v.Elem == dtype.String {
			before = math.Inf(1)
		}
	}
	for _, v := range n.Out {
		after += v.Bytes().Estimate()
	}
	// A view costs nothing as it is, and one that repeats elements is quicker to read than their copies.
	// But once a repeated axis is merged with another, as in a tiled bias, each element costs a division.
	if reshape, ok := n.Op.(graph.Reshape); ok && mixesRepeats(reshape, n.In[0]) {
		return after <= smallTiled
	} else if _, isView := n.Op.(graph.View); isView {
		return after <= before && n.Out[0].Layout.Packing != graph.Broadcasted
	}
	return after <= max(before, smallConstant)
}

// smallTiled is the most bytes of a repeated constant that are spelled out: a few rows' worth.
const smallTiled = 16 << 10

// mixesRepeats reports whether a reshape of x, a broadcast, has no strides.
func mixesRepeats(reshape graph.Reshape, x *graph.Value) bool {
	broadcast, ok := view[graph.Broadcast](x)
	if !ok {
		return false
	}
	source := x.Def.In[0].Type
	repeated, _ := graph.Stored(source).Through(broadcast, source, x.Rank())
	_, strided := repeated.Through(reshape, x.Type, len(reshape.Shape))
	return !strided
}

// weightViews finds the views that lead to the right operand of a contraction. Packing reads
// through them, so folding them would only copy the weights once more. Where both operands are
// quantised it adds the weights' dequantisation, which integerProducts must still see.
func weightViews(g *graph.Graph) map[*graph.Value]bool {
	leads, views := map[*graph.Value]bool{}, map[*graph.Value]bool{}
	for _, n := range slices.Backward(g.Nodes) {
		switch op := n.Op.(type) {
		case graph.MatMul, graph.Conv:
			leads[n.In[1]] = true
			if dequantisation(n.In[0]) != nil {
				for _, step := range dequantisation(n.In[1]) {
					leads[step.In[0]], views[step.Out[0]] = true, true
				}
			}
		case graph.View:
			reshape, ok := op.(graph.Reshape)
			if needsCopy := ok && reshape.Merges(n.In[0].Type) && !n.In[0].Layout.Equal(graph.Layout{}); leads[n.Out[0]] && !needsCopy {
				leads[n.In[0]], views[n.Out[0]] = true, true
			}
		}
	}
	return views
}
