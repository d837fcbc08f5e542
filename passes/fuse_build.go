package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
)

// build returns g with each group as one Fused node.
func (f *fuser) build(g *graph.Graph) *graph.Graph {
	r := graph.NewRewriter(g)
	placed := map[graph.Origin]bool{}
	for n := range f.groups {
		for _, o := range n.Origins {
			placed[o] = true
		}
	}
	// A free node stands outside a kernel only where something asks for it, and only from then on.
	var outside func(v *graph.Value) *graph.Value
	outside = func(v *graph.Value) *graph.Value {
		if r.New(v) == nil {
			for _, operand := range v.Def.In {
				outside(operand)
			}
			r.Keep(v.Def)
		}
		return r.New(v)
	}
	for at, n := range g.Nodes {
		switch group := f.groups[n].final(); {
		case group == nil && !f.isFree(n):
			for _, v := range n.In {
				outside(v)
			}
			r.Keep(n)
		case group != nil && group.at == at:
			k := kernelBuilder{fuser: f, group: group, outside: outside, values: map[copied]*graph.Value{}}
			slices.Reverse(group.outputs)
			var outputs []*graph.Value
			for _, v := range group.outputs {
				outputs = append(outputs, k.value(v, false))
			}
			body := k.Finish(outputs...)
			r.Origins = credits(body, placed)
			r.Replace(group.outputs, r.Node(graph.Fused{Body: body}, k.operands...))
		}
	}
	for _, v := range g.Outputs {
		outside(v)
	}
	return r.Finish(r.All(g.Outputs)...)
}

// credits lists the ONNX nodes that a kernel stands for. Layers share constants and broadcasts, so a
// free node counts only if its ONNX node is not placed in some kernel by what it computes.
func credits(body *graph.Graph, placed map[graph.Origin]bool) []graph.Origin {
	return (&graph.Graph{Nodes: slices.DeleteFunc(slices.Clone(body.Nodes), func(n *graph.Node) bool {
		return !computes(n) && slices.ContainsFunc(n.Origins, func(o graph.Origin) bool { return placed[o] })
	})}).Origins()
}

// A kernelBuilder builds the body of one group.
type kernelBuilder struct {
	graph.Builder
	*fuser
	group    *group
	outside  func(*graph.Value) *graph.Value
	operands []*graph.Value
	values   map[copied]*graph.Value
}

// copied is a value of the old graph, and whether the kernel needs it in memory.
type copied struct {
	*graph.Value
	stored bool
}

func (k *kernelBuilder) value(v *graph.Value, stored bool) *graph.Value {
	n := v.Def
	isView := graph.Is[graph.View](v) || graph.Is[graph.Unpack](v)
	inside := n != nil && (k.groups[n].final() == k.group || k.isFree(n) && (isView || !stored))
	key := copied{v, stored || !inside}
	switch {
	case k.values[key] != nil:
	case inside:
		in := make([]*graph.Value, len(n.In))
		for i, operand := range n.In {
			in[i] = k.value(operand, stored || mustBeStored(n, i))
		}
		k.Origins = n.Origins
		k.values[key] = k.Copy(n, in)[0]
	default:
		k.operands = append(k.operands, k.outside(v))
		k.values[key] = k.Input(k.outside(v).Type)
	}
	return k.values[key]
}
