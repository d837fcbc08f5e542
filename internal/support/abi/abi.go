// Package abi says how a kernel on the CPU is called, whether it is machine code or Go.
//
// It imports only the standard library, since emitted packages carry a copy of its source.
package abi

import "unsafe"

// Func is a kernel made runnable. It may be called from many goroutines, each with its own Call,
// and once warm it allocates nothing.
type Func func(*Call)

// Call holds the arguments of a kernel. Machine code knows the layout of the fields up to Fault.
type Call struct {
	Buffers     *unsafe.Pointer // the first of the kernel's buffers
	Params      *int64          // the first of its parameters
	Scratch     unsafe.Pointer
	First, Last int64 // the tasks to run: First up to, but not including, Last
	Fault       Fault // written only if a lookup fails

	// Args is for kernels in Go source, which check each access against a length.
	Args *Args
}

// Fault describes an index from data that was out of range.
type Fault struct {
	Site  int64 // the lookup's, or 0 if none failed
	Index int64 // as it was read
}

// Args are the arguments that all calls of one launch share.
type Args struct {
	Buffers []unsafe.Pointer
	Lengths []int // of the buffers, in bytes
	Params  []int64
	Scratch int // bytes, for each call
}

// Buffer returns the memory of the ith buffer.
func (c *Call) Buffer(i int) []byte {
	return unsafe.Slice((*byte)(c.Args.Buffers[i]), c.Args.Lengths[i])
}

// Param returns the ith parameter.
func (c *Call) Param(i int) int64 { return c.Args.Params[i] }

// ScratchBytes returns the call's scratch memory.
func (c *Call) ScratchBytes() []byte { return unsafe.Slice((*byte)(c.Scratch), c.Args.Scratch) }

// Lookup returns an index from data as one from 0 to extent-1, or notes that it is not and returns -1.
func (c *Call) Lookup(site, index, extent int64) int64 {
	switch {
	case index < -extent || index >= extent:
		c.Fault = Fault{site, index}
		return -1
	case index < 0:
		return index + extent
	}
	return index
}
