package pool

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Cores bounds how many threads compute at once, over all the pools that share it. A run that finds
// none free waits in line, and workers give way to it.
//
// Go's scheduler gives each busy goroutine 10 ms in turn. Without this bound, whatever else a
// program has to do would wait for all the runs in progress to have their turns.
type Cores struct {
	limit int32 // or 0 for GOMAXPROCS
	// strict makes even the shortest run take a core. Otherwise that is left until its first
	// checkpoint, so that runs of a microsecond share no cache line.
	strict bool

	_     padding
	busy  atomic.Int32
	first atomic.Int64 // the rank of the first in line, or nobody
	_     padding

	lock sync.Mutex
	line []*Client // by rank
}

const nobody = math.MaxInt64

// NewCores returns a bound of n threads.
func NewCores(n int) *Cores { return newCoresOf(n, true) }

func newCoresOf(n int, strict bool) *Cores {
	c := &Cores{limit: int32(n), strict: strict}
	c.first.Store(nobody)
	return c
}

// machine serves the pools that are given no other bound.
var machine = newCoresOf(0, false)

// knownProcs is GOMAXPROCS as it lately was. Asking for it takes the scheduler's lock.
var knownProcs atomic.Int32

func refreshProcs() int {
	n := runtime.GOMAXPROCS(0)
	knownProcs.Store(int32(n))
	return n
}

// wanted reports whether a run waits for a core.
func (c *Cores) wanted() bool { return c.first.Load() != nobody }

// tryTake takes a core if one is free that no run waits for.
func (c *Cores) tryTake() bool { return !c.wanted() && c.seize() }

func (c *Cores) seize() bool {
	limit := c.limit
	if limit == 0 {
		limit = knownProcs.Load()
	}
	for busy := c.busy.Load(); busy < limit; busy = c.busy.Load() {
		if c.busy.CompareAndSwap(busy, busy+1) {
			return true
		}
	}
	return false
}

// take waits for a core, behind the clients of a lower rank. It reports false if the run is stopped first.
func (c *Cores) take(client *Client, stop <-chan struct{}) bool {
	if c.tryTake() {
		return true
	}
	c.rearrange(func() {
		place := len(c.line)
		for place > 0 && c.line[place-1].rank > client.rank {
			place--
		}
		c.line = slices.Insert(c.line, place, client)
	})
	select {
	case <-client.granted:
		return true
	case <-stop:
	case <-client.pool.aborted:
	}
	place := -1
	c.rearrange(func() {
		if place = slices.Index(c.line, client); place >= 0 {
			c.line = slices.Delete(c.line, place, place+1)
		}
	})
	if place < 0 {
		<-client.granted
		c.release()
	}
	return false
}

func (c *Cores) release() {
	if c.busy.Add(-1); c.wanted() {
		c.rearrange(func() {})
	}
}

// rearrange changes the line, and then gives the free cores to its head.
func (c *Cores) rearrange(change func()) {
	c.lock.Lock()
	defer c.lock.Unlock()
	change()
	for len(c.line) > 0 {
		// This comes before the look at busy, so that whoever frees a core after that sees the line.
		if c.first.Store(int64(c.line[0].rank)); !c.seize() {
			return
		}
		c.line[0].granted <- struct{}{}
		c.line = slices.Delete(c.line, 0, 1)
	}
	c.first.Store(nobody)
}
