package pool

import (
	"time"

	"github.com/smelt/smelt/internal/support/clock"
)

// A turn is a client's share in the cores, over one run.
type turn struct {
	entered, hasCore bool
	crumbs           int // the work of small jobs since the last checkpoint, in crumbsPerGrain

	arrived, checked time.Duration // by the clock; arrived is 0 until the run first needs a core
	served           time.Duration // how long it has had one
	rank             time.Duration // the lowest goes first
	granted          chan struct{}
}

const (
	crumbsPerGrain = 256
	// crumbsPerCheck keeps the clock out of the runs that take only a few microseconds.
	crumbsPerCheck = 4 * crumbsPerGrain

	// A run is ranked as if it had arrived later, by setback for each millisecond that it has been
	// served. So a short run passes a long one, but nothing passes that for ever.
	setback = 64
)

// rerank counts service in steps of 1, 4, 16 ms and so on. Runs of one length then seldom change
// places, which would empty their caches.
func (t *turn) rerank() {
	t.rank = t.arrived
	for step := time.Millisecond; step <= t.served; step *= 4 {
		t.rank = t.arrived + setback*step
	}
}

// Enter makes c's jobs take turns on the pool's cores, until Leave or Finish. It fails with
// ErrStopped if stop is closed while it waits for one.
func (c *Client) Enter(stop <-chan struct{}) error {
	if c.entered = true; c.pool.cores.strict {
		return c.checkpoint(stop)
	}
	return nil
}

// Leave frees c's core, while its goroutine waits for something or runs code that is not ours.
func (c *Client) Leave() {
	if c.entered = false; c.hasCore {
		c.hasCore = false
		c.pool.cores.release()
	}
}

// Finish is Leave at the end of a run. The next one starts as a newcomer.
func (c *Client) Finish() {
	c.Leave()
	c.arrived, c.served = 0, 0
}

// Tick counts a little work that is no job, so that a loop of it lets others have their turns.
func (c *Client) Tick(stop <-chan struct{}) error { return c.count(0, 1, stop) }

// count notes that so many tasks are about to run, and now and then calls checkpoint.
func (c *Client) count(tasks, grain int, stop <-chan struct{}) error {
	if tasks < grain {
		if c.crumbs += 1 + tasks/(1+grain/crumbsPerGrain); c.crumbs < crumbsPerCheck {
			return nil
		}
	}
	return c.checkpoint(stop)
}

// checkpoint returns once c has a core to which no other run has a better claim.
func (c *Client) checkpoint(stop <-chan struct{}) error {
	if c.crumbs = 0; !c.entered {
		return nil
	}
	cores, now := c.pool.cores, clock.Now()
	if c.hasCore {
		c.served += now - c.checked
	} else if c.arrived == 0 {
		c.arrived = now
	}
	if c.rerank(); c.hasCore && cores.first.Load() < int64(c.rank) {
		c.hasCore = false
		cores.release()
	}
	if !c.hasCore {
		if c.hasCore = cores.take(c, stop); !c.hasCore {
			return ErrStopped
		}
		now = clock.Now()
	}
	c.checked = cores.makeWay(now)
	return nil
}
