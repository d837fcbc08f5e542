package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/weights"
	"github.com/smelt/smelt/internal/support/value"
)

// packWeights lays the constant right operand of each contraction out in panels of columns, in the
// order in which the kernel reads them. If the operand is expanded from narrower constants, it is
// those that are packed. For a GPU a panel is one column.
func packWeights(o *Optimizer, g *graph.Graph) *graph.Graph {
	p := packer{Optimizer: o, roots: constantRoots{}, done: map[*graph.Value]*graph.Value{}}
	tied := tiedWeights(g)
	return rewriteViews(g, func(b *viewer, n *graph.Node, in []*graph.Value) []*graph.Value {
		p.viewer = b
		switch op := n.Op.(type) {
		case graph.Const:
			if perm := tied[n.Out[0]]; perm != nil {
				return one(b.transpose(p.weight(b.transpose(b.Copy(n, in)[0], perm), 0), perm))
			}
		case graph.Transpose:
			return one(b.transpose(in[0], op.Perm))
		case graph.Conv:
			// A group that starts within a panel is staged, which is quickest from plain rows.
			if columns, _ := in[1].Shape[in[1].Rank()-1].Const(); op.Groups > 1 && !o.machine().Routines && columns%int64(op.Groups*kernel.Panel) != 0 {
				return b.Node(op, in[0], p.plain(in[1]))
			}
			return b.Node(op, in[0], p.weight(in[1], 0))
		case graph.MatMul:
			if op.Quads == "" && graph.IsThin(in[1].Type) && p.isStrided(in[1]) {
				return b.Node(op, in[0], p.byColumns(in[1]))
			}
			return b.Node(op, in[0], p.weight(in[1], 0))
		}
		return nil
	}, nil)
}

// tiedWeights finds the tables that a gather and a matmul share, and gives the order of axes in
// which the matmul sees each. The gather then reads the packed form too, so it is stored once.
func tiedWeights(g *graph.Graph) map[*graph.Value][]int {
	gathered, tied := map[*graph.Value]bool{}, map[*graph.Value][]int{}
	for _, n := range g.Nodes {
		if _, ok := n.Op.(graph.Gather); ok {
			gathered[n.In[0]] = true
		}
	}
	for _, n := range g.Nodes {
		if _, ok := n.Op.(graph.MatMul); ok && n.In[1].Rank() == 2 {
			table, perm := n.In[1], []int{0, 1}
			if op, ok := view[graph.Transpose](table); ok {
				table, perm = table.Def.In[0], op.Perm
			}
			if gathered[table] {
				tied[table] = perm
			}
		}
	}
	return tied
}

type packer struct {
	*Optimizer
	*viewer
	roots constantRoots
	done  map[*graph.Value]*graph.Value
}

const (
	// deepestExpansion is more ops than any way to dequantise takes.
	deepestExpansion = 8
	// mostRepeated is how many bytes a weight may take that is a smaller constant, repeated.
	mostRepeated = 16 << 20
)

func (p *packer) weight(v *graph.Value, depth int) *graph.Value {
	if p.done[v] == nil {
		p.done[v] = p.pack(v, depth)
	}
	return p.done[v]
}

func (p *packer) pack(v *graph.Value, depth int) *graph.Value {
	if shape, static := v.Static(); !static || v.Def == nil || depth > deepestExpansion {
		return v
	} else if depth > 0 && p.repeatsRows(v) {
		return p.Op(v.Def.Op, p.weight(v.Def.In[0], depth))
	} else if p.isStrided(v) {
		// The scales of an expansion stay repeated, and a long thin weight is not worth its padding.
		columns := shape[len(shape)-1]
		if depth > 0 && v.Layout.Packing == graph.Broadcasted {
			return v
		} else if p.machine().Routines {
			return p.byColumns(v)
		} else if 2*columns < kernel.Panel && isLarge(v) {
			return v
		}
		source, l := p.layout(v, weights.Panels, kernel.Panel)
		panels := p.Weights.PackLater(source, l, value.Value{Elem: v.Elem, Shape: l.PackedShape()}, l.FillPanels)
		return p.Op(graph.Unpack{Columns: columns}, p.Const(panels))
	}
	// An expansion's views move down to its constants.
	var views []graph.Op
	expansion := v
	for graph.Is[graph.Transpose](expansion) || graph.Is[graph.Reshape](expansion) {
		views, expansion = append(views, expansion.Def.Op), expansion.Def.In[0]
	}
	if !graph.Is[graph.Pointwise](expansion) || !p.expandsConstants(expansion, depth) {
		return v
	}
	in := slices.Clone(expansion.Def.In)
	for i := range in {
		for _, op := range slices.Backward(views) {
			in[i] = p.apply(op, in[i])
		}
		in[i] = p.weight(in[i], depth+1)
	}
	return p.Op(expansion.Def.Op, in...)
}

func (p *packer) expandsConstants(v *graph.Value, depth int) bool {
	for graph.Is[graph.View](v) {
		v = v.Def.In[0]
	}
	return graph.Is[graph.Pointwise](v) && depth <= deepestExpansion && !slices.ContainsFunc(v.Def.In, func(operand *graph.Value) bool {
		return p.roots.of(operand) == nil && !p.expandsConstants(operand, depth+1)
	})
}

// repeatsRows reports whether v is a view that repeats the rows of a constant matrix, as blocks do
// their scales, or bytes the fields within them.
func (p *packer) repeatsRows(v *graph.Value) bool {
	if !graph.Is[graph.View](v) || v.Layout.Packing != graph.Broadcasted || p.roots.of(v) == nil || !isLarge(p.roots.of(v)) {
		return false
	}
	x := v.Def.In[0]
	return x.Rank() > 0 && x.Shape[x.Rank()-1] == v.Shape[v.Rank()-1]
}

// isStrided reports whether v is a constant's elements at fixed strides, and not too many to copy.
func (p *packer) isStrided(v *graph.Value) bool {
	root := p.roots.of(v)
	if root == nil || (v.Len() == dim.Expr{}) || v.Bytes().Estimate() > max(root.Bytes().Estimate(), mostRepeated) {
		return false
	}
	for ; v != root; v = v.Def.In[0] {
		strided, ok := p.place(v)
		if !ok || len(v.Def.Constraints) > 0 || slices.ContainsFunc(append([]dim.Expr{strided.Offset}, strided.Strides...), func(e dim.Expr) bool { return e.Terms() != nil }) {
			return false
		}
	}
	return true
}

// byColumns returns the view v of a constant with the terms of each column side by side. That is how dot
// products and a GPU's threads and tensor cores read weights, and how cuDNN takes filters.
func (p *packer) byColumns(v *graph.Value) *graph.Value {
	last := v.Rank() - 1
	perm := append([]int{last}, graph.Axes(last)...)
	columns := p.transpose(v, perm)
	if strided, _ := p.place(columns); strided.IsDense(columns.Type) {
		return v
	}
	return p.transpose(p.plain(columns), graph.Inverse(perm))
}

// plain returns v as a row-major constant, if it is a view of one.
func (p *packer) plain(v *graph.Value) *graph.Value {
	shape, static := v.Static()
	if !static || !p.isStrided(v) {
		return v
	}
	return p.Const(&value.Value{Elem: v.Elem, Shape: shape, Data: p.panels(v, shape[len(shape)-1]).Data})
}

// panels returns the view v of a constant as [panels, axes..., width].
func (p *packer) panels(v *graph.Value, width int) *value.Value {
	source, l := p.layout(v, weights.Panels, width)
	return p.Weights.Pack(source, l, value.Value{Elem: v.Elem, Shape: l.PackedShape()}, l.FillPanels)
}

// layout returns the constant that v is a strided view of, and a layout of that view.
func (p *packer) layout(v *graph.Value, form string, width int) (*value.Value, weights.Layout) {
	strided, _ := p.place(v)
	return p.roots.of(v).Def.Op.(graph.Const).Value, weights.LayoutOf(form, width, v.Type, strided)
}
