package runner

import (
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// Memory is one side on which a tensor's elements can lie: a value's Data, or its Device.
type Memory interface {
	// Room is how many bytes v can hold on this side, or -1 if it has no block yet and needs one.
	Room(v *value.Value) int64
	// Alloc gives v a new block. One that is for the caller of the run must outlive the runner.
	Alloc(v *value.Value, bytes int64, forCaller bool) error
	// Free gives up v's block, which nothing else uses.
	Free(v *value.Value)
	// Slice puts the elements of to in a part of from's block. The two may be one value.
	Slice(to, from *value.Value, offset, bytes int64)
}

// Device is what runs the kernels for one runner: the CPU's threads, or a queue of a GPU. It does
// its work in order, but may put it off until Wait.
type Device interface {
	Memory // in which its kernels work
	// Workers is how many tasks need scratch memory at once.
	Workers() int
	// Launch runs a kernel on the buffers and sizes of f.
	Launch(f *Frame, l *Launch) error
	// Copy copies elements to the side that to.Where names, on which to has room for them.
	Copy(to, from *value.Value) error
	// Wait returns when all work is done, and says if that failed.
	Wait() error
}

// hostMemory is Go's.
type hostMemory struct{ allocate func(bytes int) []byte }

func (*hostMemory) Room(v *value.Value) int64 { return int64(cap(v.Data)) }

func (h *hostMemory) Alloc(v *value.Value, bytes int64, _ bool) error {
	if err := memory.Obtainable(bytes); err != nil {
		return err
	}
	if h.allocate != nil {
		v.Data = h.allocate(int(bytes))
	} else {
		v.Data = memory.Aligned(int(bytes))
	}
	return nil
}

func (*hostMemory) Free(v *value.Value) {
	memory.Release(v.Data[:cap(v.Data)])
	v.Data = nil
}

func (h *hostMemory) Slice(to, from *value.Value, offset, bytes int64) {
	if to.Where = value.OnHost; h.allocate != nil && (to != from || bytes != h.Room(to)) {
		to.Data = h.allocate(int(bytes))[:bytes]
	} else {
		to.Data = from.Data[offset : offset+bytes]
	}
}
