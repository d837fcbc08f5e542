package lower

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// On a GPU, products and attention are routines: see kernel.Routine. A schedule here chooses the
// routine, finds the place of a task, and has the evaluator write the callbacks.

const (
	warpThreads, blockThreads = 32, 256
	// enoughBlocks is two for each multiprocessor of the largest GPUs, roughly.
	enoughBlocks = 256
	// chunkBytes is the most that a thread loads in one instruction.
	chunkBytes = 16
)

// A write gives the body of a callback, from the indices and the elements that it is given.
type write func(s *scope, at []dim.Expr, given []kernel.Reg) []kernel.Reg

// callback returns one that is given an index below each of limits, and so many elements of type elem.
func (e *evaluator) callback(name string, limits []dim.Expr, takes int, elem dtype.Type, body write) *kernel.Callback {
	s := &scope{depth: 1, vector: true} // each thread is on its own, as a lane is
	c := &kernel.Callback{Name: name}
	for _, limit := range limits {
		c.Vars, c.Limits = append(c.Vars, e.variable(s, "i")), append(c.Limits, e.local(limit))
	}
	for range takes {
		c.Takes = append(c.Takes, e.register(s, elem))
	}
	e.floor = s
	c.Gives = body(s, c.Vars, c.Takes)
	e.floor, s.closed, c.Body = e.top, true, s.body
	return c
}

// bind says that r holds the element of v at index.
func (e *evaluator) bind(v *graph.Value, index []dim.Expr, r kernel.Reg) {
	key, _ := e.visit(v, index)
	e.known[key] = r
}

// routine ends the kernel with r. Where tasks share results, each has partial bytes for its own.
func (e *evaluator) routine(r kernel.Routine, partial int) {
	if (r.Parts != dim.Expr{}) {
		e.scratch = atLeast(r.Parts, 2).Times(partial)
	}
	for i, arg := range r.Args {
		r.Args[i] = e.local(arg)
	}
	r.Threads, r.Parts = e.local(r.Threads), e.local(r.Parts)
	e.top.add(&r)
}

// parts is how many tasks should share each of some results: enough to make the wanted number of tasks,
// but no more than most.
func parts(results dim.Expr, wanted int, most dim.Expr) dim.Expr {
	return dim.Max(dim.Min(dim.Const(min(wanted, kernel.MostShared)).Div(results), most), dim.One)
}

// runLength is the greatest power of two up to most that is sure to divide extent.
func runLength(extent dim.Expr, most int) int {
	for ; most > 1; most /= 2 {
		if _, divides := extent.DivExactly(dim.Const(most)); divides {
			break
		}
	}
	return most
}
