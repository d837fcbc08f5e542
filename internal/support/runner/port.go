package runner

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/value"
)

// Port is an input or an output of a model.
type Port struct {
	Name string
	Type value.Type
	Dims []string // each as text, so that those of one symbol can be told
	Ties []Tie    // for each dim of an input, unless the model is compiled only when it runs
}

// Tie is what a model's graph says about the size of a dim, beyond its name.
type Tie struct {
	Group int // dims of one group have one size; 0 is none
	Size  int // the size that it must have, or that a sliding window needs; else 0
}

// portNamed returns the first of names that is a port's, as its number, or -1.
func portNamed(ports []Port, names ...string) int {
	for _, name := range names {
		if i := slices.IndexFunc(ports, func(p Port) bool { return p.Name == name }); i >= 0 {
			return i
		}
	}
	return -1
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
