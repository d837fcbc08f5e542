package pool

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/smelt/smelt/internal/support/clock"
)

const (
	// yieldEvery is how long the rest of the program may wait while we have all its processors. A
	// yield takes a few microseconds.
	yieldEvery = time.Millisecond
	// timeSlice is how long Go lets a busy goroutine run.
	timeSlice = 10 * time.Millisecond
)

// nextYield is the time at which one of the threads is to make way.
var nextYield atomic.Int64

// makeWay lets the program's other goroutines run, if that is due and no processor is left for
// them. It is given the time, and returns it.
func (c *Cores) makeWay(now time.Duration) time.Duration {
	due := nextYield.Load()
	if int64(now) < due || !nextYield.CompareAndSwap(due, int64(now+timeSlice)) {
		return now
	}
	if int(c.busy.Load()) >= refreshProcs() {
		pollNetwork()
		runtime.Gosched()
	}
	// If others kept the processor for long, we keep it as long, and so lose no more than our share.
	after := clock.Now()
	nextYield.Store(int64(after + min(max(after-now, yieldEvery), timeSlice)))
	return after
}

var poller struct {
	sync.Mutex
	poll func()
}

// pollNetwork has Go look for goroutines whose connections are ready. It does that only when a
// processor has nothing to run, or else after 10 to 20 ms, and Gosched leaves the caller to be run.
// So this waits for a connection of its own, which it has just made ready.
func pollNetwork() {
	if !poller.TryLock() {
		return
	}
	defer poller.Unlock()
	if poller.poll == nil {
		poller.poll = newPoll()
	}
	poller.poll()
}

// newPoll opens a pipe that stays open. Where Go does not poll pipes, as on Windows and in a
// browser, the function does nothing.
func newPoll() func() {
	from, to, err := os.Pipe()
	if err != nil || from.SetReadDeadline(time.Time{}) != nil {
		from.Close()
		to.Close()
		return func() {}
	}
	conn, _ := from.SyscallConn() // it fails only for a nil file
	var signal [1]byte
	var sent bool
	// Read calls this, and waits for the poller for as long as the answer is false.
	send := func(uintptr) bool {
		if sent {
			return true
		}
		_, err := to.Write(signal[:])
		sent = err == nil
		return !sent
	}
	return func() {
		sent = false
		if conn.Read(send); sent {
			from.Read(signal[:])
		}
	}
}
