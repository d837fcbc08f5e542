package cuda

import (
	"errors"
	"runtime"
	"sync"
	"weak"

	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/runtime/cuda/internal/nvidia"
)

// blocks holds the function that frees each block which is not freed yet.
var blocks sync.Map // of weak.Pointer[value.Block] to func()

// allocate returns a block that is freed when nothing refers to it. The collector feels no pressure
// from device memory, so when that runs out it is asked to look.
func allocate(gpu *nvidia.GPU, bytes int64) (*value.Block, error) {
	address, err := gpu.Alloc(bytes)
	if errors.Is(err, nvidia.ErrNoMemory) {
		collect()
		address, err = gpu.Alloc(bytes)
	}
	if err != nil {
		return nil, err
	}
	block := &value.Block{Address: uint64(address), Size: bytes}
	key := weak.Make(block)
	free := sync.OnceFunc(func() {
		gpu.Free(address)
		blocks.Delete(key)
	})
	blocks.Store(key, free)
	runtime.AddCleanup(block, func(free func()) { free() }, free)
	block.Free = func() {
		block.Address, block.Size = 0, 0
		free()
	}
	return block, nil
}

// collect frees the blocks that nothing refers to, without waiting for their cleanups.
func collect() {
	runtime.GC()
	blocks.Range(func(block, free any) bool {
		if block.(weak.Pointer[value.Block]).Value() == nil {
			free.(func())()
		}
		return true
	})
}

func at(r value.Span) nvidia.Pointer { return nvidia.Pointer(r.Address()) }
