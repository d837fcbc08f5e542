// Package executor makes a graph runnable in this process.
//
// It lowers the graph, generates code for the CPU or a GPU, and finds the functions that the plan
// calls. Package runner then does the running, as it does for an emitted package.
package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/smelt/smelt/codegen"
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/numbered"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/device"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/support/abi"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/library/catalog"
	"github.com/smelt/smelt/internal/support/runner"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/lower"
)

// Program is a graph, ready to run. It is safe for many goroutines.
type Program struct {
	program  runner.Program
	settings *settings.Settings
	plan     *numbered.Plan
	labels   []context.Context // for a caller that has none of its own
	shifts   bool              // a run may move the rows of a cache in place

	// These depend on the target.
	newDevice func() (runner.Device, error)
	keep      []bool // the outputs that stay on a GPU
	close     func() error
}

// Load lowers g, and generates its code.
func Load(g *graph.Graph, s *settings.Settings, caches ...plan.Cache) (_ *Program, err error) {
	defer graph.Catch(&err)
	lowered, err := lower.Lower(g, s.Machine(), caches...)
	if err != nil {
		return nil, err
	}
	p := &Program{settings: s, plan: numbered.New(lowered, isForeign), labels: newLabels(context.Background(), s.Name, len(lowered.Kernels))}
	p.shifts = slices.ContainsFunc(caches, func(c plan.Cache) bool { return c.Shifts })
	p.program = runner.Program{Main: p.plan.Main, Constants: slices.Clone(p.plan.Constants)}
	for _, call := range p.plan.Calls {
		p.program.Functions = append(p.program.Functions, p.function(call))
	}
	if s.Target == settings.CUDA {
		return p, p.loadOnGPU(lowered)
	}
	return p, p.loadOnCPU(lowered)
}

func isForeign(call *plan.Call) bool {
	_, ours := catalog.Lookup(call.Name)
	return !ours
}

func (p *Program) function(call *plan.Call) library.Func {
	if op, ok := call.Node.Op.(graph.Pointwise); ok {
		return func(env *library.Env, args []*value.Value) ([]*value.Value, error) {
			result, err := env.Result(args[0].Elem, args[0].Shape...)
			if err != nil {
				return nil, err
			}
			arrays := make([][]byte, len(args))
			for i, arg := range args {
				arrays[i] = arg.Data
			}
			return []*value.Value{result}, op.Op.Func()(result.Elem, result.Data, arrays)
		}
	}
	function, ok := p.settings.Calls(call.Name)
	if !ok {
		graph.Failf("%s calls %s, which is not in the library: give it as a custom op", call.Node.Label(), call.Name)
	}
	return function
}

// loadOnCPU leaves the kernels of variants until a run needs them.
func (p *Program) loadOnCPU(lowered *plan.Program) error {
	module, err := codegen.Prepare(codegen.Target(p.settings.Target), lowered.Kernels)
	if err != nil {
		return err
	}
	generate := func(kernels ...int) error {
		kernels = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(kernels))), func(k int) bool { return module.Func(k) != nil })
		err := module.Generate(kernels...)
		for _, k := range kernels {
			if reason := module.Fallback(k); reason != "" {
				p.settings.Log().Info("a kernel runs in plain Go", "kernel", kernelName(k), "reason", reason)
			}
		}
		return fault.Default(fault.ErrInternal, err)
	}
	if err := generate(lowered.GeneralKernels()...); err != nil {
		return errors.Join(err, module.Close())
	}
	p.program.Kernel = func(k int) (_ abi.Func, err error) {
		if module.Func(k) == nil {
			err = generate(k)
		}
		return module.Func(k), err
	}
	p.newDevice, p.close = func() (runner.Device, error) { return nil, nil }, module.Close
	return nil
}

func (p *Program) loadOnGPU(lowered *plan.Program) error {
	names := lowered.Graph.OutputNames
	p.keep = make([]bool, len(lowered.Main.Outputs))
	for _, name := range p.settings.KeepOutputs {
		if i := slices.Index(names, name); i >= 0 {
			p.keep[i] = true
		} else if names != nil { // the graph of a deferred node has none
			return fmt.Errorf("the output %q cannot be kept on the GPU: the model gives %q", name, names)
		}
	}
	loaded, err := device.LoadCUDA(lowered, p.settings)
	if err != nil {
		return err
	}
	for i, v := range p.program.Constants {
		if span, ok := loaded.Constant(v); ok {
			v = new(*v)
			v.Where, v.Device, p.program.Constants[i] = value.OnBoth, span, v
		}
	}
	p.newDevice, p.close = func() (runner.Device, error) { return device.New(loaded) }, loaded.Close
	return nil
}

// Close frees p's code. None of its runners may run then or later.
func (p *Program) Close() error { return p.close() }

// NewRunner returns a runner of p that shares an engine's threads and memory.
func (p *Program) NewRunner(e *runner.Engine) (*runner.Runner, error) {
	d, err := p.newDevice()
	if err != nil {
		return nil, err
	}
	r := e.NewRunner(&p.program, d)
	r.Keep, r.Labels = slices.Clone(p.keep), &labels{model: p.settings.Name, contexts: p.labels}
	if r.Unrepeatable = p.shifts; p.settings.Observe != nil {
		r.Observe = p.observe
	}
	return r, nil
}

func (p *Program) observe(step runner.Step, elapsed time.Duration, f *runner.Frame) {
	source := p.plan.Steps[step]
	if source == nil {
		return
	}
	symbols := map[dim.Expr]int64{}
	for symbol, slot := range p.plan.Blocks[f.Block].Symbols {
		symbols[symbol] = f.Size(slot)
	}
	p.settings.Observe(source, elapsed, symbols)
}
