// Package standalone is what an emitted package needs at run time, beside its kernels and its plan.
//
// Nothing here is linked into smelt's own runtime. Package gosource copies from its source the
// declarations that a model uses, with the first letter of each exported name in lower case. So it
// imports only the standard library, and packages of ours that do the same.
//
// A plan reads as straight-line code: a step that fails panics with a failure, and Finish makes an
// error of that. It calls some functions thousands of times, and those are marked not to be inlined,
// which keeps its build short.
package standalone

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/pool"
	"github.com/smelt/smelt/internal/support/value"
)

// Engine is what the sessions of a model share.
type Engine struct {
	pool     *pool.Pool
	weights  [][]byte
	maxBytes int64
	closed   atomic.Bool
}

// defaultMaxBytes is above what real models need, and below what ends a process on most machines.
const defaultMaxBytes = 8 << 30

// NewEngine starts the threads of a model. They end with Close, or once the engine is garbage.
func NewEngine(weights [][]byte, threads int, maxBytes int64) *Engine {
	if maxBytes <= 0 {
		maxBytes = defaultMaxBytes
	}
	e := &Engine{pool: pool.New(threads), weights: weights, maxBytes: min(maxBytes, math.MaxInt/2)}
	runtime.AddCleanup(e, (*pool.Pool).Close, e.pool)
	return e
}

// Close ends the threads. Runs in progress finish, and later ones fail.
func (e *Engine) Close() {
	e.closed.Store(true)
	e.pool.Close()
}

// WeightsFile describes the file that holds a model's weights.
type WeightsFile struct {
	Size     int64
	Checksum uint32     // CRC-32, as in zip files
	Spans    [][2]int64 // where each weight starts and ends
}

// Read returns the weights in the file at path.
func (w *WeightsFile) Read(path string) ([][]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the model's weights: %w", err)
	}
	defer file.Close()
	if w.Size >= math.MaxInt-cacheLine {
		return nil, errors.New("the model's weights are too large for this machine")
	}
	data := memory.Aligned(int(w.Size) + 1) // A longer file fills the last byte.
	n, err := io.ReadFull(file, data)
	if err != nil && err != io.EOF && err != io.ErrUnexpectedEOF {
		return nil, fmt.Errorf("cannot read the model's weights: %w", err)
	}
	if int64(n) != w.Size || crc32.ChecksumIEEE(data[:n]) != w.Checksum {
		return nil, fmt.Errorf("%s is not the file of weights that was emitted with this package", path)
	}
	return w.Split(unsafe.String(&data[0], n)), nil
}

// Split returns the weights in the contents of the file. It copies those only if they do not start
// on a cache line.
func (w *WeightsFile) Split(contents string) [][]byte {
	data := unsafe.Slice(unsafe.StringData(contents), len(contents))
	if address(data)%cacheLine != 0 {
		data = append(memory.Aligned(len(data))[:0], data...)
	}
	weights := make([][]byte, len(w.Spans))
	for i, span := range w.Spans {
		weights[i] = data[span[0]:span[1]:span[1]]
	}
	return weights
}

// Runner holds the memory of one session, and does the steps of its plan.
type Runner struct {
	Weights [][]byte

	engine *Engine
	client *pool.Client
	ctx    context.Context
	done   <-chan struct{}
	launch launch

	// These are numbered by the plan, and keep their memory from one run to the next.
	arenas []arena
	values []*value.Value
	loops  []*LoopState

	inputs, outputs []*value.Value
}

// NewRunner returns a runner for a plan with so many inputs and outputs.
func (e *Engine) NewRunner(inputs, outputs int) *Runner {
	return &Runner{
		Weights: e.weights, engine: e, client: e.pool.NewClient(), launch: launch{calls: make([]workerCall, e.pool.Threads())},
		inputs: newValues(inputs), outputs: newValues(outputs),
	}
}

// Begin starts a run, and returns the values to fill with its inputs, and with memory for its outputs.
func (r *Runner) Begin(ctx context.Context) (inputs, outputs []*value.Value) {
	if r.engine.closed.Load() {
		panic(failure{errors.New("the model is closed")})
	}
	r.ctx, r.done = ctx, ctx.Done()
	r.poll()
	return r.inputs, r.outputs
}

// Finish, when deferred, ends a run and gives its error.
func (r *Runner) Finish(err *error) {
	for _, values := range [...][]*value.Value{r.inputs, r.outputs} {
		for _, v := range values {
			*v = value.Value{}
		}
	}
	r.ctx, r.done = nil, nil
	switch cause := recover().(type) {
	case nil:
	case failure:
		*err = cause.err
	default:
		*err = fmt.Errorf("the run failed: %v", cause)
	}
}

func (r *Runner) poll() {
	select {
	case <-r.done:
		panic(failure{r.ctx.Err()})
	default:
	}
}

type failure struct{ err error }

func failf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

// Succeed ends the run if the step that label names gave an error.
func Succeed(label string, err error) {
	if err != nil {
		failf("%s: %w", label, err)
	}
}

// Call runs a function of the library.
func (r *Runner) Call(label string, f library.Func, args ...*value.Value) []*value.Value {
	r.poll()
	env := library.Env{Client: r.client, Stop: r.done, Afford: r.afford}
	results, err := env.Call(f, args...)
	r.poll()
	Succeed(label, err)
	return results
}

func (r *Runner) afford(bytes int64) error {
	if bytes > r.engine.maxBytes {
		return fmt.Errorf("the run needs %d bytes at once, but the limit is %d", bytes, r.engine.maxBytes)
	}
	return nil
}
