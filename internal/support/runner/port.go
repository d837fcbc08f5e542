package runner

import (
	"errors"
	"sync/atomic"

	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/value"
)

// Port is an input of a model.
type Port struct {
	Name string
	Type value.Type
	Dims []string // each as text, so that those of one symbol can be told
}

// Check reports whether v, which comes from outside, is whole and suits p.
func (p *Port) Check(v *value.Value) error {
	err := v.Check()
	if err == nil {
		err = p.Type.Admits(v)
	}
	if err != nil {
		return fault.Input(p.Name, "%w", err)
	}
	return nil
}

// ErrInUse is the result of a run on a session or a stream that has one in progress.
var ErrInUse = errors.New("the session or stream is in use: it runs for one goroutine at a time")

// Guard keeps a second goroutine out of a session.
type Guard struct{ busy atomic.Bool }

// Enter fails if another goroutine has entered and not left.
func (g *Guard) Enter() error {
	if g.busy.Swap(true) {
		return ErrInUse
	}
	return nil
}

// Leave ends what Enter has begun.
func (g *Guard) Leave() { g.busy.Store(false) }
