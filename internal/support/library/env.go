package library

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/pool"
	"github.com/smelt/smelt/internal/support/value"
)

// Env is what a run lends to a library function: its threads, its cancellation and its memory
// limit. The zero Env has one thread, is never cancelled, and has only the limit of MaxBytes.
// It serves one call at a time.
type Env struct {
	Client *pool.Client    // nil for the calling goroutine alone
	Stop   <-chan struct{} // once it is closed, a function soon returns pool.ErrStopped

	// Afford is asked before each allocation whether the call may hold that many bytes in all:
	// its results and its scratch memory so far, with the bytes of new strings. It may be nil.
	Afford func(bytes int64) error

	reserved int64
}

// MaxBytes is the most that one call may allocate: 8 GiB, where an int can hold that.
const MaxBytes = min(8<<30, math.MaxInt)

// Call runs f, starting from no reserved memory.
func (e *Env) Call(f Func, args ...*value.Value) ([]*value.Value, error) {
	e.reserved = 0
	return f(e, args)
}

// Threads is the most threads that work on one Parallel.
func (e *Env) Threads() int {
	if e.Client == nil {
		return 1
	}
	return e.Client.Threads()
}

// Stopped returns pool.ErrStopped if the run is cancelled. Any thread may call it, and a function
// does so about every 100 µs.
func (e *Env) Stopped() error {
	select {
	case <-e.Stop:
		return pool.ErrStopped
	default:
		return nil
	}
}

// Parallel does tasks 0 to tasks-1 on the run's threads, grain of them to a call of do, and
// checks for cancellation between calls. thread is below Threads, and so can index scratch memory.
// do must not reserve memory, or call Parallel.
func (e *Env) Parallel(tasks, grain int, do func(thread, first, last int)) error {
	grain = max(grain, 1)
	if e.Client != nil && tasks > grain {
		return e.Client.Run(job(do), tasks, grain, e.Stop)
	}
	for first := 0; first < tasks; first += min(grain, tasks-first) {
		if err := e.Stopped(); err != nil {
			return err
		}
		do(0, first, first+min(grain, tasks-first))
	}
	return nil
}

type job func(thread, first, last int)

func (j job) Do(thread, first, last int) { j(thread, first, last) }

// Reserve accounts for count items of size bytes that the function is about to allocate, or
// refuses them. Only the calling goroutine may use it.
func (e *Env) Reserve(count, size int) error {
	if count < 0 || int64(count) > (MaxBytes-e.reserved)/int64(max(size, 1)) {
		return fmt.Errorf("%d items of %d bytes are too large: the limit is %d bytes", count, size, int64(MaxBytes))
	}
	bytes := int64(count) * int64(size)
	if e.Afford != nil {
		if err := e.Afford(e.reserved + bytes); err != nil {
			return err
		}
	}
	e.reserved += bytes
	return memory.Obtainable(bytes)
}

// Result reserves and returns a tensor of zeros.
func (e *Env) Result(elem dtype.Type, shape ...int) (*value.Value, error) {
	count, err := value.Count(shape)
	if err == nil {
		err = e.Reserve(count, elemBytes(elem))
	}
	if err != nil {
		return nil, err
	}
	return value.New(elem, slices.Clone(shape)...), nil
}

// Scratch reserves and returns count zeros.
func Scratch[T any](e *Env, count int) ([]T, error) {
	if err := e.Reserve(count, int(unsafe.Sizeof(*new(T)))); err != nil {
		return nil, err
	}
	return make([]T, count), nil
}

// elemBytes is the size of an element, which for a string is that of a pointer and a length.
func elemBytes(elem dtype.Type) int {
	if elem == dtype.String {
		return int(unsafe.Sizeof(""))
	}
	return elem.Size()
}
