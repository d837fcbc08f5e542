package pool

import (
	"errors"
	"math"
	"runtime/debug"
	"sync/atomic"

	"github.com/smelt/smelt/internal/support/fault"
)

// Job is work in numbered tasks, which may run in any order.
type Job interface {
	// Do runs the tasks from first up to, but not including, last. worker is below the pool's
	// Threads, and no two calls for one job have the same at once.
	Do(worker, first, last int)
}

// ErrStopped is the result of a job that was told to stop before all of its tasks had started.
var ErrStopped = errors.New("the work was stopped")

// Client runs jobs on a pool, one at a time. It belongs to one goroutine, and needs no closing.
type Client struct {
	pool   *Pool
	shares []share // one for each thread
	caller sleeper
	turn

	// A worker may come late, when the next job is being set up. So it reads these only while it
	// holds a grain, which keeps the job from ending.
	job          Job
	tasks, grain int
	stop         <-chan struct{}
	failure      atomic.Pointer[error]

	_       padding
	pending atomic.Int32 // grains that have not finished
	_       padding
}

// NewClient returns a client of p.
func (p *Pool) NewClient() *Client {
	return &Client{pool: p, shares: make([]share, p.Threads()), caller: sleeper{bell: make(chan struct{}, 1)}, turn: turn{granted: make(chan struct{}, 1)}}
}

// Threads is the most threads that work on a job.
func (c *Client) Threads() int { return len(c.shares) }

// Run does tasks 0 to tasks-1 of job, grain of them to a call. It starts no more calls once stop,
// which may be nil, is closed, or once one has panicked or faulted; the error then says which. No
// call is in progress when it returns. Unless it fails, it allocates nothing.
func (c *Client) Run(job Job, tasks, grain int, stop <-chan struct{}) error {
	return c.run(job, tasks, grain, 1+checkWork/int64(max(grain, 1)), stop)
}

// Divide is Run for tasks of about work scalar operations each, for which it chooses the grain.
func (c *Client) Divide(job Job, tasks int, work int64, stop <-chan struct{}) error {
	each := int64(grainWork)
	if len(c.shares) == 1 {
		each = checkWork / 2 // there is nobody to share with, so grains only set how soon it can stop
	}
	return c.run(job, tasks, int(1+each/max(work, 1)), min(work, checkWork), stop)
}

func (c *Client) run(job Job, tasks, grain int, work int64, stop <-chan struct{}) error {
	grain = max(grain, 1+tasks/math.MaxInt32)
	if tasks <= grain || len(c.shares) == 1 {
		return c.runAlone(job, tasks, grain, work, stop)
	}
	if !c.hasCore { // or the workers might take them all
		if err := c.checkpoint(stop); err != nil {
			return err
		}
	}
	grains := (tasks-1)/grain + 1
	threads := min(grains, len(c.shares))
	c.job, c.tasks, c.grain, c.stop = job, tasks, grain, stop
	c.pending.Store(int32(grains))
	// The same thread gets the same part of every job, and so finds its inputs in its own cache.
	edge := func(thread int) uint64 { return (uint64(thread)*uint64(grains) + uint64(threads-1)) / uint64(threads) }
	for i := range threads {
		c.shares[i].grains.Store(edge(i+1)<<32 | edge(i))
	}

	var offered, awake bool
	recruit := func() {
		offered = offered || c.pool.offer(c)
		awake = awake || offered && c.pool.wakeAll(threads)
	}
	recruit()
	done := c.help(0, func() bool {
		if err := c.Spend(int64(grain)*work, stop); err != nil {
			c.failure.CompareAndSwap(nil, new(err))
		}
		recruit()
		return true
	})
	if offered {
		c.pool.current.Store(nil)
	}
	if finished := func() bool { return c.pending.Load() == 0 }; c.pending.Add(-done) > 0 && !spinUntil(c.pool.spin, finished) {
		c.caller.await(finished)
	}
	c.job, c.stop = nil, nil
	if c.failure.Load() != nil {
		return *c.failure.Swap(nil)
	}
	return nil
}

func (c *Client) runAlone(job Job, tasks, grain int, work int64, stop <-chan struct{}) (err error) {
	for first := 0; first < tasks && err == nil; {
		last := first + min(grain, tasks-first)
		if err = c.Spend(int64(last-first)*work, stop); err == nil {
			err = runGrain(job, 0, first, last, stop)
		}
		first = last
	}
	return err
}

// work is a worker's part in c's job. It leaves the rest if a run wants its core.
func (c *Client) work(worker int) {
	if done := c.help(worker, func() bool { return !c.pool.cores.wanted() }); done > 0 && c.pending.Add(-done) == 0 {
		c.caller.wake()
	}
}

// help empties the worker's own share and then the others. After each grain it asks whether to go
// on. It returns how many it took.
func (c *Client) help(worker int, goOn func() bool) (done int32) {
	for victim := range c.shares {
		s := &c.shares[(worker+victim)%len(c.shares)]
		for grain, ok := s.take(victim == 0); ok; grain, ok = s.take(victim == 0) {
			done++
			if first := grain * c.grain; c.failure.Load() != nil {
				done += s.discard()
			} else if err := runGrain(c.job, worker, first, first+min(c.grain, c.tasks-first), c.stop); err != nil {
				c.failure.CompareAndSwap(nil, new(err))
			}
			if !goOn() {
				return done
			}
		}
	}
	return done
}

func runGrain(job Job, worker, first, last int, stop <-chan struct{}) (err error) {
	if stop != nil {
		select {
		case <-stop:
			return ErrStopped
		default:
		}
	}
	defer fault.Contain(&err, debug.SetPanicOnFault(true))
	job.Do(worker, first, last)
	return nil
}

// A share is a range of grains that have not started: its end above its start, in 32 bits each.
type share struct {
	grains atomic.Uint64
	_      padding
}

// take gives the owner the first grain, and a thief the last.
func (s *share) take(own bool) (grain int, ok bool) {
	for {
		old := s.grains.Load()
		switch start, end := uint32(old), uint32(old>>32); {
		case start == end:
			return 0, false
		case own && s.grains.CompareAndSwap(old, old+1):
			return int(start), true
		case !own && s.grains.CompareAndSwap(old, old-1<<32):
			return int(end - 1), true
		}
	}
}

// discard takes all grains, and returns their number.
func (s *share) discard() int32 {
	old := s.grains.Swap(0)
	return int32(old>>32) - int32(old)
}
