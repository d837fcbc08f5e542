package library

import (
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/fault"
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

// Try is Parallel for work that can fail. Of several errors it returns that of the earliest task,
// so the message does not depend on threads.
func (e *Env) Try(tasks, grain int, do func(thread, first, last int) error) error {
	var earliest struct {
		sync.Mutex
		task int
		err  error
	}
	if err := e.Parallel(tasks, grain, func(thread, first, last int) {
		if err := do(thread, first, last); err != nil {
			earliest.Lock()
			defer earliest.Unlock()
			if earliest.err == nil || first < earliest.task {
				earliest.task, earliest.err = first, err
			}
		}
	}); err != nil {
		return err
	}
	return earliest.err
}

// serial returns an Env for use within a task: it has e's cancellation, and one thread.
func (e *Env) serial() *Env { return &Env{Stop: e.Stop} }

// stride is how many elements a simple loop covers between checks for cancellation, and so in a
// task: some tens of microseconds' worth.
const stride = 1 << 15

// Grain is how many tasks make a call of Parallel, if each takes so many simple steps.
func Grain(steps int) int { return 1 + stride/max(steps, 1) }

func ceilDiv(a, b int) int { return a/b + min(a%b, 1) }

type job func(thread, first, last int)

func (j job) Do(thread, first, last int) { j(thread, first, last) }

// Reserve accounts for count items of size bytes that the function is about to allocate, or
// refuses them. Only the calling goroutine may use it.
func (e *Env) Reserve(count, size int) error {
	if count < 0 || int64(count) > (MaxBytes-e.reserved)/int64(max(size, 1)) {
		return fault.Errorf(fault.ErrLimit, "%d items of %d bytes are too large: the limit is %d bytes", count, size, int64(MaxBytes))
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

// Clone reserves and returns a copy of a tensor. Strings share their bytes with the original.
func (e *Env) Clone(v *value.Value) (*value.Value, error) {
	if err := e.Reserve(v.Len(), elemBytes(v.Elem)); err != nil {
		return nil, err
	}
	return v.Clone(), nil
}

// Scratch reserves and returns count zeros.
func Scratch[T any](e *Env, count int) ([]T, error) {
	if err := e.Reserve(count, int(unsafe.Sizeof(*new(T)))); err != nil {
		return nil, err
	}
	return make([]T, count), nil
}

// Sizes in bytes, for Reserve.
const (
	intBytes    = int(unsafe.Sizeof(0))
	stringBytes = int(unsafe.Sizeof("")) // a pointer and a length
	valueBytes  = int(unsafe.Sizeof(value.Value{}))
)

func elemBytes(elem dtype.Type) int {
	if elem == dtype.String {
		return stringBytes
	}
	return elem.Size()
}
