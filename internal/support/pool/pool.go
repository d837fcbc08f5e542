// Package pool shares the tasks of a job among threads, with a fork and join of about a microsecond.
//
// The goroutine that runs a job works on it too, and waits for tasks, never for workers: a worker
// that is asleep or busy only means that others take its share. The workers help one job at a
// time. Another job starts alone, and gets them when they are free.
//
// It imports only the standard library, since emitted packages carry a copy of its source.
package pool

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long a thread spins before it sleeps. Waking one takes up to 100 µs, and the
// gaps between the parallel kernels of a model are mostly shorter than twice that.
const patience = 200 * time.Microsecond

// padding keeps what one core writes off the cache lines of others. Some CPUs fetch lines in pairs.
type padding [128]byte

// Pool is a set of worker goroutines. It is safe for many goroutines.
type Pool struct {
	workers []sleeper // but for the first, which stands for the goroutine that runs a job
	spin    time.Duration
	exited  sync.WaitGroup
	closed  atomic.Bool

	_       padding
	current atomic.Pointer[Client] // whose job the workers help
	offers  atomic.Uint32          // counts the changes that workers must look at
	_       padding
}

// New starts a pool in which a job has up to threads threads, or GOMAXPROCS if that is 0.
func New(threads int) *Pool {
	if threads <= 0 {
		threads = runtime.GOMAXPROCS(0)
	}
	p := &Pool{workers: make([]sleeper, threads)}
	if threads <= runtime.GOMAXPROCS(0) { // Otherwise a spinning thread may hold up the one it waits for.
		p.spin = patience
	}
	for worker := 1; worker < threads; worker++ {
		p.workers[worker].bell = make(chan struct{}, 1)
		p.exited.Go(func() { p.serve(worker) })
	}
	return p
}

// Threads is the most threads that work on a job.
func (p *Pool) Threads() int { return len(p.workers) }

// Close ends the workers, and waits for them. Jobs still run, on the goroutines that bring them.
func (p *Pool) Close() {
	p.closed.Store(true)
	p.announce(len(p.workers))
	p.exited.Wait()
}

func (p *Pool) serve(worker int) {
	var seen uint32
	offered := func() bool { return p.offers.Load() != seen }
	for spin := time.Duration(0); ; spin = p.spin {
		p.workers[worker].await(spin, offered)
		if seen = p.offers.Load(); p.closed.Load() {
			return
		}
		if c := p.current.Load(); c != nil {
			c.work(worker)
		}
	}
}

// offer gives the workers c's job, unless they have one.
func (p *Pool) offer(c *Client, threads int) bool {
	if p.current.Load() != nil || !p.current.CompareAndSwap(nil, c) {
		return false
	}
	p.announce(threads)
	return true
}

func (p *Pool) announce(threads int) {
	p.offers.Add(1)
	for worker := 1; worker < threads; worker++ {
		p.workers[worker].wake()
	}
}

// A sleeper lets one goroutine wait for a condition. Whoever makes that true then calls wake.
type sleeper struct {
	asleep atomic.Bool
	bell   chan struct{}
}

func (s *sleeper) await(spin time.Duration, ready func() bool) {
	var start time.Time
	for spin > 0 {
		for range 256 { // Reading the clock costs as much as some dozens of these.
			if ready() {
				return
			}
		}
		if start.IsZero() {
			start = time.Now()
		} else if time.Since(start) > spin {
			break
		}
	}
	for !ready() {
		s.asleep.Store(true)
		// If the flag is already down again, a ring is on its way and must be taken.
		if !ready() || !s.asleep.Swap(false) {
			<-s.bell
		}
	}
}

func (s *sleeper) wake() {
	if s.asleep.Load() && s.asleep.Swap(false) {
		s.bell <- struct{}{}
	}
}
