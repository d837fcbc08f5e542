package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	folding "github.com/smelt/smelt/internal/ir/fold"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// integerProducts multiplies quantised operands as the bytes that they are, and applies their zero
// points and scales to the sums. With K terms,
//
//	Σ (a - za)(w - zw) = Σ a·w  -  za·(Σ w - K·zw)  -  zw·Σ a
func integerProducts(_ *Optimizer, g *graph.Graph) *graph.Graph {
	var folder folding.Folder
	p, c := packer{roots: constantRoots{}}, centrer{done: map[centring]quadWeights{}}
	return rewriteViews(g, func(b *viewer, n *graph.Node, in []*graph.Value) []*graph.Value {
		p.viewer = b
		switch op := n.Op.(type) {
		case graph.Pad:
			return padCodes(b, &folder, op, in)
		case graph.Reduce:
			return poolCodes(b, &folder, op, in[0])
		}
		conv, isConv := n.Op.(graph.Conv)
		if !graph.IsContraction(n.Op) || !isConv && in[1].Rank() != 2 {
			return nil
		}
		a, okA := b.quantised(in[0])
		w, okW := b.quantised(in[1])
		if !okA || !okW || !p.isStrided(w.codes) || !a.unbroadcast(b, false) || !w.unbroadcast(b, true) {
			return nil
		}
		weights, ok := c.centre(&p, &folder, w)
		if !ok || conv.Groups > 1 && (weights.zeros != nil || weights.channels%kernel.Quad != 0) {
			return nil
		}

		// The left operand becomes unsigned, and is padded with what stands for 0.
		x, zero := a.codes, a.zero
		if zero == nil {
			zero = b.Scalar(dtype.Int32, 0)
		} else if isConv && !holdsCode(&folder, zero, x.Elem) {
			return nil
		}
		if x.Elem == dtype.Int8 {
			x, zero = b.Apply("xor", b.Cast(x, dtype.Uint8), b.Scalar(dtype.Uint8, 128)), b.Apply("add", zero, b.Scalar(dtype.Int32, 128))
		}
		before, after := make([]dim.Expr, x.Rank()), make([]dim.Expr, x.Rank())
		copy(before[1:], conv.Before)
		copy(after[1:], conv.After)
		after[x.Rank()-1] = dim.Const(-weights.channels & (kernel.Quad - 1))
		x = b.Pad(x, b.Cast(zero, dtype.Uint8), before, after)
		multiply := func(w *value.Value, quads graph.Quads) *graph.Value {
			if !isConv {
				return b.Op(graph.MatMul{Quads: quads}, x, b.Const(w))
			}
			conv.Quads, conv.Before, conv.After = quads, make([]dim.Expr, len(conv.Before)), make([]dim.Expr, len(conv.After))
			return b.Op(conv, x, b.Const(w))
		}

		sum := multiply(weights.words, weights.quads)
		if a.zero != nil || a.codes.Elem == dtype.Int8 {
			sum = b.Apply("sub", sum, b.Apply("mul", zero, b.Const(weights.sums)))
		}
		if weights.zeros != nil {
			sum = b.Apply("sub", sum, b.Apply("mul", multiply(weights.ones(), graph.SmallQuads), b.Const(weights.zeros)))
		}
		sum = b.Cast(sum, n.Out[0].Elem)
		if scales := slices.DeleteFunc([]*graph.Value{a.scale, w.scale}, func(v *graph.Value) bool { return v == nil }); len(scales) == 2 {
			sum = b.Apply("mul", sum, b.Apply("mul", scales...))
		} else if len(scales) == 1 {
			sum = b.Apply("mul", sum, scales[0])
		}
		return one(sum)
	}, nil)
}
