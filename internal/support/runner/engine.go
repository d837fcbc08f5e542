package runner

import (
	"math"
	"sync/atomic"

	"github.com/smelt/smelt/internal/support/pool"
)

// DefaultMemoryLimit is above what real models need, and below what ends a process on most machines.
const DefaultMemoryLimit = min(8<<30, math.MaxInt/2)

// Config is what a model's runs may take.
type Config struct {
	Threads      int         // for one run; 0 means GOMAXPROCS
	Cores        *pool.Cores // or nil for the machine's
	MemoryLimit  int64       // bytes, for one run; 0 means DefaultMemoryLimit
	MemoryBudget int64       // bytes, for all runs together; 0 means no bound

	// Allocate, if set, gives each tensor on the host a block of its own, of just its size. Tests
	// use it to put an inaccessible page beside each.
	Allocate func(bytes int) []byte
	// Watch, if set, is called by each thread before some tasks of a kernel, with roughly how many scalar
	// operations they take. Tests use it to count work. It misses what a run does within briefWork.
	Watch func(operations int64)
}

// Engine is what the runs of a model share: threads, and limits on memory. It is safe for many goroutines.
type Engine struct {
	host    hostMemory
	threads *pool.Pool
	watch   func(operations int64)
	limit   int64
	budget  *budget       // or nil
	held    *atomic.Int64 // apart, since the cleanup of a runner refers to it and must not reach the budget's runners
}

// NewEngine starts the threads of a model.
func NewEngine(c Config) *Engine {
	e := &Engine{host: hostMemory{c.Allocate}, threads: pool.NewWithin(c.Cores, c.Threads), watch: c.Watch, limit: DefaultMemoryLimit, held: new(atomic.Int64)}
	if c.MemoryLimit > 0 {
		e.limit = min(c.MemoryLimit, math.MaxInt/2)
	}
	if c.MemoryBudget > 0 {
		e.limit, e.budget = min(e.limit, c.MemoryBudget), &budget{total: c.MemoryBudget}
	}
	return e
}

// Threads is the most threads that work on one run.
func (e *Engine) Threads() int { return e.threads.Threads() }

// Limit is how many bytes one run may need.
func (e *Engine) Limit() int64 { return e.limit }

// Held is how many bytes the runners have in arenas, scratch memory and the values of subgraphs.
func (e *Engine) Held() int64 { return e.held.Load() }

// Abort stops the runs in progress, once. The Err of their contexts must already say why: this is for
// a reason that does not close their Done channels.
func (e *Engine) Abort() { e.threads.Abort() }

// Close ends the threads, and frees what the budget keeps. Runs still work, on the goroutines that bring them.
func (e *Engine) Close() {
	if e.threads.Close(); e.budget != nil {
		e.budget.evictAll()
	}
}
