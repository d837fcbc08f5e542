package standalone

import (
	"errors"
	"sync"
	"unsafe"

	"github.com/smelt/smelt/internal/support/pool"
)

// A launch is the job of running one kernel's tasks.
type launch struct {
	kernel   func(*Call)
	buffers  [][]byte
	pointers []unsafe.Pointer
	params   []int64
	calls    []workerCall

	failing sync.Mutex
	failed  Call // the call with the earliest tasks among those in which a lookup failed
}

type workerCall struct {
	Call
	_ [2 * cacheLine]byte // keeps workers off each other's cache lines
}

func (l *launch) Do(worker, first, last int) {
	c := &l.calls[worker].Call
	c.First, c.Last, c.site = int64(first), int64(last), 0
	if l.kernel(c); c.site != 0 {
		l.failing.Lock()
		defer l.failing.Unlock()
		if l.failed.site == 0 || c.First < l.failed.First {
			l.failed = *c
		}
	}
}

// On sets the buffers of the next launch: those that it reads, then those that it writes.
//
//go:noinline
func (r *Runner) On(buffers ...[]byte) *Runner {
	l := &r.launch
	l.buffers, l.pointers = append(l.buffers[:0], buffers...), l.pointers[:0]
	for _, b := range buffers {
		l.pointers = append(l.pointers, unsafe.Pointer(unsafe.SliceData(b)))
	}
	return r
}

// Launch runs a kernel's tasks, each of which takes about work operations and scratch bytes.
func (r *Runner) Launch(kernel func(*Call), tasks, work, scratch int64, params ...int64) {
	l := &r.launch
	l.kernel, l.params, l.failed.site = kernel, append(l.params[:0], params...), 0
	for i := range l.calls {
		c := &l.calls[i].Call
		c.Buffers, c.Params, c.Scratch = l.buffers, l.params, r.reserve(c.Scratch, scratch)
		c.buffers, c.params = unsafe.SliceData(l.pointers), unsafe.SliceData(l.params)
		c.scratch = unsafe.Pointer(unsafe.SliceData(c.Scratch))
	}
	if tasks != int64(int(tasks)) {
		Overflow()
	}
	grain, err := pool.Grain(min(tasks, 1)*work, r.engine.maxBytes)
	if err == nil {
		err = r.client.Run(l, int(tasks), grain, r.done)
	}
	if errors.Is(err, pool.ErrStopped) {
		err = r.ctx.Err()
	}
	if err != nil {
		panic(failure{err})
	}
}

// CheckLookups ends the run if the last launch met an index out of range at a site.
func (r *Runner) CheckLookups(site int64, label string, extent int64) {
	if c := &r.launch.failed; c.site == site {
		failf("%s: the index %d is out of range for a dim of %d", label, c.index, extent)
	}
}
