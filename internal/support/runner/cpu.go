package runner

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/smelt/smelt/internal/support/abi"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/pool"
	"github.com/smelt/smelt/internal/support/value"
)

// A processor is the CPU as a Device. It is also the job that a pool's threads do for one runner.
type processor struct {
	*hostMemory
	runner  *Runner
	kernels []abi.Func // by number, as far as they have been needed
	scratch value.Value
	workers []worker

	// These describe the launch in progress.
	number int
	work   int64 // of each task
	args   abi.Args
	stride int // between the parts of scratch that the workers have

	faults sync.Mutex
	fault  abi.Fault
	task   int // the first of the call that gave fault
}

type worker struct {
	call abi.Call
	_    [2*memory.Line - unsafe.Sizeof(abi.Call{})]byte // workers share no cache line
}

func (p *processor) Workers() int { return len(p.workers) }

// Wait has only to forget the buffers of the launches, of which some are the caller's.
func (p *processor) Wait() error {
	clear(p.args.Buffers)
	return nil
}

func (p *processor) Copy(to, from *value.Value) error {
	if unsafe.SliceData(to.Data) != unsafe.SliceData(from.Data) {
		copy(to.Data, from.Data)
	}
	return nil
}

func (p *processor) Launch(f *Frame, l *Launch) error {
	if err := p.prepare(l.Kernel, f.sizes[l.Scratch]); err != nil {
		return fmt.Errorf("%s: %w", l.Label, err)
	}
	p.bindArgs(f, l)
	p.fault.Site, p.work = 0, f.sizes[l.Work]
	if tasks := f.sizes[l.Tasks]; f.stillBrief(tasks, p.work) {
		p.do(0, 0, int(tasks))
	} else if err := f.ctx.Err(); err != nil {
		return err
	} else if err := f.client.Divide(p, int(tasks), p.work, f.stop); errors.Is(err, pool.ErrStopped) {
		return f.ctx.Err()
	} else if err != nil {
		return fmt.Errorf("%s: %w", l.Label, err)
	}
	if p.fault.Site != 0 {
		site := l.Sites[p.fault.Site-1]
		return site.OutOfRange(p.fault.Index, f.sizes[site.Extent])
	}
	return nil
}

func (p *processor) bindArgs(f *Frame, l *Launch) {
	a, reads := &p.args, len(l.Reads)
	if n := reads + len(l.Writes); n > len(a.Buffers) {
		a.Buffers, a.Lengths = make([]unsafe.Pointer, n), make([]int, n)
	}
	pointers, lengths, buffers := a.Buffers, a.Lengths, f.buffers
	for i, b := range l.Reads {
		pointers[i], lengths[i] = unsafe.Pointer(unsafe.SliceData(buffers[b].Data)), len(buffers[b].Data)
	}
	for i, b := range l.Writes {
		pointers[reads+i], lengths[reads+i] = unsafe.Pointer(unsafe.SliceData(buffers[b].Data)), len(buffers[b].Data)
	}
	a.Params = f.Params(l)
}

// prepare gets a kernel's code, and the scratch memory for it.
func (p *processor) prepare(kernel int, scratch int64) (err error) {
	for len(p.kernels) <= kernel {
		p.kernels = append(p.kernels, nil)
	}
	if p.number = kernel; p.kernels[kernel] == nil {
		if p.kernels[kernel], err = p.runner.program.Kernel(kernel); err != nil {
			return err
		}
	}
	p.args.Scratch, p.stride = int(scratch), max(int(onLines(scratch)), memory.Line)
	if bytes := p.stride * len(p.workers); bytes > len(p.scratch.Data) || p.allocate != nil {
		err = p.runner.resize(p.hostMemory, &p.scratch, int64(bytes), byRunner)
	}
	return err
}

func (p *processor) Do(thread, first, last int) {
	if labels := p.runner.Labels; labels != nil {
		labels.Apply(p.number)
	}
	if watch := p.runner.engine.watch; watch != nil {
		watch(int64(last-first) * p.work)
	}
	p.do(thread, first, last)
}

func (p *processor) do(thread, first, last int) {
	call := &p.workers[thread].call
	call.Buffers, call.Params, call.Args = unsafe.SliceData(p.args.Buffers), unsafe.SliceData(p.args.Params), &p.args
	call.Scratch, call.First, call.Last, call.Fault.Site = unsafe.Pointer(&p.scratch.Data[thread*p.stride]), int64(first), int64(last), 0
	p.kernels[p.number](call)
	if call.Scratch = nil; call.Fault.Site != 0 {
		p.faults.Lock()
		// The earliest one is reported, however the threads ran.
		if p.fault.Site == 0 || first < p.task {
			p.fault, p.task = call.Fault, first
		}
		p.faults.Unlock()
	}
}

// OutOfRange is the error for an index that a kernel has met at s.
func (s Site) OutOfRange(index, extent int64) error {
	return fmt.Errorf("%s: the index %d is out of range for a dim of %d", s.Label, index, extent)
}
