package numbered

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/runner"
)

// step numbers one step, and says which of its results must then have their shapes checked.
func (b *Block) step(source plan.Step) (_ runner.Step, unchecked []shaped) {
	label := source.Source().Label()
	subgraph := func(block *plan.Block) *runner.Block {
		return b.plan.block(block, b, func(i int) string { return fmt.Sprintf("input %d of its subgraph", i) })
	}
	switch s := source.(type) {
	case *plan.Launch:
		return b.launch(s), nil
	case *plan.Fill:
		return &runner.Fill{To: id(s.To), Values: b.slots(s.Values...)}, nil
	case *plan.Bind:
		return &runner.Bind{From: id(s.Values.Buffer), Symbols: each(s.Symbols, b.declare)}, nil
	case *plan.Transfer:
		if s.To == plan.Host {
			return &runner.Download{Buffer: id(s.Buffer)}, nil
		}
		return &runner.Upload{Buffer: id(s.Buffer)}, nil
	case *plan.Call:
		call := &runner.Call{Function: len(b.plan.Calls), Custom: b.plan.isCustom(s)}
		call.Exchange, unchecked = b.exchange(label, s.Exchange)
		b.plan.Calls = append(b.plan.Calls, s)
		return call, unchecked
	case *plan.If:
		branch := &runner.If{Then: subgraph(s.Then), Else: subgraph(s.Else)}
		branch.Exchange, unchecked = b.exchange(label, s.Exchange)
		return branch, unchecked
	case *plan.Loop:
		loop := &runner.Loop{Body: subgraph(s.Body), Carried: s.Carried, Stacks: each(s.Results[s.Carried:], b.emptyStack)}
		loop.Exchange, unchecked = b.exchange(label, s.Exchange)
		return loop, unchecked
	}
	panic(fmt.Sprintf("numbered: the step %T is not known", source))
}

func (b *Block) launch(l *plan.Launch) *runner.Launch {
	reads := len(l.Buffers) - l.Writes
	s := &runner.Launch{
		Label: l.Node.Label(), Kernel: l.Kernel, Reads: each(l.Buffers[:reads], id), Writes: each(l.Buffers[reads:], id),
		Params: b.slots(l.Params...), Tasks: b.slot(l.Tasks), Work: b.slot(l.Work), Scratch: b.slot(l.Scratch),
		Sites: each(l.Sites, func(s plan.Site) runner.Site { return runner.Site{Label: s.Label, Extent: b.slot(s.Extent)} }),
		Variants: each(l.Variants, func(v plan.Variant) runner.Variant {
			return runner.Variant{Name: v.Name, When: b.slot(v.When), Launches: each(v.Launches, b.launch)}
		}),
	}
	s.At, b.out.Params, b.plan.Steps[s] = b.out.Params, b.out.Params+len(s.Params), l
	return s
}

func (b *Block) exchange(label string, from plan.Exchange) (e runner.Exchange, unchecked []shaped) {
	e = runner.Exchange{Number: b.out.Exchanges, Label: label, Args: b.operands(from.Args)}
	e.Results, unchecked = b.incoming(from.Results, func(i int) string { return fmt.Sprintf("%s: result %d", label, i) })
	b.out.Exchanges++
	return e, unchecked
}

// emptyStack is the shape of a loop's stack if the body never runs: 0 where only the body could tell.
func (b *Block) emptyStack(stack *plan.Buffer) []dim.Slot {
	shape := slices.Clone(stack.Type.Shape)
	for axis, d := range shape {
		if axis == 0 || slices.ContainsFunc(d.Symbols(), func(s dim.Expr) bool { return !b.knows(s) }) {
			shape[axis] = dim.Expr{}
		}
	}
	return b.slots(shape...)
}
