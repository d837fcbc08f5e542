package nvidia

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"unsafe"
)

var (
	driver = library{header: "cuda.h", result: "CUresult"}

	cuInit                   = driver.function("cuInit", "unsigned")
	cuDriverGetVersion       = driver.function("cuDriverGetVersion", "int*")
	cuGetErrorName           = driver.function("cuGetErrorName", "CUresult, const char**")
	cuGetErrorString         = driver.function("cuGetErrorString", "CUresult, const char**")
	cuDeviceGet              = driver.function("cuDeviceGet", "int*, int")
	cuDeviceGetName          = driver.function("cuDeviceGetName", "char*, int, int")
	cuDeviceGetAttribute     = driver.function("cuDeviceGetAttribute", "int*, CUdevice_attribute, int")
	cuDevicePrimaryCtxRetain = driver.function("cuDevicePrimaryCtxRetain", "CUcontext*, int")
	cuCtxSetCurrent          = driver.function("cuCtxSetCurrent", "CUcontext")
	cuMemGetInfo             = driver.function("cuMemGetInfo_v2", "size_t*, size_t*")
	cuMemAlloc               = driver.function("cuMemAlloc_v2", "unsigned long long*, size_t")
	cuMemFree                = driver.function("cuMemFree_v2", "unsigned long long")

	outOfMemory = driver.constant("CUDA_ERROR_OUT_OF_MEMORY", 2)
	noDevice    = driver.constant("CUDA_ERROR_NO_DEVICE", 100)

	multiprocessorCount = driver.constant("CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT", 16)
	memoryKilohertz     = driver.constant("CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE", 36)
	memoryBusBits       = driver.constant("CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH", 37)
	capabilityMajor     = driver.constant("CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR", 75)
	capabilityMinor     = driver.constant("CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR", 76)
)

// GPU is the first device that CUDA_VISIBLE_DEVICES leaves, with its primary context, which it
// shares with any other user of CUDA in the process. It is safe for many goroutines.
type GPU struct {
	Name            string
	Architecture    int // 80 for sm_80
	Multiprocessors int
	Bandwidth       float64 // the memory's peak, in bytes a second
	Release         Release // the newest that the driver runs

	context [1]uintptr // as the arguments of a call, which would otherwise allocate
	// quiet is held while a stream is captured, and by the calls that may wait for the whole
	// device, which would invalidate the capture.
	quiet sync.Mutex
}

// Release is a version of CUDA.
type Release struct{ Major, Minor int }

func (r Release) String() string { return fmt.Sprintf("%d.%d", r.Major, r.Minor) }

const (
	// oldestMajor is the first release of CUDA that has all that is bound here, and newestMajor the
	// last that is looked for where there is no driver to ask.
	oldestMajor, newestMajor = 12, 13
	// oldestArchitecture is the first with a dot product of bytes.
	oldestArchitecture = 61
)

// Open returns the GPU, which then stays open.
var Open = sync.OnceValues(func() (*GPU, error) {
	if err := driver.load(slices.Values(append(listedPlaces("libcuda.so.1"), "libcuda.so.1")), nil); err != nil {
		return nil, fmt.Errorf("the NVIDIA driver cannot be loaded: %w", err)
	}
	var version, device int32
	if result := cuInit.call(0); result == noDevice {
		return nil, fmt.Errorf("there is no CUDA device: %w", cuInit.failure(result))
	} else if result != 0 {
		return nil, fmt.Errorf("the NVIDIA driver does not start: %w", cuInit.failure(result))
	}
	g, name := &GPU{}, make([]byte, 256)
	var err error
	check := func(f *function, result uintptr) {
		if err == nil {
			err = f.failure(result)
		}
	}
	attribute := func(which uintptr) int {
		var n int32
		check(cuDeviceGetAttribute, cuDeviceGetAttribute.call(uintptr(unsafe.Pointer(&n)), which, uintptr(device)))
		return int(n)
	}
	check(cuDriverGetVersion, cuDriverGetVersion.call(uintptr(unsafe.Pointer(&version))))
	check(cuDeviceGet, cuDeviceGet.call(uintptr(unsafe.Pointer(&device)), 0))
	check(cuDeviceGetName, cuDeviceGetName.call(uintptr(unsafe.Pointer(&name[0])), uintptr(len(name)-1), uintptr(device)))
	check(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain.call(uintptr(unsafe.Pointer(&g.context)), uintptr(device)))
	g.Name, g.Release = goString(&name[0]), Release{int(version / 1000), int(version % 1000 / 10)}
	g.Architecture = 10*attribute(capabilityMajor) + attribute(capabilityMinor)
	g.Multiprocessors = attribute(multiprocessorCount)
	g.Bandwidth = 2 * 1000 * float64(attribute(memoryKilohertz)) * float64(attribute(memoryBusBits)) / 8 // two transfers a clock
	if err != nil {
		return nil, fmt.Errorf("the CUDA device cannot be opened: %w", err)
	} else if g.Release.Major < oldestMajor {
		return nil, fmt.Errorf("the NVIDIA driver runs CUDA %v, and smelt needs %d or later", g.Release, oldestMajor)
	} else if g.Architecture < oldestArchitecture {
		return nil, fmt.Errorf("%s is sm_%d, and smelt needs sm_%d (the GeForce GTX 10 series) or later", g.Name, g.Architecture, oldestArchitecture)
	}
	return g, nil
})

// newestLibraries is the last major release of CUDA whose libraries serve g. CUDA 13 dropped the GPUs
// before Turing.
func (g *GPU) newestLibraries() int {
	if g.Architecture < 75 {
		return 12
	}
	return g.Release.Major
}

// failure turns the result of one of the driver's functions into an error, or nil.
func (f *function) failure(result uintptr) error {
	if result == 0 {
		return nil
	}
	var name, meaning *byte
	cuGetErrorName.call(result, uintptr(unsafe.Pointer(&name)))
	cuGetErrorString.call(result, uintptr(unsafe.Pointer(&meaning)))
	return fmt.Errorf("%s gives error %d, %s: %s", f.name, result, goString(name), goString(meaning))
}

// call runs f in the GPU's context. That belongs to an OS thread, which a goroutine may leave
// between any two calls.
//
//go:uintptrescapes
func (g *GPU) call(f *function, args ...uintptr) uintptr {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if result := cuCtxSetCurrent.call(g.context[:]...); result != 0 {
		return result
	}
	return f.call(args...)
}

// do is call for the driver's functions.
//
//go:uintptrescapes
func (g *GPU) do(f *function, args ...uintptr) error { return f.failure(g.call(f, args...)) }

// Pointer is an address in device memory.
type Pointer uint64

// ErrNoMemory is the one error of Alloc's that freeing something may mend.
var ErrNoMemory = errors.New("the GPU has too little memory")

// Alloc returns device memory that is aligned to 256 bytes, and not cleared.
func (g *GPU) Alloc(bytes int64) (Pointer, error) {
	g.quiet.Lock()
	defer g.quiet.Unlock()
	var p Pointer
	result := g.call(cuMemAlloc, uintptr(unsafe.Pointer(&p)), uintptr(max(bytes, 1))) // the driver refuses 0
	if result == outOfMemory {
		free, total := g.Memory()
		return 0, fmt.Errorf("%w: %d bytes are needed, and %s has %d free of %d", ErrNoMemory, bytes, g.Name, free, total)
	}
	if result != 0 {
		return 0, cuMemAlloc.failure(result)
	}
	return p, nil
}

// Free releases what Alloc returned, or 0. No stream may have work left that uses it.
func (g *GPU) Free(p Pointer) {
	if p == 0 {
		return
	}
	g.quiet.Lock()
	defer g.quiet.Unlock()
	g.call(cuMemFree, uintptr(p)) // it fails only after an error that was reported
}

// Memory returns the bytes of device memory that are free, and those that there are.
func (g *GPU) Memory() (free, total uint64) {
	g.call(cuMemGetInfo, uintptr(unsafe.Pointer(&free)), uintptr(unsafe.Pointer(&total)))
	return free, total
}
