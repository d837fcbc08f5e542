package passes

import (
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/weights"
	"github.com/smelt/smelt/internal/mapfile"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// fewestToRound is the fewest terms, and filters, for which the quicker product repays rounding its left operand.
const fewestToRound = 16

// roundProducts rounds both operands of each float32 product by constant weights to bfloat16, for a
// machine that multiplies those twice as fast. The sums stay float32. It is the one pass that gives up
// precision, and so does nothing unless the user has asked for it.
func roundProducts(o *Optimizer, g *graph.Graph) *graph.Graph {
	if !o.machine().BFloat16 {
		return g
	}
	p, ages := packer{Optimizer: o, roots: constantRoots{}}, ages{}
	return rewriteViews(g, func(b *viewer, n *graph.Node, in []*graph.Value) []*graph.Value {
		p.viewer = b
		conv, isConv := n.Op.(graph.Conv)
		if _, isMatMul := n.Op.(graph.MatMul); !isConv && !(isMatMul && in[1].Rank() == 2) || in[1].Elem != dtype.Float32 || !p.isStrided(in[1]) {
			return nil
		}
		source, l := p.layout(in[1], "bfloat16 pairs", kernel.Panel)
		last := len(l.Shape) - 1
		channels, filters := l.Shape[last-1], l.Shape[last]
		terms := int(in[1].Len().Offset()) / filters
		// A lone channel would be paired with a zero.
		if min(terms, filters) < fewestToRound || channels == 1 || conv.Groups > 1 {
			return nil
		}
		form := value.Value{Elem: dtype.Int32, Shape: graph.With(l.PackedShape(), last, (channels+1)/2)}
		pairs := o.Weights.Pack(source, l, form, func(to, from []byte) {
			inPairs(value.Cast[[kernel.Panel]uint32](to), value.Cast[float32](from), l)
			mapfile.Evict(from)
		})
		w := b.Op(graph.Unpack{Columns: filters}, b.Const(pairs))

		// One Pad has the convolution's padding, and the zero that an odd number of channels needs.
		before, after := make([]dim.Expr, in[0].Rank()), make([]dim.Expr, in[0].Rank())
		copy(before[1:], conv.Before)
		copy(after[1:], conv.After)
		after[len(after)-1] = dim.Const(channels % 2)
		x := b.Pad(sink(b, ages, graph.Pointwise{Op: graph.Row("cast"), To: dtype.BFloat16}, in[:1]), b.Scalar(dtype.BFloat16, 0), before, after)
		if !isConv {
			return b.Node(graph.MatMul{Quads: graph.Pairs}, x, w)
		}
		conv.Quads, conv.Before, conv.After = graph.Pairs, make([]dim.Expr, len(conv.Before)), make([]dim.Expr, len(conv.After))
		return b.Node(conv, x, w)
	}, nil)
}

// inPairs writes the panels of a view of source, with each two rows along its depth rounded into one.
func inPairs(to [][kernel.Panel]uint32, source []float32, l weights.Layout) {
	last := len(l.Shape) - 1
	channels, pairs, columns, panels := l.Shape[last-1], (l.Shape[last-1]+1)/2, l.Shape[last], l.PackedShape()[0]
	rows := l.Rows()
	weights.InParallel(panels, 4*kernel.Panel*len(to), func(first, end int) {
		for panel := first; panel < end; panel++ {
			for i, start := range rows {
				words, shift := &to[panel*len(to)/panels+i/channels*pairs+i%channels/2], i%channels%2*16
				for lane := range min(kernel.Panel, columns-panel*kernel.Panel) {
					words[lane] |= toBFloat16(source[start+(panel*kernel.Panel+lane)*l.Strides[last]]) << shift
				}
			}
		}
	})
}

// toBFloat16 is dtype.BFloat16.FromFloat, quick enough for millions of weights.
func toBFloat16(x float32) uint32 {
	bits := math.Float32bits(x)
	if x != x {
		return bits>>16 | 0x40
	}
	return (bits + 0x7fff + bits>>16&1) >> 16
}
