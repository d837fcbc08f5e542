package kernel

import "unsafe"

// Call holds the arguments of a kernel. Generated code knows its layout.
type Call struct {
	Buffers     *unsafe.Pointer // the first of Kernel.Buffers
	Params      *int64          // the first of Kernel.Params
	Scratch     unsafe.Pointer
	First, Last int64 // the tasks to run: First up to, but not including, Last
	Fault       Fault // written only if a Lookup fails
}

// Fault describes an index from data that was out of range.
type Fault struct {
	Site  int64 // the Lookup's, or 0 if none failed
	Index int64 // as it was read
}

// Func is a kernel made runnable. It may be called from many goroutines, each with its own Call,
// and once warm it allocates nothing.
type Func func(*Call)
