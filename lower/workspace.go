package lower

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// A handover is how a schedule of two kernels passes partial results from the first to the second.
type handover struct {
	floats dim.Expr // the size of the workspace, which is the last buffer of both
	second func(e *evaluator, workspace kernel.Address) (tasks, work dim.Expr)
}

// workspace asks for memory that outlasts e's kernel, and for a second kernel that reads it.
func (e *evaluator) workspace(floats dim.Expr, second func(*evaluator, kernel.Address) (tasks, work dim.Expr)) kernel.Address {
	e.handover = &handover{floats, second}
	return kernel.Address{Buffer: len(e.strided)}
}

// second schedules the kernel that e has handed over to.
func (j *job) second(e *evaluator) *schedule {
	next, s := newEvaluator(e.machine, e.body, e.strided), &schedule{}
	next.handover = e.handover
	s.tasks, s.work = e.handover.second(next, kernel.Address{Buffer: len(e.strided)})
	return j.record(next, s)
}
