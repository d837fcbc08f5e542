package graph

import "github.com/smelt/smelt/internal/support/dtype"

// Define returns a graph of plainer primitives that means what n does, if n is a quicker form of one.
func Define(n *Node) (*Graph, bool) {
	var b Builder
	op := n.Op
	switch quick := op.(type) {
	case Winograd:
		return b.Finish(quick.define(&b, b.Input(n.In[0].Type), b.Input(n.In[1].Type))), true
	case MatMul:
		op = MatMul{}
	case Conv:
		quick.Quads = ""
		op = quick
	}
	if QuadsOf(n.Op) == "" {
		return nil, false
	}
	x, words := b.Input(n.In[0].Type), b.Input(n.In[1].Type)
	return b.Finish(b.Op(op, b.Cast(x, dtype.Int32), unquad(&b, words))), true
}
