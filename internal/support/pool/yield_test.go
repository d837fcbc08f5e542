//go:build linux || darwin

package pool

import (
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

// A job has the only processor. Left to itself, Go would see that the pipe is ready after 10 ms or more.
func TestAJobMakesWayForTheNetwork(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	from, to, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer from.Close()
	defer to.Close()
	var pending atomic.Bool
	go func() {
		for buffer := make([]byte, 1); ; pending.Store(false) {
			if _, err := from.Read(buffer); err != nil {
				return
			}
		}
	}()
	const taskTime = 100 * time.Microsecond
	var waits []int // in tasks
	p, stop := New(1), make(chan struct{})
	defer p.Close()
	c := p.NewClient()
	c.Enter(nil)
	defer c.Finish()
	c.Run(jobFunc(func(_, _, _ int) {
		if !pending.Swap(true) {
			if waits = append(waits, 0); len(waits) == 21 {
				close(stop)
			}
			to.Write([]byte{1})
		}
		waits[len(waits)-1]++
		for start := time.Now(); time.Since(start) < taskTime; {
		}
	}), 1e6, 1, stop)
	if slices.Sort(waits); waits[len(waits)/2] > int(3*yieldEvery/taskTime) {
		t.Errorf("the reader waited for %v tasks", waits)
	}
}
