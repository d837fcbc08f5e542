// Package progress keeps a line on a terminal that says what a long job is doing, and for how long it
// has run. A job of under a second shows nothing, and none leaves a trace.
package progress

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// Line is the line of one job.
type Line struct {
	mu       sync.Mutex
	terminal io.Writer // nil once the line is stopped
	doing    string
	width    int // of what is shown
}

type key struct{}

// Start starts a line, which Say finds in the context returned.
func Start(ctx context.Context, terminal io.Writer, doing string) (context.Context, *Line) {
	l, start := &Line{terminal: terminal, doing: doing}, time.Now()
	go func() {
		for time.Sleep(time.Second); l.show(time.Since(start)); {
			time.Sleep(time.Second)
		}
	}()
	return context.WithValue(ctx, key{}, l), l
}

// Say names the next step of the job, if it has a line.
func Say(ctx context.Context, doing string) {
	if l, ok := ctx.Value(key{}).(*Line); ok {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.doing = doing
	}
}

func (l *Line) show(elapsed time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.terminal == nil {
		return false
	}
	l.erase()
	l.width, _ = fmt.Fprintf(l.terminal, "%s... %d s", l.doing, elapsed/time.Second)
	return true
}

// erase uses spaces, since not every console of Windows knows escape codes.
func (l *Line) erase() {
	if l.width > 0 {
		fmt.Fprintf(l.terminal, "\r%s\r", strings.Repeat(" ", l.width))
		l.width = 0
	}
}

// Stop erases the line for good.
func (l *Line) Stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.erase()
	l.terminal = nil
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// Notes returns a writer of whole lines to w, which go above the line.
func (l *Line) Notes(w io.Writer) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.erase()
		return w.Write(p)
	})
}

// Results returns a writer to w that stops the line, since a pager may have the terminal from then on.
func (l *Line) Results(w io.Writer) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		l.Stop()
		return w.Write(p)
	})
}
