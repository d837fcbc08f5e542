// Package pool shares the tasks of a job among threads, with a fork and join of about a microsecond.
//
// The goroutine that runs a job works on it too, and waits for tasks, never for workers: a worker
// that is asleep or busy only means that others take its share. The workers help one job at a
// time. Another job starts alone, and gets them when they are free. Runs and workers take turns on
// a bounded number of Cores, and make way for the rest of the program every millisecond.
//
// It imports only the standard library and its neighbours, since emitted packages carry a copy.
package pool

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/smelt/smelt/internal/support/clock"
)

// patience is how long a thread spins before it sleeps. Waking one takes up to 100 µs, and the
// gaps between the parallel kernels of a model are mostly shorter than twice that.
const patience = 200 * time.Microsecond

// padding keeps what one core writes off the cache lines of others. Some CPUs fetch lines in pairs.
type padding [128]byte

// Pool is a set of worker goroutines. It is safe for many goroutines.
type Pool struct {
	workers []sleeper // but for the first, which stands for the goroutine that runs a job
	cores   *Cores
	spin    time.Duration
	exited  sync.WaitGroup
	closed  atomic.Bool
	closing chan struct{}
	aborted chan struct{}

	_       padding
	current atomic.Pointer[Client] // whose job the workers help
	offers  atomic.Uint32          // counts the changes that workers must look at
	_       padding
}

// New starts a pool in which a job has up to threads threads, or GOMAXPROCS if that is 0.
func New(threads int) *Pool { return NewWithin(nil, threads) }

// NewWithin is New for a pool that shares cores with others. If cores is nil, those are the machine's.
func NewWithin(cores *Cores, threads int) *Pool {
	procs := refreshProcs()
	if threads <= 0 {
		threads = procs
	}
	switch {
	case cores != nil:
		threads = min(threads, int(cores.limit))
	case threads > procs:
		cores = newCoresOf(threads, false)
	default:
		cores = machine
	}
	p := &Pool{workers: make([]sleeper, threads), cores: cores, closing: make(chan struct{}), aborted: make(chan struct{})}
	if threads <= procs { // Otherwise a spinning thread may hold up the one it waits for.
		p.spin = patience
	}
	for worker := 1; worker < threads; worker++ {
		p.workers[worker].bell = make(chan struct{}, 1)
		p.workers[worker].asleep.Store(true)
		p.exited.Go(func() { p.serve(worker) })
	}
	return p
}

// Threads is the most threads that work on a job.
func (p *Pool) Threads() int { return len(p.workers) }

// Abort stops the runs of all clients at their next checkpoints, and those that wait for a core, as
// if each had been told to stop. It may be called once.
func (p *Pool) Abort() { close(p.aborted) }

// Close ends the workers, and waits for them. Jobs still run, on the goroutines that bring them.
func (p *Pool) Close() {
	if !p.closed.Swap(true) {
		close(p.closing)
	}
	p.exited.Wait()
}

// serve is the life of a worker. It has a core while it is awake: whoever rings its bell brings one.
func (p *Pool) serve(worker int) {
	w := &p.workers[worker]
	for {
		select {
		case <-w.bell:
		case <-p.closing:
			if !w.asleep.Swap(false) {
				<-w.bell
				p.cores.release()
			}
			return
		}
		seen := p.helpOut(worker)
		p.cores.release()
		if w.asleep.Store(true); p.offers.Load() != seen && !p.closed.Load() {
			p.wake(worker)
		}
	}
}

// helpOut works on jobs until none comes or a run wants the core. It returns the offers that it has seen.
func (p *Pool) helpOut(worker int) (seen uint32) {
	mustLeave := func() bool { return p.cores.wanted() || p.closed.Load() }
	for {
		seen = p.offers.Load()
		if c := p.current.Load(); c != nil {
			c.work(worker)
		}
		if !spinUntil(p.spin, func() bool { return p.offers.Load() != seen || mustLeave() }) || mustLeave() {
			return seen
		}
	}
}

// offer gives the workers c's job, unless they have one.
func (p *Pool) offer(c *Client) bool {
	if p.current.Load() != nil || !p.current.CompareAndSwap(nil, c) {
		return false
	}
	p.offers.Add(1)
	return true
}

// wakeAll reports whether there were cores for that many threads.
func (p *Pool) wakeAll(threads int) bool {
	for worker := 1; worker < threads; worker++ {
		if !p.wake(worker) {
			return false
		}
	}
	return true
}

// wake reports false if the worker sleeps on, for lack of a core.
func (p *Pool) wake(worker int) bool {
	w := &p.workers[worker]
	if !w.asleep.Load() {
		return true
	}
	if !p.cores.tryTake() {
		return false
	}
	if !w.wake() {
		p.cores.release()
	}
	return true
}

// spinUntil reports whether ready came to hold within that time.
func spinUntil(spin time.Duration, ready func() bool) bool {
	var start time.Duration
	for spin > 0 {
		for range 256 { // Reading the clock costs as much as some dozens of these.
			if ready() {
				return true
			}
		}
		if start == 0 {
			start = clock.Now()
		} else if clock.Now()-start > spin {
			break
		}
	}
	return false
}

// A sleeper lets one goroutine wait for a condition. Whoever makes that true then calls wake.
type sleeper struct {
	asleep atomic.Bool
	bell   chan struct{}
}

func (s *sleeper) await(ready func() bool) {
	for !ready() {
		s.asleep.Store(true)
		// If the flag is already down again, a ring is on its way and must be taken.
		if !ready() || !s.asleep.Swap(false) {
			<-s.bell
		}
	}
}

// wake reports whether it has rung the bell.
func (s *sleeper) wake() bool {
	if !s.asleep.Load() || !s.asleep.Swap(false) {
		return false
	}
	s.bell <- struct{}{}
	return true
}
