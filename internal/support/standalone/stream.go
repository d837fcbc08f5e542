package standalone

import (
	"context"

	"github.com/smelt/smelt/internal/support/value"
)

// NewStream returns an executor that feeds outputs to inputs, as links says by their names.
func (e *Engine) NewStream(links map[string]string) (x *Executor, err error) {
	x = e.NewExecutor()
	x.stream, err = e.engine.NewStream(e.signature.Inputs, e.signature.Outputs, links)
	return x, err
}

// NewDecoder returns an executor that links a language model's caches by their names.
func (e *Engine) NewDecoder() (x *Executor, err error) {
	x = e.NewExecutor()
	x.stream, err = e.engine.NewDecoder(e.signature.Inputs, e.signature.Outputs)
	return x, err
}

// Fork returns a stream with a copy of what x keeps.
func (x *Executor) Fork() (*Executor, error) {
	fork := x.engine.NewExecutor()
	err := x.turns.Between(&x.guard, func() (err error) {
		fork.stream, err = x.stream.Fork()
		return err
	})
	if err != nil {
		return nil, err
	}
	return fork, nil
}

// Rewind takes a decoder back to a position.
func (x *Executor) Rewind(position int) error {
	return x.turns.Between(&x.guard, func() error { return x.stream.Rewind(position) })
}

// Position is how many tokens a decoder's caches hold.
func (x *Executor) Position() int { return x.stream.Position() }

// Caches returns copies of what x keeps, by port, and nil for the other inputs.
func (x *Executor) Caches() (caches []*value.Value, err error) {
	err = x.turns.Between(&x.guard, func() (err error) {
		caches, err = x.stream.Caches()
		return err
	})
	return caches, err
}

// Reset makes the next run of a stream start afresh.
func (x *Executor) Reset() { x.stream.Reset() }

// runStream takes the zero Tensor for an input that is left out, and gives that for a linked output.
func (x *Executor) runStream(ctx context.Context) error {
	for i, v := range x.given {
		if v.Shape == nil && v.Data == nil && x.stream.Makes(i) {
			x.given[i] = nil
		}
	}
	if err := x.stream.Feed(x.given, x.lent); err != nil {
		return err
	}
	for _, l := range x.stream.Links {
		*x.Out[l.Output] = *x.lent[l.Output]
	}
	if err := x.compute(ctx); err != nil {
		return err
	}
	x.stream.Keep(x.Out)
	for _, l := range x.stream.Links {
		*x.Out[l.Output] = value.Value{}
	}
	return nil
}
