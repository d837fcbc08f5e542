package standalone

import (
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

const cacheLine = memory.Line

func address(memory []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(memory))) }

// reserve returns size bytes, which are those of old if it has room. They hold anything.
func (r *Runner) reserve(old []byte, size int64) []byte {
	if size < 0 || size > r.engine.maxBytes {
		failf("the run needs %d bytes at once, but the limit is %d", size, r.engine.maxBytes)
	}
	if int(size) > cap(old) {
		return memory.Aligned(int(size))
	}
	return old[:size]
}

// numbered returns entry n of a list that grows as needed.
func numbered[T any](list *[]T, n int) *T {
	for len(*list) <= n {
		var zero T
		*list = append(*list, zero)
	}
	return &(*list)[n]
}

type arena struct {
	memory  []byte
	regions [][]byte
}

// Arena divides arena n into regions of the given sizes, each on a cache line.
func (r *Runner) Arena(n int, sizes ...int64) [][]byte {
	a, total := numbered(&r.arenas, n), int64(0)
	for _, size := range sizes {
		total = Sum(total, size, cacheLine-1) &^ (cacheLine - 1)
	}
	a.memory, a.regions = r.reserve(a.memory, total), a.regions[:0]
	rest := a.memory
	for _, size := range sizes {
		a.regions, rest = append(a.regions, rest[:size:size]), rest[(size+cacheLine-1)&^(cacheLine-1):]
	}
	return a.regions
}

// Value returns the runner's nth value, with what it held last.
func (r *Runner) Value(n int) *value.Value {
	v := numbered(&r.values, n)
	if *v == nil {
		*v = new(value.Value)
	}
	return *v
}

func newValues(n int) []*value.Value {
	values := make([]*value.Value, n)
	for i := range values {
		values[i] = new(value.Value)
	}
	return values
}

// Allocate gives an output room for kernels to write in, and returns that.
func (r *Runner) Allocate(output *value.Value, size int64) []byte {
	output.Data = r.reserve(output.Data, size)
	return output.Data
}

// AsTensor makes v a tensor over the start of memory, and returns it.
func AsTensor(v *value.Value, memory []byte, elem dtype.Type, shape ...int64) *value.Value {
	v.Kind, v.Elem, v.Shape = value.Tensor, elem, v.Shape[:0]
	for _, d := range shape {
		if d != int64(int(d)) {
			Overflow()
		}
		v.Shape = append(v.Shape, int(d))
	}
	v.Data = memory[:v.Len()*elem.Size()]
	return v
}

// Assign copies v to an output. The items of a container never change, so they are shared.
func (r *Runner) Assign(output, v *value.Value) {
	output.Kind, output.Elem, output.Shape = v.Kind, v.Elem, append(output.Shape[:0], v.Shape...)
	copy(r.Allocate(output, int64(len(v.Data))), v.Data)
	output.Strings, output.Items = append(output.Strings[:0], v.Strings...), v.Items
}

// Fill writes sizes to an int64 tensor.
func Fill(memory []byte, values ...int64) { copy(View[int64](memory), values) }
