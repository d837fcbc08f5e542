package runtime

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/reference"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/pool"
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

	sync.Mutex
	recent []*program // the one used last comes first
	needs  specialise.Needs
}

// A program runs the inputs that match its spec.
type program struct {
	spec  specialise.Spec
	takes []int // the port of each of the graph's inputs
	graph *graph.Graph
	code  *executor.Program // nil on the reference target

	cached map[string]*executor.Program // its forms for streams
	frees  []func() error
}

// A runner is what a session runs a program with.
type runner func(ctx context.Context, in, out []*value.Value) error

// start compiles the general program, if there is one, so that its errors come at once.
func (c *programs) start() (err error) {
	defer fault.Contain(&err, debug.SetPanicOnFault(true))
	c.ports, _ = c.source.Ports()
	if _, err := c.compile(specialise.Spec{}); !c.learn(err) {
		return err
	}
	return nil
}

// learn reports whether err names inputs on which programs must be specialised from now on.
func (c *programs) learn(err error) bool {
	needs, ok := errors.AsType[*specialise.Needs](err)
	known := len(c.needs.Values) + len(c.needs.Shapes)
	if ok {
		c.needs.Values, c.needs.Shapes = union(c.needs.Values, needs.Values), union(c.needs.Shapes, needs.Shapes)
	}
	return len(c.needs.Values)+len(c.needs.Shapes) > known
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// find returns a program for inputs, which are by port and nil where they are left out.
func (c *programs) find(inputs []*value.Value, parted bool) (*program, error) {
	c.Lock()
	defer c.Unlock()
	for i, p := range c.recent {
		if p.matches(c.ports, inputs, parted) {
			c.recent = slices.Insert(slices.Delete(c.recent, i, i+1), 0, p)
			return p, nil
		}
	}
	for {
		for i, v := range inputs {
			if name := c.ports[i].Name; v != nil && v.Where == value.OnDevice && slices.Contains(c.needs.Values, name) {
				return nil, fmt.Errorf("input %q is on the GPU, but must be on the host, since it decides the model's structure", name)
			}
		}
		if p, err := c.compile(c.specFor(inputs, parted)); !c.learn(err) {
			return p, err
		}
	}
}

func (c *programs) specFor(inputs []*value.Value, parted bool) specialise.Spec {
	spec := specialise.Spec{Parted: parted, Values: map[string]*value.Value{}, Shapes: map[string][]int{}}
	for i, port := range c.ports {
		if inputs[i] == nil {
			continue
		}
		if port.HasDefault {
			spec.Fed = append(spec.Fed, port.Name)
		}
		if slices.Contains(c.needs.Values, port.Name) {
			spec.Values[port.Name] = inputs[i].Clone()
		}
		if slices.Contains(c.needs.Shapes, port.Name) {
			spec.Shapes[port.Name] = slices.Clone(inputs[i].Shape)
		}
	}
	return spec
}

func (p *program) matches(ports []specialise.Port, inputs []*value.Value, parted bool) bool {
	if parted != p.spec.Parted {
		return false
	}
	for i := range ports {
		name, v := ports[i].Name, inputs[i]
		if ports[i].HasDefault && (v != nil) != slices.Contains(p.spec.Fed, name) {
			return false
		}
		if want, ok := p.spec.Values[name]; ok && !value.Same(v, want) {
			return false
		}
		if want, ok := p.spec.Shapes[name]; ok && !slices.Equal(v.Shape, want) {
			return false
		}
	}
	return true
}

func (c *programs) compile(spec specialise.Spec) (*program, error) {
	g, err := c.source.Graph(spec)
	if err != nil {
		return nil, err
	}
	p := &program{spec: spec, graph: g, cached: map[string]*executor.Program{}}
	numbers := map[string]int{}
	for i, port := range slices.Backward(c.ports) {
		numbers[port.Name] = i
	}
	for _, name := range g.InputNames {
		p.takes = append(p.takes, numbers[name])
	}
	if c.settings.Target != settings.Reference {
		if p.code, err = executor.Load(g, c.settings); err != nil {
			return nil, err
		}
		p.own(p.code)
	}
	c.recent = slices.Insert(c.recent[:min(len(c.recent), mostPrograms-1)], 0, p)
	return p, nil
}

// own has code freed with p. A session may still run a program that the model has dropped, so for
// those it is the collector that does it.
func (p *program) own(code *executor.Program) {
	free := sync.OnceValue(code.Close)
	p.frees = append(p.frees, free)
	runtime.AddCleanup(p, func(free func() error) { _ = free() }, free)
}

func (c *programs) runner(p *program, threads *pool.Pool) runner {
	if p.code != nil {
		return p.code.NewExecutor(threads).Run
	}
	return func(ctx context.Context, in, out []*value.Value) error {
		results, err := reference.Run(ctx, p.graph, in, reference.Options{Calls: c.settings.Calls, MaxBytes: c.settings.MemoryLimit})
		for i, v := range results {
			v.Data, v.Strings = append(out[i].Data[:0], v.Data...), append(out[i].Strings[:0], v.Strings...)
			*out[i] = *v
		}
		return err
	}
}

func (c *programs) close() error {
	errs := []error{c.source.Close()}
	for _, p := range c.recent {
		for _, free := range p.frees {
			errs = append(errs, free())
		}
	}
	c.recent = nil
	return errors.Join(errs...)
}
