package runner

import (
	"runtime"
	"slices"
	"sync"
	"time"
)

// Idle holds the sessions with which a model serves the callers that bring none. It keeps no more
// than can be busy at once, and releases those that are left unused, so that a burst of callers
// leaves no memory behind. It is safe for many goroutines.
type Idle[Session any] struct {
	release func(Session)
	most    int

	lock   sync.Mutex
	stack  []idler[Session] // the one used last is on top
	puts   int64
	timer  *time.Timer // while the stack is not empty
	closed bool
}

type idler[Session any] struct {
	session Session
	put     int64
}

const (
	// A session goes once others have served idleRuns runs, or after one to two times idleTime.
	idleRuns = 10 * patience
	idleTime = 10 * time.Second
)

// NewIdle returns an empty set for a model that runs on e.
func NewIdle[Session any](e *Engine, release func(Session)) *Idle[Session] {
	return &Idle[Session]{release: release, most: max(e.Threads(), runtime.GOMAXPROCS(0))}
}

// Get returns the session whose memory is likeliest to be in a cache, if there is any.
func (p *Idle[Session]) Get() (s Session, ok bool) {
	p.lock.Lock()
	defer p.lock.Unlock()
	top := len(p.stack) - 1
	if top < 0 {
		return s, false
	}
	s, p.stack[top], p.stack = p.stack[top].session, idler[Session]{}, p.stack[:top]
	return s, true
}

// Put takes a session that has finished a run.
func (p *Idle[Session]) Put(s Session) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.closed {
		p.release(s)
		return
	}
	p.puts++
	p.stack = append(p.stack, idler[Session]{s, p.puts})
	if p.releaseUpTo(p.puts - idleRuns); len(p.stack) > p.most {
		p.releaseUpTo(p.stack[0].put)
	}
	if p.timer == nil {
		p.watch()
	}
}

func (p *Idle[Session]) releaseUpTo(put int64) {
	for len(p.stack) > 0 && p.stack[0].put <= put {
		p.release(p.stack[0].session)
		p.stack = slices.Delete(p.stack, 0, 1)
	}
}

// watch releases, after idleTime, the sessions that have not been used meanwhile.
func (p *Idle[Session]) watch() {
	last := p.puts
	p.timer = time.AfterFunc(idleTime, func() {
		p.lock.Lock()
		defer p.lock.Unlock()
		p.timer = nil
		if p.releaseUpTo(last); len(p.stack) > 0 {
			p.watch()
		}
	})
}

// Close releases all sessions, and those that are put later.
func (p *Idle[Session]) Close() {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.closed = true; p.timer != nil {
		p.timer.Stop()
	}
	p.releaseUpTo(p.puts)
}
