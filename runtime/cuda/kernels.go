package cuda

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/smelt/smelt/codegen/cudasrc"
	"github.com/smelt/smelt/runtime/cuda/internal/nvidia"
)

// sharedLimit is the most scratch memory that a block keeps in shared memory. With the 20 KiB that
// a kernel may use besides, it makes the 64 KiB that every GPU since Turing allows.
const sharedLimit = 44 << 10

// kernels are the functions of a program, for all its sessions.
type kernels struct {
	serial    uint64 // tells it from all others, as the driver's handles do not once they are closed
	gpu       *nvidia.GPU
	functions []*cudasrc.Function
	spare     map[int]bool // those that run only in a variant, or where cuBLAS cannot

	// Few launches need a spare function or 64-bit indices, so those are compiled when the first does.
	modules map[part]*module
}

// A part is the functions that are compiled together.
type part struct{ spare, wide bool }

type module struct {
	once    sync.Once
	loaded  *nvidia.Module
	handles map[int]nvidia.Kernel
	err     error
}

var serials atomic.Uint64

func loadKernels(gpu *nvidia.GPU, functions []*cudasrc.Function, spare map[int]bool) (*kernels, error) {
	k := &kernels{serial: serials.Add(1), gpu: gpu, functions: functions, spare: spare}
	k.modules = map[part]*module{{}: {}, {spare: true}: {}, {wide: true}: {}, {true, true}: {}}
	if err := k.module(part{}).err; err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

func (k *kernels) handle(i int, narrow bool) (nvidia.Kernel, error) {
	m := k.module(part{k.spare[i], !narrow})
	return m.handles[i], m.err
}

func (k *kernels) module(p part) *module {
	m := k.modules[p]
	m.once.Do(func() { m.err = k.load(m, p) })
	return m
}

func (k *kernels) load(m *module, p part) error {
	var members []int
	var functions []*cudasrc.Function
	for i, f := range k.functions {
		if k.spare[i] == p.spare {
			members, functions = append(members, i), append(functions, f)
		}
	}
	if members == nil {
		return nil
	}
	options := slices.Clone(cudasrc.Options)
	if !p.wide {
		options = append(options, cudasrc.NarrowIndex)
	}
	cubin, err := nvidia.Compile(cudasrc.Module(functions), k.gpu.Architecture, options)
	if err != nil {
		return err
	}
	if m.loaded, err = k.gpu.Load(cubin); err != nil {
		return err
	}
	m.handles = map[int]nvidia.Kernel{}
	for n, f := range functions {
		shared := 0
		if f.UsesScratch {
			shared = sharedLimit
		}
		if m.handles[members[n]], err = m.loaded.Kernel(f.Name, shared); err != nil {
			return err
		}
	}
	return nil
}

func (k *kernels) close() {
	for _, m := range k.modules {
		if m.loaded != nil {
			m.loaded.Close()
		}
	}
}
