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
func (p *processor) Wait() error  { return nil }

func (p *processor) Copy(to, from *value.Value) error {
	if unsafe.SliceData(to.Data) != unsafe.SliceData(from.Data) {
		copy(to.Data, from.Data)
	}
	return nil
}

func (p *processor) Launch(f *Frame, l *Launch) error {
	tasks := f.sizes[l.Tasks]
	if err := p.prepare(l.Kernel, f.sizes[l.Scratch]); err != nil {
		return fmt.Errorf("%s: %w", l.Label, err)
	}
	a := &p.args
	a.Buffers, a.Lengths, a.Params = a.Buffers[:0], a.Lengths[:0], a.Params[:0]
	for _, buffers := range [...][]Buffer{l.Reads, l.Writes} {
		for _, b := range buffers {
			data := f.buffers[b].Data
			a.Buffers, a.Lengths = append(a.Buffers, unsafe.Pointer(unsafe.SliceData(data))), append(a.Lengths, len(data))
		}
	}
	for _, slot := range l.Params {
		a.Params = append(a.Params, f.sizes[slot])
	}
	p.fault.Site = 0
	err := f.client.Run(p, int(tasks), pool.Grain(f.sizes[l.Work]), f.stop)
	clear(a.Buffers)
	switch {
	case err != nil && errors.Is(err, pool.ErrStopped):
		return f.ctx.Err()
	case err != nil:
		return fmt.Errorf("%s: %w", l.Label, err)
	case p.fault.Site != 0:
		site := l.Sites[p.fault.Site-1]
		return site.OutOfRange(p.fault.Index, f.sizes[site.Extent])
	}
	return nil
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
	if working := p.runner.Working; working != nil {
		working(p.number)
	}
	call := &p.workers[thread].call
	*call = abi.Call{
		Buffers: unsafe.SliceData(p.args.Buffers), Params: unsafe.SliceData(p.args.Params), Args: &p.args,
		Scratch: unsafe.Pointer(&p.scratch.Data[thread*p.stride]), First: int64(first), Last: int64(last),
	}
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
