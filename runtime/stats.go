package runtime

import (
	"sync/atomic"
	"time"
)

// Stats are a model's counters. But for Memory, they count from when it was opened.
type Stats struct {
	Runs     int64         // by the model, its sessions and its streams, once they have ended
	Failures int64         // the runs among those that gave an error
	RunTime  time.Duration // of all runs, with the time that they waited and compiled

	// Memory is how many bytes its runs and sessions hold now, in arenas and scratch memory. That
	// leaves out weights, and the outputs and caches that belong to callers and streams.
	Memory int64

	Compiles    int64 // the programs that were made: one for most models
	CompileTime time.Duration
}

type counters struct{ runs, failures, runTime atomic.Int64 }

func (c *counters) count(elapsed time.Duration, err error) {
	c.runs.Add(1)
	c.runTime.Add(int64(elapsed))
	if err != nil {
		c.failures.Add(1)
	}
}

// Stats returns the counters as they are now. It is cheap, and works after Close.
func (m *Model) Stats() Stats {
	c, programs := &m.model.counters, &m.model.programs
	return Stats{
		Runs: c.runs.Load(), Failures: c.failures.Load(), RunTime: time.Duration(c.runTime.Load()), Memory: m.model.engine.Held(),
		Compiles: programs.compiles.Load(), CompileTime: time.Duration(programs.compileTime.Load()),
	}
}
