package executor

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/pool"
)

type launch struct {
	*plan.Launch
	params, extents      []dim.Slot
	tasks, scratch, work dim.Slot
	product              *product
	variants             []variant
}

func (b *block) launch(l *plan.Launch) *launch {
	s := &launch{Launch: l, params: b.slots(l.Params), tasks: b.slot(l.Tasks), scratch: b.slot(l.Scratch), work: b.slot(l.Work), product: b.product(l.Product)}
	for _, site := range l.Sites {
		s.extents = append(s.extents, b.slot(site.Extent))
	}
	for _, v := range l.Variants {
		compiled := variant{when: b.slot(v.When)}
		for _, l := range v.Launches {
			compiled.launches = append(compiled.launches, b.launch(l))
		}
		s.variants = append(s.variants, compiled)
	}
	return s
}

type variant struct {
	when     dim.Slot
	launches []*launch
}

// A launcher is the job that a pool's workers do for one executor.
type launcher struct {
	client  *pool.Client
	kernel  kernel.Func
	buffers []unsafe.Pointer
	params  []int64
	scratch []byte // an equal part for each worker
	workers []worker

	faults sync.Mutex
	fault  kernel.Fault
	task   int // the first of the call that gave fault
}

type worker struct {
	call kernel.Call
	_    [2*memory.Line - unsafe.Sizeof(kernel.Call{})]byte // workers share no cache line
}

func (s *launch) run(f *frame) error {
	if err := f.ctx.Err(); err != nil {
		return err
	}
	for _, v := range s.variants {
		if f.dims[v.when] == 0 {
			continue
		}
		for _, l := range v.launches {
			if err := l.run(f); err != nil {
				return err
			}
		}
		return nil
	}
	tasks, l := f.dims[s.tasks], &f.launcher
	grain, err := pool.Grain(min(tasks, 1)*f.dims[s.work], f.settings.MemoryLimit)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Node.Label(), err)
	}
	if f.remote != nil {
		return s.runRemote(f)
	} else if tasks == 0 {
		return nil
	}
	if err := f.hold(&l.scratch, (f.dims[s.scratch]+memory.Line)*int64(len(l.workers))); err != nil {
		return fmt.Errorf("%s: %w", s.Node.Label(), err)
	}
	if f.settings.Allocate != nil {
		l.scratch = f.settings.Allocate(int(max(f.dims[s.scratch], memory.Line)) * len(l.workers))
	}
	if f.module.Func(s.Kernel) == nil {
		if err := f.module.Generate(s.Kernel); err != nil {
			return err
		}
	}
	l.kernel, l.buffers, l.params, l.fault = f.module.Func(s.Kernel), l.buffers[:0], l.params[:0], kernel.Fault{}
	for _, buffer := range s.Buffers {
		l.buffers = append(l.buffers, unsafe.Pointer(unsafe.SliceData(f.buffers[buffer.ID].Data)))
	}
	for _, slot := range s.params {
		l.params = append(l.params, f.dims[slot])
	}
	switch err := l.client.Run(l, int(tasks), grain, f.ctx.Done()); {
	case errors.Is(err, pool.ErrStopped):
		return f.ctx.Err()
	case err != nil:
		return fmt.Errorf("%s: %w: %w", s.Node.Label(), fault.ErrInternal, err)
	case l.fault.Site != 0:
		site := l.fault.Site - 1
		return outOfRange(s.Sites[site], l.fault.Index, f.dims[s.extents[site]])
	}
	return nil
}

func outOfRange(site plan.Site, index, extent int64) error {
	return fmt.Errorf("%s: the index %d is out of range for a dim of %d", site.Label, index, extent)
}

func (l *launcher) Do(worker, first, last int) {
	part := len(l.scratch) / len(l.workers) & -memory.Line
	call := &l.workers[worker].call
	*call = kernel.Call{
		Buffers: unsafe.SliceData(l.buffers), Params: unsafe.SliceData(l.params),
		Scratch: unsafe.Pointer(&l.scratch[worker*part]), First: int64(first), Last: int64(last),
	}
	if l.kernel(call); call.Fault.Site != 0 {
		l.faults.Lock()
		defer l.faults.Unlock()
		// The earliest one is reported, however the threads ran.
		if l.fault.Site == 0 || first < l.task {
			l.fault, l.task = call.Fault, first
		}
	}
}
