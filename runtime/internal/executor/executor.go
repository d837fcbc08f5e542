// Package executor runs a plan.
//
// A Program is the plan with its dims turned into straight-line code, and is shared. An Executor
// belongs to one goroutine, and holds what changes: the values of the dims, and memory. It binds
// them again only when a symbol's value changes, and once warm it allocates nothing.
package executor

import (
	"context"
	"errors"
	"slices"

	"github.com/smelt/smelt/codegen"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/device"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/support/pool"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/lower"
)

// Program is a graph, ready to run.
type Program struct {
	settings *settings.Settings
	main     *block
	module   *codegen.Module // on the CPU, or else
	device   device.Program
	stays    []bool // for each output, whether it stays on the device
}

// Load lowers g, and generates its code.
func Load(g *graph.Graph, s *settings.Settings, caches ...plan.Cache) (_ *Program, err error) {
	defer graph.Catch(&err)
	lowered, err := lower.Lower(g, s.Machine(), caches...)
	if err != nil {
		return nil, err
	}
	p := &Program{settings: s}
	p.main = p.compile(lowered.Main, nil)
	if s.Target == settings.CUDA {
		return p, p.loadRemote(lowered)
	}
	target, err := codegen.Resolve(s.Target)
	if err != nil {
		return nil, err
	}
	if p.module, err = codegen.Prepare(target, lowered.Kernels); err != nil {
		return nil, err
	}
	if err := p.module.Generate(lowered.GeneralKernels()...); err != nil {
		return nil, errors.Join(err, p.module.Close())
	}
	return p, nil
}

// Close frees p's code. None of its executors may run then or later.
func (p *Program) Close() error {
	if p.device != nil {
		return p.device.Close()
	}
	return p.module.Close()
}

// Executor runs one program.
type Executor struct {
	*Program
	launcher launcher
	remote   *remote // nil on the CPU
	frame    *frame
	ctx      context.Context
	held     int64 // bytes, in arenas and scratch memory
	taken    int64 // bytes, in the values that this run has made
	runs     int64
}

// NewExecutor returns an executor that shares the threads of a pool.
func (p *Program) NewExecutor(threads *pool.Pool) *Executor {
	x := &Executor{Program: p, launcher: launcher{client: threads.NewClient(), workers: make([]worker, threads.Threads())}}
	if p.device != nil {
		x.remote = &remote{stays: slices.Clone(p.stays)}
	}
	x.frame = x.newFrame(p.main)
	return x
}

// Run computes out from in. It uses the memory of each output again if there is enough, so they
// must not overlap each other or the inputs.
func (x *Executor) Run(ctx context.Context, in, out []*value.Value) error {
	x.ctx, x.taken, x.runs = ctx, 0, x.runs+1
	if x.remote != nil {
		return x.runRemote(in, out)
	}
	return x.frame.run(in, out)
}
