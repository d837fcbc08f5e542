package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
)

// giveConstants moves the constants that an If or a Loop captures into its subgraphs.
func giveConstants(op graph.Op, in []*graph.Value, roots constantRoots) (graph.Op, []*graph.Value) {
	first := 1
	if loop, ok := op.(graph.Loop); ok {
		first = 2 + loop.Carried
	}
	isConstant := func(v *graph.Value) bool { return roots.of(v) != nil }
	op = graph.MapSubgraphs(op, func(sub *graph.Graph) *graph.Graph {
		var b graph.Builder
		var rebuild func(v *graph.Value) *graph.Value
		rebuild = func(v *graph.Value) *graph.Value {
			var operands []*graph.Value
			for _, operand := range v.Def.In {
				operands = append(operands, rebuild(operand))
			}
			return b.Copy(v.Def, operands)[0]
		}
		// A subgraph takes all the operands but the first.
		args := make([]*graph.Value, len(sub.Inputs))
		for i, param := range sub.Inputs {
			if 1+i >= first && isConstant(in[1+i]) && in[1+i].Dense().Equal(param.Type) {
				args[i] = rebuild(in[1+i])
			}
			if input := b.Input(param.Type); args[i] == nil {
				args[i] = input
			}
		}
		return b.Finish(b.Inline(sub, args)...)
	})
	return dropUnusedCaptures(op, in, first)
}

func dropUnusedCaptures(op graph.Op, in []*graph.Value, first int) (graph.Op, []*graph.Value) {
	used := make([]bool, len(in))
	for _, sub := range graph.Subgraphs(op) {
		uses := sub.Uses()
		for i, param := range sub.Inputs {
			used[1+i] = used[1+i] || uses[param] > 0 || !slices.Equal(param.Shape, in[1+i].Shape)
		}
	}
	keep := func(values []*graph.Value, skipped int) (kept []*graph.Value) {
		for i, v := range values {
			if skipped+i < first || used[skipped+i] {
				kept = append(kept, v)
			}
		}
		return kept
	}
	return graph.MapSubgraphs(op, func(sub *graph.Graph) *graph.Graph {
		return &graph.Graph{Inputs: keep(sub.Inputs, 1), Nodes: sub.Nodes, Outputs: sub.Outputs}
	}), keep(in, 0)
}

// captureInvariants turns each value that a loop only carries, and never changes, into a capture,
// which is not copied from one iteration to the next. unchanged has them at the places of their results.
func captureInvariants(op graph.Op, in []*graph.Value) (_ graph.Op, _, unchanged []*graph.Value) {
	loop, ok := op.(graph.Loop)
	if !ok {
		return op, in, nil
	}
	body := &graph.Graph{Inputs: slices.Clone(loop.Body.Inputs), Nodes: loop.Body.Nodes, Outputs: slices.Clone(loop.Body.Outputs)}
	in, loop.Results, unchanged = slices.Clone(in), slices.Clone(loop.Results), make([]*graph.Value, loop.Carried)
	for i := loop.Carried - 1; i >= 0; i-- {
		param, first := body.Inputs[1+i], in[2+i]
		if body.Outputs[1+i] == param && first.IsPlain() && first.Dense().Equal(param.Type) && param.Type.Equal(loop.Results[i]) {
			unchanged[i], loop.Carried = first, loop.Carried-1
			in, body.Inputs = append(slices.Delete(in, 2+i, 3+i), first), append(slices.Delete(body.Inputs, 1+i, 2+i), param)
			body.Outputs, loop.Results = slices.Delete(body.Outputs, 1+i, 2+i), slices.Delete(loop.Results, i, i+1)
		}
	}
	loop.Body = body
	return loop, in, unchanged
}
