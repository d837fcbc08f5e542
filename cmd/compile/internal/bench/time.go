// Package bench times runs, and the kernels within them.
package bench

import (
	"slices"
	"time"

	"github.com/smelt/smelt/internal/support/clock"
)

// Time warms run up, and then calls it for that many seconds and three times at least. It returns
// how long each call took, in ascending order.
func Time(seconds float64, run func() error) ([]time.Duration, error) {
	for range 2 {
		if err := run(); err != nil {
			return nil, err
		}
	}
	var times []time.Duration
	start := clock.Now()
	for before := time.Duration(0); len(times) < 3 || before.Seconds() < seconds; {
		if err := run(); err != nil {
			return nil, err
		}
		now := clock.Now() - start
		times, before = append(times, now-before), now
	}
	slices.Sort(times)
	return times, nil
}
