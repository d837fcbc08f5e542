package nvidia

import (
	"fmt"
	"unsafe"
)

var (
	cuModuleLoadData    = driver.function("cuModuleLoadData", "CUmodule*, const void*")
	cuModuleUnload      = driver.function("cuModuleUnload", "CUmodule")
	cuModuleGetFunction = driver.function("cuModuleGetFunction", "CUfunction*, CUmodule, const char*")
	cuLaunchKernel      = driver.function("cuLaunchKernel",
		"CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, void**, void**")
)

// Module is compiled kernels that are loaded on the GPU.
type Module struct {
	gpu    *GPU
	handle uintptr
}

// Load loads what Compile gave.
func (g *GPU) Load(image []byte) (*Module, error) {
	g.quiet.Lock()
	defer g.quiet.Unlock()
	m := &Module{gpu: g}
	if err := g.do(cuModuleLoadData, uintptr(unsafe.Pointer(&m.handle)), uintptr(unsafe.Pointer(&image[0]))); err != nil {
		return nil, fmt.Errorf("the GPU does not take the compiled kernels: %w", err)
	}
	return m, nil
}

// Close unloads the module. No stream may have work left that uses it.
func (m *Module) Close() {
	m.gpu.quiet.Lock()
	defer m.gpu.quiet.Unlock()
	m.gpu.call(cuModuleUnload, m.handle)
}

// Kernel is a __global__ function of a module.
type Kernel uintptr

// Kernel finds a function.
func (m *Module) Kernel(name string) (Kernel, error) {
	m.gpu.quiet.Lock()
	defer m.gpu.quiet.Unlock()
	var k Kernel
	err := m.gpu.do(cuModuleGetFunction, uintptr(unsafe.Pointer(&k)), m.handle, uintptr(unsafe.Pointer(cString(name))))
	return k, err
}

// Grid is the threads of a launch: Blocks of X by Y, each with Shared bytes of dynamic shared memory.
type Grid struct{ Blocks, X, Y, Shared int }

// Launch starts a kernel. The driver takes as many of each argument's low bytes as the kernel wants.
func (s *Stream) Launch(k Kernel, grid Grid, args []uint64) error {
	s.arguments = s.arguments[:0]
	for i := range args {
		s.arguments = append(s.arguments, &args[i])
	}
	return s.do(cuLaunchKernel, uintptr(k), uintptr(grid.Blocks), 1, 1, uintptr(grid.X), uintptr(grid.Y), 1,
		uintptr(grid.Shared), s.handle, uintptr(unsafe.Pointer(unsafe.SliceData(s.arguments))), 0)
}
