package passes

import (
	"slices"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/weights"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// packBlocks gives each product by constant block-quantised weights the form in which a kernel unpacks
// them in registers. Products that share their left operand share the kernel that prepares it, and an
// embedding table that is tied to such weights is read from the packed ones.
func packBlocks(o *Optimizer, g *graph.Graph) *graph.Graph {
	p := blockPacker{packer: packer{Optimizer: o, roots: constantRoots{}}, prepared: map[preparation][]*graph.Value{}, tables: map[table]graph.BlockMatMul{}}
	p.viewer = &viewer{placed: map[*graph.Value]graph.Strided{}}
	packs := map[*graph.Node]bool{}
	for _, n := range g.Nodes {
		if op, ok := n.Op.(graph.BlockMatMul); ok && o.machine().BlockProducts && op.Format().HasKernel() &&
			!slices.ContainsFunc(n.In[1:], func(v *graph.Value) bool { return p.tableOf(v) == table{} }) {
			packs[n], p.tables[p.tableOf(n.In[1])], p.tables[p.tableOf(n.In[2])] = true, op, op
		}
	}
	if len(packs) == 0 {
		return g
	}
	return rewriteViews(g, func(b *viewer, n *graph.Node, in []*graph.Value) []*graph.Value {
		p.viewer = b
		if packs[n] {
			return one(p.product(n.Op.(graph.BlockMatMul), in))
		} else if op, ok := n.Op.(graph.Gather); ok {
			return p.tiedRows(op, in)
		}
		return nil
	}, nil)
}

type blockPacker struct {
	packer
	prepared map[preparation][]*graph.Value
	tables   map[table]graph.BlockMatMul // the codes and scales that are packed
}

// A preparation is a left operand, cut into blocks and perhaps rounded.
type preparation struct {
	left  *graph.Value
	block int
	round bool
}

// A table is all of a constant, seen as a row-major matrix.
type table struct {
	start         *byte
	elem          dtype.Type
	rows, columns int
}

// panelsOf sees through a slice of rows that starts at a panel, wherever a run puts that. It is how a
// mixture of experts picks the weights of one.
func panelsOf(v *graph.Value) (whole *graph.Value, first dim.Expr) {
	if op, ok := graph.DefinedBy[graph.Slice](v); ok && op.Axis == 0 && op.Step == dim.One && op.Size.Terms() == nil {
		if first, aligned := op.Start.DivExactly(dim.Const(kernel.Panel)); aligned {
			return v.Def.In[0], first
		}
	}
	return v, dim.Expr{}
}

// tableOf returns the table of which v is all or some panels, or none.
func (p *blockPacker) tableOf(v *graph.Value) table {
	v, _ = panelsOf(v)
	shape, static := v.Static()
	if !static || len(shape) != 2 || !p.isStrided(v) {
		return table{}
	}
	root := p.roots.of(v)
	if strided, _ := p.place(v); !strided.IsDense(v.Type) || root.Len() != v.Len() {
		return table{}
	}
	return table{unsafe.SliceData(root.Def.Op.(graph.Const).Value.Data), v.Elem, shape[0], shape[1]}
}

func (p *blockPacker) product(op graph.BlockMatMul, in []*graph.Value) *graph.Value {
	key := preparation{in[0], op.Block, op.Round}
	if p.prepared[key] == nil {
		p.prepared[key] = p.prepare(key)
	}
	operands := slices.Insert(slices.Clone(p.prepared[key]), 1, p.words(op.Bits, in[1]), p.columns(in[2]))
	if len(in) > 3 && in[3].Elem == dtype.Uint8 && op.Bits == 4 {
		t := p.tableOf(in[3])
		l := transposed(weights.WideNibbles, 1, t.rows, p.tableOf(in[2]).columns, 2*t.columns)
		operands = append(operands, p.packed(in[3], l, dtype.Uint8, l.FillWideNibbles))
	} else if len(in) > 3 {
		operands = append(operands, p.columns(in[3]))
	}
	return p.Op(graph.PackedMatMul{Bits: op.Bits, Columns: int(in[1].Shape[0].Offset())}, operands...)
}

// prepare adds one kernel that gives a left operand's blocks, their sums and, if they are rounded, their scales.
func (p *blockPacker) prepare(how preparation) []*graph.Value {
	left := how.left
	if _, ok := p.place(left); !ok {
		left = rowMajor(p.viewer, left)
	}
	body := &graph.Builder{Origins: p.Origins}
	x := graph.InBlocks(body, body.Input(left.Type), how.block)
	sum := graph.Reduce{By: graph.Sum, Axes: []int{x.Rank() - 1}}
	outputs := []*graph.Value{x, body.Op(sum, x)}
	if how.round {
		bytes, scales := graph.RoundToBytes(body, x)
		outputs = []*graph.Value{bytes, body.Apply("mul", body.Cast(body.Op(sum, body.Cast(bytes, dtype.Int32)), dtype.Float32), scales), scales}
	}
	for i, v := range outputs {
		outputs[i] = body.Op(graph.Store{Order: graph.Axes(v.Rank())}, v)
	}
	return p.Node(graph.Fused{Body: removeDeadCode(body.Finish(outputs...))}, left)
}

// transposed returns a layout in which the rows of a table, which lie stride apart, are the columns.
func transposed(form string, size, rows, columns, stride int) weights.Layout {
	return weights.Layout{Form: form, Width: kernel.Panel, Size: size, Shape: []int{columns, rows}, Strides: []int{1, stride}}
}

func (p *blockPacker) packed(v *graph.Value, l weights.Layout, elem dtype.Type, fill func(to, from []byte)) *graph.Value {
	all := p.Const(p.Weights.Pack(p.roots.of(v).Def.Op.(graph.Const).Value, l, value.Value{Elem: elem, Shape: l.PackedShape()}, fill))
	_, first := panelsOf(v)
	return p.Slice(all, 0, first, v.Shape[0].CeilDiv(dim.Const(kernel.Panel)))
}

// columns packs a table that has a row for each column of the weights.
func (p *blockPacker) columns(v *graph.Value) *graph.Value {
	t := p.tableOf(v)
	l := transposed(weights.Panels, t.elem.Size(), t.rows, t.columns, t.columns)
	return p.packed(v, l, t.elem, l.FillPanels)
}

// words packs codes.
func (p *blockPacker) words(bits int, codes *graph.Value) *graph.Value {
	t, size := p.tableOf(codes), dtype.Uint32.Size()
	l := transposed(weights.Panels, size, t.rows, t.columns/size, t.columns/size)
	if bits == 8 {
		return p.packed(codes, l, dtype.Uint32, l.FillPanels)
	}
	l.Form = weights.Nibbles
	return p.packed(codes, l, dtype.Uint32, l.FillNibbles)
}

// gathersRows reports whether a gather takes whole rows of a matrix. Its indices are then a broadcast of [..., 1].
func gathersRows(op graph.Gather, in []*graph.Value) bool {
	indices, last := in[1], in[1].Rank()-1
	_, repeated := view[graph.Broadcast](indices)
	return repeated && last >= 0 && slices.Equal(op.From, []int{graph.Indexed, last}) &&
		indices.Def.In[0].Shape[last] == dim.One && indices.Shape[last] == in[0].Shape[1]
}

// tiedRows gathers whole rows of a table from its packed form, if it has one.
func (p *blockPacker) tiedRows(op graph.Gather, in []*graph.Value) []*graph.Value {
	t, indices := p.tableOf(in[0]), in[1]
	product, isPacked := p.tables[t]
	last := indices.Rank() - 1
	if !isPacked || !gathersRows(op, in) {
		return nil
	}
	rowsOf := func(packed *graph.Value) *graph.Value {
		data := p.Transpose(p.Op(graph.Unpack{Columns: int(in[0].Shape[0].Offset())}, packed), 1, 0)
		return p.Op(op, data, p.Broadcast(indices.Def.In[0], graph.With(indices.Shape, last, data.Shape[1])...))
	}
	if t.elem != dtype.Uint8 {
		return one(rowsOf(p.columns(in[0])))
	}
	words, f := rowsOf(p.words(product.Bits, in[0])), product.Format()
	words = p.Reshape(words, append(slices.Clone(words.Shape), dim.One)...)
	number := func(n int) *graph.Value { return p.Scalar(dtype.Uint32, uint64(n)) }
	bytes, perByte := number(0), 8/f.Bits
	for field := range perByte {
		shifts := make([]uint32, dtype.Uint32.Size())
		for i := range shifts {
			shifts[i] = uint32(f.FieldShift(i*perByte + field))
		}
		code := p.Apply("and", p.Apply("shr", words, p.Const(value.Of(shifts, len(shifts)))), number(1<<f.Bits-1))
		bytes = p.Apply("or", bytes, p.Apply("shl", code, number(field*f.Bits)))
	}
	return one(p.Reshape(p.Cast(bytes, dtype.Uint8), indices.Shape...))
}
