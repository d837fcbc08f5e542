// Package device runs a plan's kernels on a GPU. A back end gives a Program and its Queues, and New
// makes of those the runner.Device that package runner needs.
package device

import (
	"errors"

	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/support/value"
)

// LoadCUDA compiles a program that was lowered for plan.GPU. Package runtime/cuda replaces it, so
// that only a program which imports that one links the driver.
var LoadCUDA = func(*plan.Program, *settings.Settings) (Program, error) {
	return nil, errNoCUDA
}

// Usages asks NVIDIA's compiler what each kernel of a source takes. Package runtime/cuda replaces it too.
var Usages = func(source string, architecture int, options []string) (map[string]Usage, error) {
	return nil, errNoCUDA
}

// Usage is a thread's registers and the bytes that do not fit in them, and a block's static shared memory.
type Usage = struct{ Registers, Spilled, Shared int }

var errNoCUDA = errors.New(`the target "cuda" is not in this program: import smelt's package runtime/cuda, and build without the tag nocuda`)

// Download copies a tensor from the GPU to the host. Package runtime/cuda sets it.
var Download func(*value.Value) (*value.Value, error)

// Program is a program's kernels and weights, on the device.
type Program interface {
	// Constant returns where the elements of one of the plan's constants lie, if a kernel may read them.
	Constant(*value.Value) (value.Span, bool)
	NewQueue() (Queue, error)
	// Close also closes the queues, and frees the blocks that they hold.
	Close() error
}

// Queue does work in order, for one goroutine. It may put work off until Finish or Download.
type Queue interface {
	// Alloc returns a block. Unless it is for the caller of the run to keep, it lives no longer than the
	// queue, and may be freed while work that uses it is still to be done.
	Alloc(bytes int64, keep bool) (*value.Block, error)
	Upload(to value.Span, from []byte) error
	Download(to []byte, from value.Span) error
	Copy(to, from value.Span) error
	Launch(*Launch) error
	// Finish waits for all work. If a kernel met a bad index, it returns that and the launch's Tag.
	Finish() (fault kernel.Fault, tag int, err error)
	// Close may be called more than once, and from any goroutine once the queue is idle.
	Close() error
}

// Launch is a plan.Launch with numbers for its dims.
type Launch struct {
	Kernel, Tag    int
	Buffers        []uint64
	Params         []int64
	Tasks, Scratch int64
}
