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
	// Labels, if set, is told what each thread works on.
	Labels Labeler
	// Within is set for a run that a function of another run makes, and whose memory counts as that one's.
	Within *library.Env
	// Unrepeatable is set if kernels change the inputs. A run that has begun then overdraws the
	// memory budget rather than start again.
	Unrepeatable bool

	program *Program
	engine  *Engine
	host    Memory
	device  Device
	working Memory // device again: converting it in a run may have Go allocate a cache
	client  *pool.Client
	env     library.Env

	main    *Frame
	entered []*Frame // in this run
	ctx     context.Context
	stop    <-chan struct{}
	work    int64 // in this run, as far as briefWork
	ledger
}

// A Labeler marks threads for a profiler. It hears nothing of a run until that has done briefWork.
type Labeler interface {
	// Begin and End are called by the goroutine of the run.
	Begin(context.Context)
	End(context.Context)
	// Apply is called by each thread as it starts on some tasks of a kernel, and with -1 before a function is called.
	Apply(kernel int)
}

// briefWork is how many scalar operations a run does before it turns to threads, cancellation and
// labels. That is a few microseconds, of which those would take a large part.
const briefWork = 1 << 17

// stillBrief counts work that is about to be done, and reports whether the run stays within briefWork.
func (r *Runner) stillBrief(tasks, work int64) bool {
	if r.work >= briefWork {
		return false
	}
	if r.work += min(tasks, briefWork) * min(max(work, 1), briefWork); r.work >= briefWork && r.Labels != nil {
		r.Labels.Begin(r.ctx)
	}
	return r.work < briefWork
}

// Err is that of the context of the run in progress.
func (r *Runner) Err() error { return r.ctx.Err() }

// NewRunner returns a runner of p on a device, or on the CPU if that is nil.
func (e *Engine) NewRunner(p *Program, device Device) *Runner {
	r := &Runner{program: p, engine: e, host: &e.host, device: device, client: e.threads.NewClient()}
	if device == nil {
		r.device = &processor{hostMemory: &e.host, runner: r, workers: make([]worker, e.Threads())}
	}
	r.working = r.device
	r.env = library.Env{Client: r.client, Afford: r.afford}
	r.held = &holding{total: e.held}
	runtime.AddCleanup(r, func(h *holding) { h.add(-h.bytes) }, r.held)
	return r
}

// Run computes out from in, which the caller has checked against their types. It uses the memory of
// each output again if there is enough, so they must not overlap each other or the inputs.
func (r *Runner) Run(ctx context.Context, in, out []*value.Value) error {
	r.ctx, r.stop, r.work = ctx, ctx.Done(), 0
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
	if r.work < briefWork {
		_ = r.client.Spend(r.work, r.stop) // a loop of brief runs must make way too
	} else if r.Labels != nil {
		r.Labels.End(r.ctx)
	}
	r.client.Finish()
	r.forgetFrames()
	r.ctx, r.stop, r.env.Stop = nil, nil, nil
	if r.oversized() {
		r.free()
	}
	if b := r.engine.budget; b != nil {
		b.rest(r)
	}
}

func (r *Runner) forgetFrames() {
	for _, f := range r.entered {
		f.forget()
	}
	clear(r.entered)
	r.entered = r.entered[:0]
}

// Release gives back all the memory that r keeps from run to run. It may run again afterwards.
func (r *Runner) Release() {
	if b := r.engine.budget; b != nil {
		b.resume(r)
		defer b.rest(r)
	}
	r.free()
}
