package runner

import (
	"context"
	"runtime"
	"time"

	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/pool"
	"github.com/smelt/smelt/internal/support/value"
)

// Runner runs one program, for one goroutine at a time.
type Runner struct {
	// Keep marks the outputs that stay on the GPU. The others are brought to the host.
	Keep []bool
	// Observe, if set, is told how long each step took.
	Observe func(step Step, elapsed time.Duration, f *Frame)
	// Working, if set, is called by each thread as it starts on some tasks of a kernel, and with -1
	// before a function is called.
	Working func(kernel int)
	// Within is set for a run that a function of another run makes, and whose memory counts as that one's.
	Within *library.Env

	program *Program
	engine  *Engine
	host    Memory
	device  Device
	client  *pool.Client
	env     library.Env

	main    *Frame
	entered []*Frame // in this run
	ctx     context.Context
	stop    <-chan struct{}
	ledger
}

// NewRunner returns a runner of p on a device, or on the CPU if that is nil.
func (e *Engine) NewRunner(p *Program, device Device) *Runner {
	r := &Runner{program: p, engine: e, host: &e.host, device: device, client: e.threads.NewClient()}
	if device == nil {
		r.device = &processor{hostMemory: &e.host, runner: r, workers: make([]worker, e.Threads())}
	}
	r.env = library.Env{Client: r.client, Afford: r.afford}
	r.held = &holding{total: &e.held}
	runtime.AddCleanup(r, func(h *holding) { h.add(-h.bytes) }, r.held)
	return r
}

// Run computes out from in, which the caller has checked against their types. It uses the memory of
// each output again if there is enough, so they must not overlap each other or the inputs.
func (r *Runner) Run(ctx context.Context, in, out []*value.Value) error {
	r.ctx, r.stop = ctx, ctx.Done()
	defer r.finish()
	if r.engine.budget != nil && r.Within == nil {
		return r.runWithinBudget(in, out)
	}
	return r.attempt(in, out)
}

func (r *Runner) attempt(in, out []*value.Value) error {
	r.open()
	if r.client.Enter(r.stop) != nil {
		return r.ctx.Err()
	}
	if r.main == nil {
		r.main = r.newFrame(r.program.Main)
		r.main.owner = byCaller
	}
	err := r.main.run(in, out)
	// A bad index on the GPU comes first, since any other error may follow from it.
	if failure := r.device.Wait(); failure != nil {
		return failure
	}
	return err
}

// finish leaves r with nothing of the caller's, and with no more memory than it is likely to need.
func (r *Runner) finish() {
	r.client.Finish()
	for _, f := range r.entered {
		f.forget()
	}
	clear(r.entered)
	r.entered, r.ctx, r.stop, r.env.Stop = r.entered[:0], nil, nil, nil
	if r.oversized() {
		r.free()
	}
	if b := r.engine.budget; b != nil {
		b.rest(r)
	}
}

// Release gives back all the memory that r keeps from run to run. It may run again afterwards.
func (r *Runner) Release() {
	if b := r.engine.budget; b != nil {
		b.resume(r)
		defer b.rest(r)
	}
	r.free()
}
