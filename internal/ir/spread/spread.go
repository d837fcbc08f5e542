// Package spread shares the compiler's own work among threads.
package spread

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"
)

// Each calls do for 0 to n-1, on as many goroutines as can run. It starts no more calls after a
// failure, and returns the error of the lowest number, which does not depend on timing.
func Each(n int, do func(i int) error) error {
	errs := make([]error, n)
	var taken atomic.Int64
	work := func() {
		for i := int(taken.Add(1)) - 1; i < n; i = int(taken.Add(1)) - 1 {
			if errs[i] = do(i); errs[i] != nil {
				taken.Store(int64(n))
			}
		}
	}
	var others sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), n) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
	return cmp.Or(errs...)
}
