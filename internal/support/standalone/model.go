// Package standalone is what an emitted package needs at run time beyond package runner: its
// weights, its typed API, and what its kernels call.
//
// Nothing here is linked into smelt's own runtime. Package gosource copies from its source the
// declarations that a model uses, with the first letter of each exported name in lower case. So it
// imports only the standard library, and packages of ours that do the same.
package standalone

import (
	"context"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"github.com/smelt/smelt/internal/support/abi"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/runner"
	"github.com/smelt/smelt/internal/support/value"
)

// Signature describes the inputs and outputs of a package's program.
type Signature struct {
	Inputs, Outputs []runner.Port
	Fixed           map[int]*value.Value // the inputs that the program takes for constants
}

// Engine is what the sessions of a model share.
type Engine struct {
	signature *Signature
	program   runner.Program
	engine    *runner.Engine
	idle      *runner.Idle[*Executor]
	closed    atomic.Bool
}

// NewEngine starts the threads of a model. They end with Close, or once owner is garbage.
func NewEngine[Owner any](owner *Owner, s *Signature, p runner.Program, kernels []abi.Func, c runner.Config) *Engine {
	p.Kernel = func(number int) (abi.Func, error) { return kernels[number], nil }
	e := &Engine{signature: s, program: p, engine: runner.NewEngine(c)}
	e.idle = runner.NewIdle(e.engine, func(x *Executor) { x.runner.Release() })
	runtime.AddCleanup(owner, (*Engine).Close, e)
	return e
}

// Close ends the threads. Runs in progress finish, and later ones fail.
func (e *Engine) Close() {
	e.closed.Store(true)
	e.idle.Close()
	e.engine.Close()
}

// Executor holds the memory of one session or stream.
type Executor struct {
	// In and Out are for the caller to fill, between Begin and Run, with the inputs and with any
	// memory for the outputs. Run leaves the outputs in Out.
	In, Out []*value.Value

	engine      *Engine
	runner      *runner.Runner
	guard       runner.Guard
	turns       runner.Turns
	stream      *runner.Stream // or nil
	given, lent []*value.Value
}

// NewExecutor returns one that has no memory yet.
func (e *Engine) NewExecutor() *Executor {
	inputs, outputs := len(e.signature.Inputs), len(e.signature.Outputs)
	return &Executor{
		In: value.Blanks(inputs), Out: value.Blanks(outputs), given: make([]*value.Value, inputs), lent: make([]*value.Value, outputs),
		engine: e, runner: e.engine.NewRunner(&e.program, nil),
	}
}

// Borrow returns an executor for one run, after which it goes to GiveBack.
func (e *Engine) Borrow() *Executor {
	if x, ok := e.idle.Get(); ok {
		return x
	}
	return e.NewExecutor()
}

// GiveBack keeps x for a later Borrow.
func (e *Engine) GiveBack(x *Executor) { e.idle.Put(x) }

// Begin starts a run, unless another goroutine has. End must follow.
func (x *Executor) Begin() error { return x.guard.Enter() }

// End leaves x with nothing of the caller's. The engine's owner lives at least until then.
func (x *Executor) End(owner any) {
	defer runtime.KeepAlive(owner)
	for _, values := range [...][]*value.Value{x.In, x.Out} {
		for _, v := range values {
			*v = value.Value{}
		}
	}
	x.guard.Leave()
}

// Run checks In, and computes Out.
func (x *Executor) Run(ctx context.Context) (err error) {
	defer fault.Contain(&err, debug.SetPanicOnFault(true))
	if x.engine.closed.Load() {
		return fault.ErrClosed
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	if copy(x.given, x.In); x.stream != nil {
		return x.runStream(ctx)
	}
	return x.compute(ctx)
}

func (x *Executor) compute(ctx context.Context) error {
	s := x.engine.signature
	for i, v := range x.given {
		if err := s.Inputs[i].Check(v); err != nil {
			return err
		}
		if s.Fixed != nil && s.Fixed[i] != nil && !value.Same(v, s.Fixed[i]) {
			return fault.Input(s.Inputs[i].Name, "decides the structure of the model, and must have the value that this package was emitted for")
		}
	}
	for i, v := range x.Out {
		if v.Overlaps(x.given) || v.Overlaps(x.Out[:i]) {
			*v = value.Value{}
		}
	}
	return fault.Default(fault.ErrInput, x.runner.Run(ctx, x.given, x.Out))
}
