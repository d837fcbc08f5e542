package graph

// A defined op says what it means in plainer primitives.
type defined interface {
	define(b *Builder, in []*Value) *Value
}

// Define returns a graph of plainer primitives that means what n does, if n is a quicker form of one.
func Define(n *Node) (*Graph, bool) {
	b, op := Builder{Origins: n.Origins}, n.Op
	switch quick := op.(type) {
	case defined:
		in := make([]*Value, len(n.In))
		for i, v := range n.In {
			in[i] = b.Input(v.Type)
		}
		return b.Finish(quick.define(&b, in)), true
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
	w := QuadsOf(n.Op).unpack(&b, words)
	return b.Finish(b.Op(op, b.Cast(x, w.Elem), w)), true
}
