// Package execmem runs generated code in this process.
//
// In go the bytes of programs, and out comes a function for each. Their pages are filled and then
// made executable, and are never both. docs/back-end.md has the rules that the code must keep.
package execmem

import (
	"fmt"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/kernel"
)

const cacheLine = 64

// Region is executable memory.
type Region struct {
	memory  []byte
	entries []int
}

// Load copies programs into executable memory, each on a cache line of its own.
func Load(programs [][]byte) (*Region, error) {
	r, size := &Region{entries: make([]int, len(programs))}, 0
	for i, code := range programs {
		r.entries[i], size = size, (size+len(code)+cacheLine-1)&^(cacheLine-1)
	}
	var err error
	if r.memory, err = allocate(size); err != nil {
		return nil, fmt.Errorf("cannot get memory for generated code: %w", err)
	}
	for i, code := range programs {
		copy(r.memory[r.entries[i]:], code)
	}
	if err := seal(r.memory); err != nil {
		r.Close()
		return nil, fmt.Errorf("cannot make generated code executable: %w", err)
	}
	flush(&r.memory[0], size)
	return r, nil
}

// Func returns the ith program, which must not be called after Close.
func (r *Region) Func(i int) kernel.Func {
	entry := unsafe.Pointer(&r.memory[r.entries[i]])
	return func(c *kernel.Call) { call(entry, c) }
}

// Close gives the memory back.
func (r *Region) Close() error {
	memory := r.memory
	if r.memory = nil; memory == nil {
		return nil
	}
	return release(memory)
}
