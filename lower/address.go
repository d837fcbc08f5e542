package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// locate returns the address of an element, if v is an input or a view of one.
func (e *evaluator) locate(v *graph.Value, index []dim.Expr) (kernel.Address, bool) {
	if !isStored(v) {
		return kernel.Address{}, false
	}
	for ; v.Def != nil; v = v.Def.In[0] {
		index = e.source(v.Def, index)
	}
	buffer := slices.Index(e.body.Inputs, v)
	return kernel.Address{Buffer: buffer, Offset: e.strided[buffer].At(index)}, true
}

func isStored(v *graph.Value) bool {
	for graph.Is[graph.View](v) || graph.Is[graph.Unpack](v) {
		v = v.Def.In[0]
	}
	return v.Def == nil
}

// stored is locate for an operand that has to lie in memory.
func (e *evaluator) stored(v *graph.Value, index []dim.Expr) kernel.Address {
	address, ok := e.locate(v, index)
	if !ok {
		graph.Failf("a kernel cannot pad or index what it computes itself")
	}
	return address
}

// source returns the index in the operand of a view, or of an Unpack, of the element at index.
func (e *evaluator) source(n *graph.Node, index []dim.Expr) []dim.Expr {
	switch op := n.Op.(type) {
	case graph.Unpack:
		last := len(index) - 1
		for _, lane := range index[last].Symbols() {
			if panel, ok := index[last].Sub(lane).DivExactly(dim.Const(kernel.Panel)); ok && e.lanes[lane] {
				return append([]dim.Expr{panel}, graph.With(index, last, lane)...)
			}
		}
		return op.Locate(index)
	case graph.Reshape:
		return op.ExactSource(n.In[0].Type, index)
	}
	return n.Op.(graph.View).Source(n.In[0].Type, index)
}

// unpad returns the index in an operand of the given shape of an element of its padded form, and
// the guards under which there is one.
func unpad(shape, index, before, after []dim.Expr) (source []dim.Expr, guards []kernel.Guard) {
	for axis, i := range index {
		source = append(source, i.Sub(before[axis]))
		if !before[axis].AtMost(dim.Expr{}) || !after[axis].AtMost(dim.Expr{}) {
			guards = append(guards, kernel.Guard{Index: source[axis], Extent: shape[axis]})
		}
	}
	return source, guards
}

// lookups returns the index in data that a gather or scatter uses for its element at index.
func (e *evaluator) lookups(n *graph.Node, from []int, data *graph.Value, indices []*graph.Value, index []dim.Expr) (source []dim.Expr, lookups []kernel.Lookup) {
	for axis, followed := range from {
		if followed != graph.Indexed {
			source = append(source, index[followed])
			continue
		}
		lookups = append(lookups, e.lookup(n, e.at(indices[len(lookups)], index), data.Shape[axis]))
		source = append(source, lookups[len(lookups)-1].Var)
	}
	return source, lookups
}

func (e *evaluator) lookup(n *graph.Node, from kernel.Reg, extent dim.Expr) kernel.Lookup {
	e.sites = append(e.sites, site{slices.Index(e.body.Nodes, n), extent})
	return kernel.Lookup{Var: e.variable(e.top, "j"), From: from, Extent: e.local(extent), Site: len(e.sites)}
}
