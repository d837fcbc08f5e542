package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

const (
	// fewestForOwners is how many updates one thread applies in the time of a few launches.
	fewestForOwners = 64
	// mostOwners bounds how often the indices are read.
	mostOwners = 512
)

// gpuScatter is scatter, unless that would leave a few threads with many updates each. Then warps divide
// the targets among them, as scatter.cuh describes.
func (e *evaluator) gpuScatter(n *graph.Node) (tasks, work dim.Expr) {
	updates := n.In[1]
	apart, ordered := updateAxes(n)
	count := dim.Product(extents(ordered)...)
	if !e.when("many updates", atLeast(count, fewestForOwners).Mul(atMost(dim.Product(extents(apart)...), enoughBlocks*blockThreads/2))) {
		return e.scatter(n)
	}

	// Lanes take the innermost axes along which the indices stay the same, and tasks take the others.
	counters, touched := graph.Counters(updates.Rank()), e.newTrace()
	for _, indices := range n.In[2:] {
		touched.follow(indices, counters)
	}
	split := len(apart)
	for split > 0 && !slices.ContainsFunc(touched.exprs, func(offset dim.Expr) bool { return offset.Uses(counters[apart[split-1].axis]) }) {
		split--
	}
	outer, row := apart[:split], apart[split:]
	scatters, width := dim.Product(extents(outer)...), dim.Product(extents(row)...)
	owners := parts(scatters, kernel.MostShared, dim.Min(count.Div(dim.Const(warpThreads)), dim.Const(mostOwners)))
	place := digits(kernel.Task, []dim.Expr{scatters, owners}, e.let)
	start := e.spread(make([]dim.Expr, updates.Rank()), outer, place[0])

	target := e.callback("target", []dim.Expr{count}, 0, 0, func(_ *scope, at []dim.Expr, _ []kernel.Reg) []kernel.Reg {
		return []kernel.Reg{e.targetNumber(n, e.spread(start, ordered, at[0]))}
	})
	apply := e.callback("apply", []dim.Expr{count, width}, 0, 0, func(s *scope, at []dim.Expr, _ []kernel.Reg) []kernel.Reg {
		e.applyUpdate(s, n, e.spread(e.spread(start, ordered, at[0]), row, at[1]))
		return nil
	})
	e.routine(kernel.Routine{
		Name: "scatter", Args: []dim.Expr{place[1], owners, count, width}, Callbacks: []*kernel.Callback{target, apply}, Threads: dim.Const(warpThreads),
	}, 0)
	return scatters.Mul(owners).Mul(dim.Positive(width)), count
}

// targetNumber is the same for all updates whose indices name the same place.
func (e *evaluator) targetNumber(scatter *graph.Node, index []dim.Expr) kernel.Reg {
	zero, indices := e.constant(dtype.Int64, 0), scatter.In[2:]
	number := zero
	for axis, followed := range scatter.Op.(graph.Scatter).From {
		if followed != graph.Indexed {
			continue
		}
		i, extent := e.apply(point.Cast, dtype.Int64, e.at(indices[0], index)), e.number(scatter.In[0].Shape[axis])
		i = e.apply(point.Add, dtype.Int64, i, e.apply(point.Select, dtype.Int64, e.apply(point.Lt, dtype.Bool, i, zero), extent, zero))
		number, indices = e.apply(point.Add, dtype.Int64, e.apply(point.Mul, dtype.Int64, number, extent), i), indices[1:]
	}
	return number
}
