package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// A vendor's library multiplies large matrices faster than a Contract, but fuses nothing. So for
// a machine that has one, a kernel is taken apart again around such products.

const (
	// leastRows is what a product of fewer rows counts as, since it takes as long to read its weights.
	leastRows = 16
	// mostWindowBytes bounds the matrix of a convolution's windows, which a Contract does without.
	mostWindowBytes = 1 << 30
)

// wantsLibrary reports whether body's products are better left to the machine's library.
func (b *block) wantsLibrary(body *graph.Graph) bool {
	large := false
	for _, n := range body.Nodes {
		if b.machine.LibraryWork == 0 || !graph.IsContraction(n.Op) {
			continue
		}
		if graph.Is[graph.Winograd](n.Out[0]) {
			return false
		}
		p := newProduct(n)
		rows, depth := p.extent(p.rows).Estimate(), dim.Product(p.depth...).Estimate()
		if n.Out[0].Elem != dtype.Float32 || p.groups > 1 || expands(n.In[1]) || graph.Is[graph.Conv](n.Out[0]) && 4*rows*depth > mostWindowBytes {
			return false
		}
		large = large || p.extent(p.batch).Estimate()*max(rows, leastRows)*depth*p.columns.Estimate() >= b.machine.LibraryWork
	}
	return large
}

// expands reports whether v is computed from narrow elements, which are not worth writing out wide.
func expands(v *graph.Value) bool {
	for v.Def != nil && len(v.Def.In) > 0 && v.Elem == dtype.Float32 {
		v = v.Def.In[0]
	}
	return v.Elem.Size() < dtype.Float32.Size()
}

// pieces lowers the body of one kernel as several.
type pieces struct {
	*block
	stored map[*graph.Value]place // the values of the body that are in memory so far
}

func (b *block) piecesOf(body *graph.Graph, in []place) pieces {
	p := pieces{b, map[*graph.Value]place{}}
	for i, v := range body.Inputs {
		p.stored[v] = in[i]
	}
	return p
}

// aroundProducts launches each product of body alone, and kernels for what comes before and after.
func (b *block) aroundProducts(body *graph.Graph, in, out []place) {
	p := b.piecesOf(body, in)
	for _, n := range body.Nodes {
		if !graph.IsContraction(n.Op) {
			continue
		}
		result := n.Out[0]
		if len(out) == 1 && out[0].IsDense(result.Type) && body.Outputs[0] == result {
			p.multiply(n, out[0])
			return
		}
		p.stored[result] = whole(b.buffer(plan.Temporary, result.Dense()))
		p.multiply(n, p.stored[result])
	}
	p.write(body.Outputs, out)
}

// write launches a kernel that computes values from what is stored.
func (p pieces) write(values []*graph.Value, to []place) {
	var stores graph.Builder
	outputs := make([]*graph.Value, len(values))
	for i, v := range values {
		outputs[i] = stores.Op(graph.Store{Order: to[i].buffer.Type.Order()}, v)
	}
	body, from := needed(outputs, p.stored)
	p.piece(body, from, to)
}

// needed returns the graph that computes values from what is stored, and where its inputs lie.
func needed(values []*graph.Value, stored map[*graph.Value]place) (*graph.Graph, []place) {
	var body graph.Builder
	var from []place
	copies := map[*graph.Value]*graph.Value{}
	var follow func([]*graph.Value) []*graph.Value
	follow = func(values []*graph.Value) (copied []*graph.Value) {
		for _, v := range values {
			if at, ok := stored[v]; ok && copies[v] == nil {
				copies[v], from = body.Input(v.Type), append(from, at)
			} else if copies[v] == nil {
				in := follow(v.Def.In)
				body.Origins = v.Def.Origins
				for i, result := range body.Copy(v.Def, in) {
					copies[v.Def.Out[i]] = result
				}
			}
			copied = append(copied, copies[v])
		}
		return copied
	}
	outputs := follow(values)
	return body.Finish(outputs...), slices.Clip(from)
}

// piece launches body, as a step that describes itself and not the whole kernel.
func (p pieces) piece(body *graph.Graph, in, out []place) *plan.Launch {
	p.launch(body, in, out)
	step := p.segment().Steps[len(p.segment().Steps)-1].(*plan.Launch)
	step.Node = &graph.Node{Op: graph.Fused{Body: body}, In: body.Inputs, Out: body.Outputs, Origins: body.Origins()}
	return step
}

func (p pieces) multiply(n *graph.Node, to place) {
	product := newProduct(n)
	batch, rows, depth, columns := product.extent(product.batch), product.extent(product.rows), dim.Product(product.depth...), product.columns
	shapes := [][]dim.Expr{{batch, rows, depth}, {batch, depth, columns}, {batch, rows, columns}}
	places := []place{p.matrices(windows(n), shapes[0]), p.matrices(n.In[1], shapes[1]), to}
	places[2].Strided = graph.Stored(graph.Tensor(dtype.Float32, shapes[2]...))

	body := graph.Builder{Origins: n.Origins}
	result := body.Op(graph.MatMul{}, body.Input(graph.Tensor(dtype.Float32, shapes[0]...)), body.Input(graph.Tensor(dtype.Float32, shapes[1]...)))
	step := p.piece(body.Finish(result), places[:2:2], places[2:])
	step.Product = &plan.Product{Batch: batch, Rows: rows, Depth: depth, Columns: columns}
	for i, at := range places {
		step.Product.Matrices[i] = plan.Matrices{Offset: at.Offset, Batch: at.Strides[0], Row: at.Strides[1], Column: at.Strides[2]}
	}
}

// windows returns the left operand of a product with the terms of each sum last: for a
// convolution, [N, positions..., taps..., C].
func windows(n *graph.Node) *graph.Value {
	conv, ok := n.Op.(graph.Conv)
	if !ok {
		return n.In[0]
	}
	b, none, spatial := graph.Builder{Origins: n.Origins}, []dim.Expr{{}}, len(conv.Strides)
	x := b.Pad(n.In[0], b.Scalar(dtype.Float32, 0), slices.Concat(none, conv.Before, none), slices.Concat(none, conv.After, none))
	for i := range spatial {
		x = b.Op(conv.Window(n.In[1].Type, i), x)
	}
	axes := graph.Axes(x.Rank())
	return b.Transpose(x, slices.Concat(axes[:1+spatial], axes[2+spatial:], axes[1+spatial:2+spatial])...)
}

// matrices places v as a batch of matrices whose rows or columns are contiguous.
func (p pieces) matrices(v *graph.Value, shape []dim.Expr) place {
	if at, ok := p.find(v); ok {
		strided, ok := at.Through(graph.Reshape{Shape: shape}, v.Type, len(shape))
		if ok && (strided.Strides[2] == dim.One && shape[2].AtMost(strided.Strides[1]) || strided.Strides[1] == dim.One && shape[1].AtMost(strided.Strides[2])) {
			return place{at.buffer, strided}
		}
		if at.IsDense(v.Type) {
			return place{at.buffer, graph.Stored(graph.Tensor(v.Elem, shape...))}
		}
	}
	to := whole(p.buffer(plan.Temporary, v.Dense()))
	p.write([]*graph.Value{v}, []place{to})
	return place{to.buffer, graph.Stored(graph.Tensor(v.Elem, shape...))}
}

// find returns where v lies, if it is only a view of what is stored.
func (p pieces) find(v *graph.Value) (place, bool) {
	if at, ok := p.stored[v]; ok {
		return at, true
	}
	if view, ok := v.Def.Op.(graph.View); ok {
		at, ok := p.find(v.Def.In[0])
		if ok {
			at.Strided, ok = at.Through(view, v.Def.In[0].Type, v.Rank())
		}
		return at, ok
	}
	packed := p.packed(v)
	if packed == nil {
		return place{}, false
	}
	if shape, _ := v.Static(); p.plain[packed] == nil || !slices.Equal(p.plain[packed].Shape, shape) {
		p.plain[packed] = unpack(packed, v.Type)
	}
	buffer := p.buffer(plan.Constant, v.Dense())
	buffer.Constant = p.plain[packed]
	return whole(buffer), true
}

// packed returns the constant that v is the Unpack of, or nil.
func (p pieces) packed(v *graph.Value) *value.Value {
	if !graph.Is[graph.Unpack](v) {
		return nil
	}
	panels := v.Def.In[0]
	if at, ok := p.find(panels); ok && at.IsDense(panels.Type) && at.buffer.Type.Len() == panels.Len() {
		return at.buffer.Constant
	}
	return nil
}

// unpack returns a packed weight as a row-major tensor of type t.
func unpack(packed *value.Value, t graph.Type) *value.Value {
	shape, _ := t.Static()
	plain := value.New(t.Elem, shape...)
	row, panel, from := shape[len(shape)-1]*t.Elem.Size(), kernel.Panel*t.Elem.Size(), packed.Data
	for left := 0; left < row; left += panel {
		for to := plain.Data; len(to) > 0; to, from = to[row:], from[panel:] {
			copy(to[left:row], from[:panel])
		}
	}
	return plain
}
