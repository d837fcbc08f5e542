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

// Reset makes the next run of a stream start afresh.
func (x *Executor) Reset() { x.stream.Reset() }

// runStream takes a linked input for left out if it is the zero Tensor, and gives that for a linked output.
func (x *Executor) runStream(ctx context.Context) error {
	for _, l := range x.stream.Links {
		if v := x.given[l.Input]; v.Shape == nil && v.Data == nil {
			x.given[l.Input] = nil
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
