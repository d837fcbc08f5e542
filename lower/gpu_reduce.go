package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/plan"
)

const (
	// A reduction is long if one block would take longer over it than a few launches do.
	shortestLong = 1 << 14
	// With more results than this, a block for each keeps a good part of the GPU busy.
	mostLongResults = 32
	// leastTermsEach is eight for each thread of a part.
	leastTermsEach = 8 * blockThreads
)

// longReductions gives each reduction of the body a launch of its own, in which many blocks share a result.
// All reductions of one body run along the same rows.
func (s *stages) longReductions() plan.Variant {
	variant := plan.Variant{Name: "long reductions"}
	for _, n := range s.body.Nodes {
		v := n.Out[0]
		if !graph.Is[graph.Reduce](v) {
			continue
		}
		if variant.When = atLeast(reducedLength(n), shortestLong).Mul(atMost(v.Len(), mostLongResults)); (variant.When == dim.Expr{}) {
			break
		}
		s.add(variant.Name, (*evaluator).longReduction, []*graph.Value{v}, []place{s.placeFor(v)})
	}
	return variant
}

func reducedLength(n *graph.Node) dim.Expr {
	return dim.Product(graph.Permute(n.In[0].Shape, n.Op.(graph.Reduce).Axes)...)
}

// longReduction schedules a body whose output is its only reduction.
func (e *evaluator) longReduction() (tasks, work dim.Expr) {
	result := e.body.Outputs[0]
	op, x, length := result.Def.Op.(graph.Reduce), result.Def.In[0], reducedLength(result.Def)
	count := parts(result.Len(), 4*enoughBlocks, length.Div(dim.Const(leastTermsEach)))
	index := digits(kernel.Task, append(slices.Clone(result.Shape), count), e.let)[:result.Rank()]

	counters, touched := graph.Counters(x.Rank()), e.newTrace()
	touched.follow(x, counters)
	axes := slices.DeleteFunc(longAxes(x), func(axis int) bool { return !slices.Contains(op.Axes, axis) })
	loops := collapse(axes, x.Shape, counters, touched.exprs)
	gives := func(r kernel.Reg) []kernel.Reg { return []kernel.Reg{r} }
	e.routine(kernel.Routine{
		Name: "long_reduction", Args: []dim.Expr{length}, Threads: dim.Const(blockThreads), Parts: count,
		Callbacks: []*kernel.Callback{
			e.callback("identity", nil, 0, 0, func(*scope, []dim.Expr, []kernel.Reg) []kernel.Reg {
				return gives(e.constant(x.Elem, op.By.Identity(x.Elem)))
			}),
			e.callback("term", []dim.Expr{length}, 0, 0, func(_ *scope, at []dim.Expr, _ []kernel.Reg) []kernel.Reg {
				return gives(e.at(x, e.spread(index, loops, at[0])))
			}),
			e.callback("combine", nil, 2, x.Elem, func(_ *scope, _ []dim.Expr, given []kernel.Reg) []kernel.Reg {
				return gives(e.apply(op.By.Leaf(), x.Elem, given...))
			}),
			e.callback("finish", nil, 1, x.Elem, func(s *scope, _ []dim.Expr, given []kernel.Reg) []kernel.Reg {
				e.store(s, e.output(0, index), given[0])
				return nil
			}),
		},
	}, x.Elem.Size())
	return result.Len().Mul(count), length.Div(count)
}
