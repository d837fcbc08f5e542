package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
)

// For some sizes a GPU is better off with several launches for one kernel: a library's product and then
// the epilogue, or a long reduction and then what needs its result. They are a variant of the launch.

// stages computes a body's values a few at a time, each from those that are in memory so far.
type stages struct {
	*block
	body     *graph.Graph
	stored   map[*graph.Value]place
	out      []place
	launches []*plan.Launch
}

// withStages gives a launch on a GPU its variant of several stages, if it has one. That comes first.
func (b *block) withStages(l *plan.Launch, body *graph.Graph, in, out []place) *plan.Launch {
	if !b.machine.Routines {
		return l
	}
	s := &stages{block: b, body: body, stored: map[*graph.Value]place{}, out: out}
	for i, v := range body.Inputs {
		s.stored[v] = in[i]
	}
	var v plan.Variant
	if nodes := structured(body); len(nodes) == 0 {
		v = s.longReductions()
	} else if len(nodes) == 1 && graph.IsContraction(nodes[0].Op) {
		v = s.byLibrary(nodes[0])
	}
	if s.launches != nil {
		s.finish()
		v.Launches = s.launches
		l.Variants = slices.Insert(l.Variants, 0, v)
	}
	return l
}

// placeFor returns that of an output, or else of a new temporary, which is row-major.
func (s *stages) placeFor(v *graph.Value) place {
	if i := slices.Index(s.body.Outputs, v); i >= 0 {
		return s.out[i]
	}
	return s.temporary(v)
}

func (s *stages) temporary(v *graph.Value) place { return whole(s.buffer(plan.Temporary, v.Dense())) }

// add launches the part of the body that computes values. It has no variants of its own.
func (s *stages) add(name string, write func(*evaluator) (tasks, work dim.Expr), values []*graph.Value, to []place) {
	var part graph.Builder
	var in []place
	copies := map[*graph.Value]*graph.Value{}
	var copyOf func(v *graph.Value) *graph.Value
	copyOf = func(v *graph.Value) *graph.Value {
		if at, stored := s.stored[v]; copies[v] == nil && stored {
			copies[v], in = part.Input(v.Type), append(in, at)
		} else if copies[v] == nil {
			operands := make([]*graph.Value, len(v.Def.In))
			for i, operand := range v.Def.In {
				operands[i] = copyOf(operand)
			}
			part.Origins = v.Def.Origins
			copies[v] = part.Copy(v.Def, operands)[0]
		}
		return copies[v]
	}
	outputs := make([]*graph.Value, len(values))
	for i, v := range values {
		outputs[i] = copyOf(v)
	}
	s.launches = append(s.launches, s.scheduledBy(scheduler{name: name, write: write}, part.Finish(outputs...), in, to))
	for i, v := range values {
		s.stored[v] = to[i]
	}
}

// finish adds the launch for the outputs that are not in their places yet.
func (s *stages) finish() {
	var values []*graph.Value
	var to []place
	for i, v := range s.body.Outputs {
		if s.stored[v].buffer != s.out[i].buffer {
			values, to = append(values, v), append(to, s.out[i])
		}
	}
	if values != nil {
		s.add("general", usual.write, values, to)
	}
}
