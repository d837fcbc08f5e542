package lower

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
)

// hostStep returns the step for a node that Go code runs, or nil if a kernel does.
func (b *block) hostStep(n *graph.Node) plan.Step {
	sub := func(g *graph.Graph) *plan.Block { return b.program.block(g, &dim.Scope{Outer: b.bound}, nil) }
	switch op := n.Op.(type) {
	case graph.Bind:
		return &plan.Bind{From: b.from(), Values: b.operand(n.In[0]), Symbols: op.Symbols}
	case graph.Call:
		return &plan.Call{From: b.from(), Exchange: b.exchange(n), Name: op.Name}
	case graph.Pointwise:
		if op.Op.Func() != nil {
			return &plan.Call{From: b.from(), Exchange: b.exchange(n), Name: op.Op.Name()}
		}
	case graph.If:
		return &plan.If{From: b.from(), Exchange: b.exchange(n), Then: sub(op.Then), Else: sub(op.Else)}
	case graph.Loop:
		return &plan.Loop{From: b.from(), Exchange: b.exchange(n), Carried: op.Carried, Body: sub(op.Body)}
	}
	return nil
}

func (b *block) exchange(n *graph.Node) plan.Exchange {
	args := make([]plan.Operand, len(n.In))
	for i, v := range n.In {
		args[i] = b.operand(v)
	}
	return plan.Exchange{Args: args, Results: b.incoming(n.Out)}
}

func (b *block) operand(v *graph.Value) plan.Operand {
	return plan.Operand{Buffer: b.dense(v).buffer, Type: v.Dense()}
}

func (b *block) incoming(values []*graph.Value) []*plan.Buffer {
	buffers := make([]*plan.Buffer, len(values))
	for i, v := range values {
		buffers[i] = b.buffer(plan.Incoming, v.Dense())
		b.places[v] = whole(buffers[i])
	}
	return buffers
}
