package lower

import (
	"fmt"
	"runtime/debug"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/ir/spread"
	"github.com/smelt/smelt/internal/support/fault"
)

// A job is the scheduling of one body on given strides. Where values lie does not depend on any
// schedule, so a block places them all first, and its jobs then run on all threads.
type job struct {
	how     scheduler
	body    *graph.Graph
	strided []graph.Strided
	node    *graph.Node // the first that asked for it, or nil

	all     []variant
	written []*schedule
}

// order has the next settle give the variants of body to complete.
func (b *block) order(how scheduler, body *graph.Graph, strided []graph.Strided, complete func([]variant)) {
	key := how.name + identity(body, strided)
	j := b.jobs[key]
	if j == nil {
		j = &job{how: how, body: body, strided: strided, node: b.node}
		b.jobs[key], b.open = j, append(b.open, j)
	}
	b.waiting = append(b.waiting, func() { complete(j.all) })
}

// settle runs the open jobs. It numbers their kernels and completes their launches in the order
// of asking, so the program is the same for any number of threads.
func (p *program) settle() {
	if err := spread.Each(len(p.open), func(i int) error {
		j := p.open[i]
		err := j.run(p.machine)
		if err != nil && j.node != nil && !p.machine.Routines { // a GPU's job runs within its node, which names itself
			return fmt.Errorf("%s: %w", j.node.Label(), err)
		}
		return err
	}); err != nil {
		panic(graph.Failure{Err: err})
	}
	for _, j := range p.open {
		for _, s := range j.written {
			if _, seen := p.kernels[s.text]; !seen {
				p.kernels[s.text], p.Kernels = len(p.Kernels), append(p.Kernels, s.code)
			}
			s.kernel = p.kernels[s.text]
		}
	}
	for _, complete := range p.waiting {
		complete()
	}
	p.open, p.waiting = nil, nil
}

func (j *job) run(m plan.Machine) (err error) {
	defer fault.Contain(&err, debug.SetPanicOnFault(true))
	defer graph.Catch(&err)
	j.all = j.variants(m, nil)
	return nil
}
