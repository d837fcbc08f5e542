package pool

import (
	"time"

	"github.com/smelt/smelt/internal/support/clock"
)

// A turn is a client's share in the cores, over one run.
type turn struct {
	entered, hasCore bool
	unchecked        int64 // the work since the last checkpoint

	arrived, checked time.Duration // by the clock; arrived is 0 until the run first needs a core
	served           time.Duration // how long it has had one
	rank             time.Duration // the lowest goes first
	granted          chan struct{}
}

const (
	// checkWork is how many scalar operations lie between two checkpoints: from 25 µs of a GEMM in
	// machine code to 2 ms of plain Go. A checkpoint reads the clock, which takes 30 ns.
	checkWork = 1 << 21
	// leastWork stands for what any step costs beyond its operations.
	leastWork = 1 << 9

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
		c.hasCore, c.served = false, c.served+clock.Now()-c.checked
		c.pool.cores.release()
	}
}

// Finish is Leave at the end of a run. The next one starts as a newcomer.
func (c *Client) Finish() {
	c.Leave()
	c.arrived, c.served = 0, 0
}

// Spend counts scalar operations, and now and then lets others have their turns. Jobs do so themselves.
func (c *Client) Spend(work int64, stop <-chan struct{}) error {
	if c.unchecked += max(work, leastWork); c.unchecked < checkWork {
		return nil
	}
	return c.checkpoint(stop)
}

// checkpoint returns once c has a core to which no other run has a better claim.
func (c *Client) checkpoint(stop <-chan struct{}) error {
	if c.unchecked = 0; !c.entered {
		return nil
	}
	select {
	case <-c.pool.aborted:
		return ErrStopped
	default:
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
