package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
)

// joins finds the values that can be written straight into their slice of a concat. No symbol
// may get its value between the two nodes, since the concat's size is needed at the first.
func joins(g *graph.Graph) map[*graph.Value]*graph.Node {
	joins, uses := map[*graph.Value]*graph.Node{}, g.Uses()
	recent := map[*graph.Value]bool{}
	for _, n := range g.Nodes {
		switch n.Op.(type) {
		case graph.Concat:
			for _, v := range n.In {
				if recent[v] && uses[v] == 1 && slices.Equal(v.Order(), n.Out[0].Order()) {
					joins[v] = n
				}
			}
			recent[n.Out[0]] = true
		case graph.Fused:
			for _, v := range n.Out {
				recent[v] = true
			}
		}
		if len(n.Binds()) > 0 {
			recent = map[*graph.Value]bool{}
		}
	}
	return joins
}

// destination returns the place to which v is written.
func (b *block) destination(v *graph.Value) place {
	if _, placed := b.places[v]; placed {
		return b.places[v]
	}
	if concat := b.joins[v]; concat == nil {
		b.places[v] = whole(b.buffer(plan.Temporary, v.Type))
	} else {
		for i, piece := range b.pieces(concat.Op.(graph.Concat), concat) {
			if b.joins[concat.In[i]] == concat {
				b.places[concat.In[i]] = piece
			}
		}
	}
	return b.places[v]
}

// pieces returns the slice of a concat's result for each operand.
func (b *block) pieces(op graph.Concat, n *graph.Node) []place {
	pieces, next := make([]place, len(n.In)), b.destination(n.Out[0])
	for i, v := range n.In {
		pieces[i] = next
		next.Offset = next.Offset.Add(v.Shape[op.Axis].Mul(next.Strides[op.Axis]))
	}
	return pieces
}

func (b *block) concat(op graph.Concat, n *graph.Node) {
	for i, piece := range b.pieces(op, n) {
		if v := n.In[i]; b.joins[v] != n && (v.Len() != dim.Expr{}) && (i > 0 || b.places[v].buffer != piece.buffer) {
			b.copy(v.Type, b.places[v], piece)
		}
	}
}
