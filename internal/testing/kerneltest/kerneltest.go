// Package kerneltest tests back ends: it holds seeded kernels that cover the kernel IR, their
// inputs, and an interpreter that says, one element at a time, what they must give.
//
// Sums and products are of small whole numbers, so every order gives the same bits. Only the
// function leaves have a tolerance.
package kerneltest

import (
	"bytes"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"testing"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/testing/fence"
)

// Case is a kernel and the launches to try it on.
type Case struct {
	Name      string // such as "leaf/add/float32"
	Kernel    *kernel.Kernel
	Launches  []Launch
	Tolerance float64 // the relative error allowed in floats, or 0 for none
	Slack     float64 // and the absolute error
}

// Launch holds the arguments of a kernel.
type Launch struct {
	Params  []int64
	Tasks   int
	Scratch int      // in bytes
	Buffers []Buffer // each just large enough; outputs start as noise
}

// Buffer is the contents of a tensor.
type Buffer struct {
	Type dtype.Type
	Data []byte
}

// Cases returns the same cases every time.
func Cases() []Case {
	return slices.Concat(leafCases(), castCases(), accessCases(), guardCases(), lookupCases(), reductionCases(), contractCases(), blockCases(),
		[]Case{write(OnlyForCPUs+"loop bound from data", boundFromData)})
}

// Run checks a back end for the CPU on every case, as subtests. compile may return a nil Func to
// decline a kernel. Each launch runs twice where pages can be protected: with its buffers just
// after an inaccessible page, and just before one.
func Run(t *testing.T, compile func(*kernel.Kernel) (kernel.Func, error)) {
	for _, c := range Cases() {
		t.Run(c.Name, func(t *testing.T) {
			f, err := compile(c.Kernel)
			if err != nil {
				t.Fatalf("%v\n%v", err, c.Kernel)
			} else if f == nil {
				t.Skip("the back end declines this kernel")
			}
			for _, atEnd := range []bool{false, true} {
				if err := c.Check(func(l Launch) (kernel.Fault, error) { return l.call(f, atEnd) }); err != nil {
					t.Fatalf("%v\n%v", err, c.Kernel)
				}
			}
		})
	}
}

// Check gives run a copy of each launch, whose buffers it must update, and returns the first
// difference from the interpreter. After a fault the buffers are not compared.
func (c Case) Check(run func(Launch) (kernel.Fault, error)) error {
	for _, l := range c.Launches {
		got, want := l.clone(), l.clone()
		fault, err := run(got)
		if err == nil {
			if wantFault := Interpret(c.Kernel, want); fault != wantFault {
				err = fmt.Errorf("the fault is %+v, want %+v", fault, wantFault)
			} else if fault.Site == 0 {
				err = c.compare(got, want)
			}
		}
		if err != nil {
			return fmt.Errorf("with params %v: %w", l.Params, err)
		}
	}
	return nil
}

func (l Launch) clone() Launch {
	l.Buffers = slices.Clone(l.Buffers)
	for i, b := range l.Buffers {
		l.Buffers[i].Data = bytes.Clone(b.Data)
	}
	return l
}

// call runs the first task alone and the others together.
func (l Launch) call(f kernel.Func, atEnd bool) (fault kernel.Fault, err error) {
	pointers := make([]unsafe.Pointer, len(l.Buffers))
	for i, b := range l.Buffers {
		memory, release := fence.Block(len(b.Data), atEnd)
		defer release()
		copy(memory, b.Data)
		defer copy(b.Data, memory)
		pointers[i] = unsafe.Pointer(unsafe.SliceData(memory))
	}
	scratch, release := fence.Block((l.Scratch+63)&^63, atEnd)
	defer release()
	copy(scratch, bytes.Repeat([]byte{0xa5}, len(scratch)))

	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the kernel panics: %v", p)
		}
	}()
	call := kernel.Call{Buffers: unsafe.SliceData(pointers), Params: unsafe.SliceData(l.Params), Scratch: unsafe.Pointer(unsafe.SliceData(scratch))}
	for _, tasks := range [][2]int{{0, min(1, l.Tasks)}, {1, l.Tasks}} {
		if call.First, call.Last = int64(tasks[0]), int64(tasks[1]); call.First < call.Last && call.Fault.Site == 0 {
			f(&call)
		}
	}
	return call.Fault, nil
}

func (c Case) compare(got, want Launch) error {
	for n, w := range want.Buffers {
		t, size := w.Type, w.Type.Size()
		for i := range len(w.Data) / size {
			a, b := got.Buffers[n].Data[i*size:][:size], w.Data[i*size:][:size]
			if bytes.Equal(a, b) {
				continue
			}
			if !t.IsFloat() {
				return fmt.Errorf("b%d[%d] has the bytes %x, want %x", n, i, a, b)
			}
			if x, y := t.Float(t.Load(a, 0)), t.Float(t.Load(b, 0)); !c.near(t, x, y) {
				return fmt.Errorf("b%d[%d] is %v, want %v", n, i, x, y)
			}
		}
	}
	return nil
}

// near takes any NaN for any other. With a tolerance, a subnormal may be flushed to zero.
func (c Case) near(t dtype.Type, got, want float64) bool {
	tiny := 0x1p-126
	if t == dtype.Float64 {
		tiny = 0x1p-1022
	}
	return math.IsNaN(got) && math.IsNaN(want) ||
		c.Tolerance > 0 && !math.IsInf(want, 0) && math.Abs(got-want) <= c.Tolerance*math.Abs(want)+tiny+c.Slack
}
