package runtime

import (
	"context"
	"errors"
	"sync"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/clock"
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/pool"
	"github.com/smelt/smelt/internal/support/runner"
	"github.com/smelt/smelt/internal/support/value"
)

// mostDeferred bounds the code that is kept for one deferred node.
const mostDeferred = 64

// A deferredCall compiles and runs a node whose structure only a run can tell. To the program around
// it, it is a library function.
type deferredCall struct {
	programs *programs
	source   graph.Deferred

	sync.Mutex
	loaded map[*graph.Graph]*deferredProgram
}

type deferredProgram struct {
	*program
	idle sync.Pool // of runners
}

// linkDeferred gives p a function for each deferred call in its graph.
func (c *programs) linkDeferred(p *program) {
	nodes := p.graph.Deferred()
	if nodes == nil {
		return
	}
	p.settings = new(*c.settings)
	p.settings.Deferred = map[string]library.Func{}
	for _, n := range nodes {
		op := n.Op.(graph.Call)
		call := &deferredCall{programs: c, source: op.Deferred, loaded: map[*graph.Graph]*deferredProgram{}}
		p.settings.Deferred[op.Name], p.frees = call.run, append(p.frees, call.close)
	}
}

func (d *deferredCall) run(env *library.Env, args []*value.Value) ([]*value.Value, error) {
	ctx := &untilClosed{untilStopped{context.Background(), env}, d.programs.closed}
	g, err := d.source.Graph(ctx, args)
	if err != nil {
		return nil, err
	}
	p, err := d.program(g)
	if err != nil {
		return nil, err
	}
	x, ok := p.idle.Get().(*runner.Runner)
	if !ok {
		if x, err = p.code.NewRunner(d.programs.engine); err != nil {
			return nil, err
		}
		clear(x.Keep)
	}
	defer p.idle.Put(x)
	results := value.Blanks(len(g.Outputs))
	x.Within = env
	defer func() { x.Within = nil }()
	return results, x.Run(ctx, args, results)
}

func (d *deferredCall) program(g *graph.Graph) (*deferredProgram, error) {
	d.Lock()
	p := d.loaded[g]
	d.Unlock()
	if p != nil {
		return p, nil
	}
	start := clock.Now()
	loaded, err := d.programs.load(g)
	if err != nil {
		return nil, err
	}
	d.programs.compiled(clock.Now()-start, specialise.Spec{})
	d.Lock()
	defer d.Unlock()
	if len(d.loaded) >= mostDeferred {
		clear(d.loaded)
	}
	d.loaded[g] = &deferredProgram{program: loaded}
	return d.loaded[g], nil
}

func (d *deferredCall) close() error {
	var errs []error
	for _, p := range d.loaded {
		errs = append(errs, p.close())
	}
	return errors.Join(errs...)
}

// untilStopped is the context of the run that lends env.
type untilStopped struct {
	context.Context
	env *library.Env
}

func (c untilStopped) Done() <-chan struct{} { return c.env.Stop }

func (c untilStopped) Err() error {
	if errors.Is(c.env.Stopped(), pool.ErrStopped) {
		return context.Canceled
	}
	return nil
}
