// Package portable runs kernels in plain Go, on any machine and without executable memory.
//
// A kernel goes in and a tree of closures comes out. Each closure does one statement for a whole
// block of elements, so the cost of interpreting is shared by the lanes. What is the same in all
// lanes is computed in one, and index arithmetic is done in the outermost loop that it can be.
package portable

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// lanes is the length of a block. At 64 the call of a closure is a tenth of its work, and folding
// an accumulator still costs little beside a short row.
const lanes = 64

// A frame is the state of one call.
type frame struct {
	call   *kernel.Call
	ints   []int64  // the values of indices
	words  []uint64 // the registers
	active int      // the number of lanes in use: all of them, outside a vector loop
	failed bool
}

// frames serves all kernels, so that memory grows with the threads and not with the model.
var frames = sync.Pool{New: func() any { return new(frame) }}

type step func(*frame)

func (f *frame) run(steps []step) {
	for _, s := range steps {
		if s(f); f.failed {
			return
		}
	}
}

// A compiler holds what is known at one point of a kernel's text.
type compiler struct {
	kernel *kernel.Kernel
	scopes [][]step // the bodies that are open, from the whole call's inwards
	vector bool     // whether one of them is a vector loop's

	symbols   map[string]index
	numbered  map[operation]index
	constants map[int64]index
	ints      []int64 // what a frame's ints start as

	accumulators map[int]bool // whether each one's lanes may differ
	registers    map[int]*register
	words        int

	err error
}

// Compile makes k runnable. It fails only if k breaks the rules of the kernel IR.
func Compile(k *kernel.Kernel) (kernel.Func, error) {
	c := &compiler{
		kernel: k, scopes: [][]step{nil},
		symbols: map[string]index{}, numbered: map[operation]index{}, constants: map[int64]index{},
		accumulators: map[int]bool{}, registers: map[int]*register{},
		ints: make([]int64, k.Params+2),
	}
	for i := range k.Params {
		c.name(kernel.Param(i), index{slot: i})
	}
	first, last := k.Params, k.Params+1
	c.findAccumulators(k.Body, false)
	c.scalarLoop(kernel.Task, first, last, k.Body)
	if c.err != nil {
		return nil, c.err
	}
	steps, ints, words := c.scopes[0], c.ints, c.words
	return func(call *kernel.Call) {
		f := frames.Get().(*frame)
		if len(f.words) < words {
			f.words = make([]uint64, words)
		}
		f.call, f.ints, f.active, f.failed = call, append(f.ints[:0], ints...), lanes, false
		copy(f.ints, unsafe.Slice(call.Params, first))
		f.ints[first], f.ints[last] = call.First, call.Last
		f.run(steps)
		f.call = nil
		frames.Put(f)
	}, nil
}

func (c *compiler) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf("a kernel is malformed: "+format, args...)
	}
}

func (c *compiler) depth() int { return len(c.scopes) - 1 }

func (c *compiler) emit(s step) { c.emitAt(c.depth(), s) }

// emitAt puts s just before the open loop of the scope at a depth.
func (c *compiler) emitAt(depth int, s step) { c.scopes[depth] = append(c.scopes[depth], s) }

func (c *compiler) statement(s kernel.Stmt) {
	switch s := s.(type) {
	case *kernel.Loop:
		if from, to := c.uniform(s.From), c.uniform(s.To); s.Vector {
			c.vectorLoop(s.Var, from, to, s.Body)
		} else {
			c.scalarLoop(s.Var, from, to, s.Body)
		}
	case *kernel.Let:
		c.name(s.Var, c.index(s.Value))
	case *kernel.Compute:
		c.compute(s)
	case *kernel.Index:
		c.indexValue(s)
	case *kernel.Load:
		c.load(s)
	case *kernel.Store:
		c.store(s)
	case *kernel.Lookup:
		c.lookup(*s, unguarded)
	case *kernel.Accumulate:
		c.accumulate(s)
	case *kernel.Fold:
		c.fold(s)
	case *kernel.Contract:
		c.contract(s)
	case *kernel.BlockContract:
		c.blockContract(s)
	}
}

// body compiles the statements of a loop, whose variable has the value v.
func (c *compiler) body(variable dim.Expr, v index, body []kernel.Stmt) []step {
	c.scopes = append(c.scopes, nil)
	v.depth = c.depth()
	c.name(variable, v)
	for _, s := range body {
		c.statement(s)
	}
	steps := c.scopes[v.depth]
	c.scopes = c.scopes[:v.depth]
	delete(c.symbols, variable.String())
	return steps
}

func (c *compiler) scalarLoop(variable dim.Expr, from, to int, body []kernel.Stmt) {
	slot := c.slots(1)
	steps := c.body(variable, index{slot: slot}, body)
	c.emit(func(f *frame) {
		for i, end := f.ints[from], f.ints[to]; i < end && !f.failed; i++ {
			f.ints[slot] = i
			f.run(steps)
		}
	})
}

func (c *compiler) vectorLoop(variable dim.Expr, from, to int, body []kernel.Stmt) {
	if c.vector {
		c.fail("the vector loop over %v is inside another", variable)
	}
	slot, one := c.slots(1), c.constant(1)
	c.vector = true
	steps := c.body(variable, index{form: ramp, slot: slot, stride: one.slot}, body)
	c.vector = false
	c.emit(func(f *frame) {
		for i, end := f.ints[from], f.ints[to]; i < end && !f.failed; i += lanes {
			f.ints[slot], f.active = i, int(min(lanes, end-i))
			f.run(steps)
		}
		f.active = lanes
	})
}
