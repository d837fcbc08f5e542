package pool

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

type jobFunc func(worker, first, last int)

func (f jobFunc) Do(worker, first, last int) { f(worker, first, last) }

// checkJobs writes to plain memory, so that the race detector sees a missing join.
func checkJobs(t *testing.T, p *Pool, seed uint64) {
	c, r := p.NewClient(), rand.New(rand.NewPCG(seed, 0))
	for range 300 {
		tasks, grain := r.IntN(100), 1+r.IntN(9)
		runs, busy := make([]int, tasks), make([]atomic.Bool, p.Threads())
		err := c.Run(jobFunc(func(worker, first, last int) {
			if busy[worker].Swap(true) || first%grain != 0 || last != min(first+grain, tasks) {
				t.Errorf("worker %d got tasks %d to %d of %d at grain %d, or was busy", worker, first, last, tasks, grain)
			}
			for i := first; i < last; i++ {
				if runs[i]++; i%17 == 0 {
					runtime.Gosched()
				}
			}
			busy[worker].Store(false)
		}), tasks, grain, nil)
		for i, n := range runs {
			if n != 1 || err != nil {
				t.Errorf("task %d of %d ran %d times: %v", i, tasks, n, err)
				return
			}
		}
	}
}

func TestEachTaskRunsOnce(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, procs := range []int{1, 2, 4} {
		runtime.GOMAXPROCS(procs)
		for _, threads := range []int{0, 1, 2, 7} {
			p := New(threads)
			checkJobs(t, p, 0)
			var clients sync.WaitGroup
			for seed := range uint64(8) {
				clients.Go(func() { checkJobs(t, p, seed) })
			}
			clients.Wait()
			p.Close()
		}
	}
}

// meet returns a job that ends only if each of its n tasks has a thread of its own.
func meet(n int, then func(worker, task int)) Job {
	var arrived sync.WaitGroup
	arrived.Add(n)
	return jobFunc(func(worker, first, _ int) {
		arrived.Done()
		arrived.Wait()
		then(worker, first)
	})
}

func TestIdleWorkersSleepAndWakeToTheirOwnShares(t *testing.T) {
	p := New(4)
	defer p.Close()
	for range 3 {
		for worker := 1; worker < 4; worker++ {
			for !p.workers[worker].asleep.Load() {
				time.Sleep(time.Millisecond)
			}
		}
		err := p.NewClient().Run(meet(4, func(worker, task int) {
			if worker != task {
				t.Errorf("worker %d took task %d", worker, task)
			}
		}), 4, 1, nil)
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestStop(t *testing.T) {
	for _, threads := range []int{1, 3} {
		p, stop := New(threads), make(chan struct{})
		var calls, late atomic.Int32
		var stopped atomic.Bool
		c := p.NewClient()
		err := c.Run(jobFunc(func(_, _, _ int) {
			if stopped.Load() {
				late.Add(1)
			} else if calls.Add(1) == 5 {
				close(stop)
				stopped.Store(true)
			}
		}), 1e6, 1, stop)
		if !errors.Is(err, ErrStopped) || int(late.Load()) >= threads {
			t.Errorf("%d threads: got %v, and %d calls after the stop", threads, err, late.Load())
		}
		if err := c.Run(jobFunc(func(_, _, _ int) {}), 10, 1, nil); err != nil {
			t.Errorf("the next job gives %v", err)
		}
		p.Close()
	}
}

func TestPanicIsAnError(t *testing.T) {
	p := New(2)
	defer p.Close()
	c := p.NewClient()
	for culprit := range 2 {
		err := c.Run(meet(2, func(worker, _ int) {
			if worker == culprit {
				panic(fmt.Sprint("worker ", worker))
			}
		}), 2, 1, nil)
		if err == nil || !strings.Contains(err.Error(), fmt.Sprint("worker ", culprit)) {
			t.Errorf("got %v", err)
		}
	}
}

func TestJobsOutliveClose(t *testing.T) {
	p := New(3)
	var closing sync.WaitGroup
	closing.Go(p.Close)
	checkJobs(t, p, 1)
	closing.Wait()
	p.Close()
	checkJobs(t, p, 2)
}

func TestRunDoesNotAllocate(t *testing.T) {
	p := New(2)
	defer p.Close()
	c, job := p.NewClient(), jobFunc(func(_, _, _ int) {})
	for _, tasks := range []int{1, 64} {
		if n := testing.AllocsPerRun(100, func() { c.Run(job, tasks, 1, nil) }); n != 0 {
			t.Errorf("%d tasks allocate %v times", tasks, n)
		}
	}
}

// BenchmarkForkAndJoin gives each thread one task of a fixed length. The rest of the time is the pool's.
func BenchmarkForkAndJoin(b *testing.B) {
	p := New(0)
	defer p.Close()
	for _, length := range []time.Duration{0, 10 * time.Microsecond} {
		b.Run(length.String(), func(b *testing.B) {
			c, job := p.NewClient(), jobFunc(func(_, _, _ int) {
				for start := time.Now(); time.Since(start) < length; {
				}
			})
			for b.Loop() {
				c.Run(job, p.Threads(), 1, nil)
			}
		})
	}
}
