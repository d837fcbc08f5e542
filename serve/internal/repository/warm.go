package repository

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/serve/internal/batch"
)

// A warm-up takes at most this long, and this many elements for an input.
const warmUpTime, warmUpElements = 10 * time.Second, 1 << 24

// warm runs the model on zeros, so that the first request finds its code and memory ready. Sizes
// are a guess, which a model is free to refuse: only a fault of smelt's own is an error.
func (m *Model) warm(ctx context.Context, log *slog.Logger) error {
	ctx, cancel := context.WithTimeout(ctx, warmUpTime)
	defer cancel()
	var err error
	for _, size := range []int{1, 64} { // the larger survives the strides of an image network
		if _, err = m.run(ctx, m.zeros(size)); err == nil || errors.Is(err, smelt.ErrInternal) {
			return err
		}
	}
	log.Info("the model is not warm, since it does not run on zeros", "because", err.Error())
	return nil
}

// zeros gives size to the free dims after the first axis. It leaves out an input that is too large.
func (m *Model) zeros(size int) batch.Values {
	inputs := batch.Values{}
	for _, port := range m.Inputs {
		shape := slices.Clone(port.Shape)
		for axis, n := range shape {
			if n < 0 && axis == 0 {
				shape[axis] = 1
			} else if n < 0 && strings.Contains(port.Name, "past") { // a decoder starts with an empty cache
				shape[axis] = 0
			} else if n < 0 {
				shape[axis] = size
			}
		}
		if n, err := value.Count(shape); err == nil && n <= warmUpElements {
			inputs[port.Name] = value.New(port.Elem, shape...)
		}
	}
	return inputs
}
