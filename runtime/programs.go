package runtime

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/reference"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/clock"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/runner"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/runtime/internal/executor"
)

// mostPrograms bounds the memory of a model whose structure keeps changing with its inputs.
const mostPrograms = 16

// programs is a model's cache of programs. Nearly every model has just the general one.
type programs struct {
	source   specialise.Source
	settings *settings.Settings
	ports    []specialise.Port
	engine   *runner.Engine
	closed   *atomic.Bool // the model's

	compiles, compileTime atomic.Int64

	// compiling holds a token while anything compiles. It guards the source and needs.
	compiling chan struct{}
	needs     specialise.Needs

	// The mutex is never held while compiling, so a run that has its program does not wait.
	sync.Mutex
	recent []*program // the one used last comes first
}

// A program runs the inputs that match its spec.
type program struct {
	spec     specialise.Spec
	takes    []int // the port of each of the graph's inputs
	graph    *graph.Graph
	settings *settings.Settings // the model's, with the functions of the graph's deferred calls
	code     *executor.Program  // nil on the reference target

	loading sync.Mutex
	cached  map[string]*executor.Program // its forms for streams
	frees   []func() error
}

// An instance is what one session runs a program with.
type instance interface {
	Run(ctx context.Context, in, out []*value.Value) error
	// Release gives back the memory that it keeps from run to run.
	Release()
}

// start compiles the general program, if there is one, so that its errors come at once.
func (c *programs) start() (err error) {
	defer fault.Contain(&err, debug.SetPanicOnFault(true))
	c.ports, _ = c.source.Ports()
	c.compiling = make(chan struct{}, 1)
	start := clock.Now()
	g, err := c.source.Graph(c.settings.Context(), specialise.Spec{})
	if needs, depends := errors.AsType[*specialise.Needs](err); depends {
		c.needs = *needs
		return nil
	}
	if err == nil {
		_, err = c.add(c.settings.Context(), g, specialise.Spec{}, start)
	}
	return err
}

// find returns a program for inputs, which are by port and nil where they are left out.
func (c *programs) find(ctx context.Context, inputs []*value.Value, parted bool) (*program, error) {
	in := specialise.Inputs{Ports: c.ports, Values: inputs, Parted: parted}
	if p := c.cached(in); p != nil {
		return p, nil
	}
	select {
	case c.compiling <- struct{}{}:
		defer func() { <-c.compiling }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if p := c.cached(in); p != nil { // another run was compiling the same
		return p, nil
	}
	start := clock.Now()
	g, spec, err := c.needs.Pick(ctx, in, c.source.Graph)
	if err != nil {
		return nil, err
	}
	return c.add(ctx, g, spec, start)
}

func (c *programs) cached(in specialise.Inputs) *program {
	c.Lock()
	defer c.Unlock()
	for i, p := range c.recent {
		if p.spec.Serves(in) {
			c.recent = slices.Insert(slices.Delete(c.recent, i, i+1), 0, p)
			return p
		}
	}
	return nil
}

func (p *program) matches(ports []specialise.Port, inputs []*value.Value, parted bool) bool {
	return p.spec.Serves(specialise.Inputs{Ports: ports, Values: inputs, Parted: parted})
}

// add generates the code of g, and keeps it as the program for spec. Its compiling began at start.
func (c *programs) add(ctx context.Context, g *graph.Graph, spec specialise.Spec, start time.Duration) (_ *program, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	p, err := c.load(g)
	if err != nil {
		return nil, err
	}
	numbers := map[string]int{}
	for i, port := range slices.Backward(c.ports) {
		numbers[port.Name] = i
	}
	for _, name := range g.InputNames {
		p.takes = append(p.takes, numbers[name])
	}
	p.spec = spec
	c.compiled(clock.Now()-start, spec)
	c.Lock()
	defer c.Unlock()
	c.recent = slices.Insert(c.recent[:min(len(c.recent), mostPrograms-1)], 0, p)
	return p, nil
}

// compiled counts a program, and logs one that a run has had to wait for.
func (c *programs) compiled(elapsed time.Duration, spec specialise.Spec) {
	c.compileTime.Add(int64(elapsed))
	if count := c.compiles.Add(1); c.engine != nil {
		c.settings.Log().Info("compiled a program for a run's inputs", "time", elapsed, "compiles", count, "dims_apart", spec.Parted, "fed", spec.Fed,
			"values", slices.Sorted(maps.Keys(spec.Values)), "shapes", spec.Shapes)
	}
}

func (c *programs) load(g *graph.Graph) (_ *program, err error) {
	p := &program{graph: g, settings: c.settings, cached: map[string]*executor.Program{}}
	if c.settings.Target == settings.Reference {
		return p, nil
	}
	c.linkDeferred(p)
	if p.code, err = executor.Load(g, p.settings); err != nil {
		return nil, err
	}
	p.own(p.code)
	return p, nil
}

// own has code freed with p. A session may still run a program that the model has dropped, so for
// those it is the collector that does it.
func (p *program) own(code *executor.Program) {
	free := sync.OnceValue(code.Close)
	p.frees = append(p.frees, free)
	runtime.AddCleanup(p, func(free func() error) { _ = free() }, free)
}

func (c *programs) instance(p *program) (instance, error) {
	if p.code == nil {
		return oracle{p.graph, reference.Options{Calls: c.settings.Calls, MaxBytes: c.engine.Limit()}}, nil
	}
	x, err := p.code.NewRunner(c.engine)
	if err != nil {
		return nil, err
	}
	return x, nil
}

// An oracle is the instance of the reference target.
type oracle struct {
	graph   *graph.Graph
	options reference.Options
}

func (oracle) Release() {}

func (o oracle) Run(ctx context.Context, in, out []*value.Value) error {
	results, err := reference.Run(ctx, o.graph, in, o.options)
	for i, v := range results {
		v.Data, v.Strings = append(out[i].Data[:0], v.Data...), append(out[i].Strings[:0], v.Strings...)
		out[i].Become(v)
	}
	return err
}

func (c *programs) close() error {
	errs := []error{c.source.Close()}
	for _, p := range c.recent {
		errs = append(errs, p.close())
	}
	c.source, c.recent = nil, nil // the source has the packed weights
	return errors.Join(errs...)
}

func (p *program) close() error {
	var errs []error
	for _, free := range p.frees {
		errs = append(errs, free())
	}
	return errors.Join(errs...)
}
