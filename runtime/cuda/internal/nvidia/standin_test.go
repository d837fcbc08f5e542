package nvidia

import (
	"os"
	"strings"
	"testing"
	"unsafe"

	"github.com/smelt/smelt/runtime/cuda/internal/gputest"
)

const faultyKernels = `
extern "C" __global__ void overrun(
    int* device, int* host) { device[threadIdx.x + 1] = 1; }
extern "C" __global__ void host_pointer(
    int* device, int* host) { device[0] = host[0]; }
extern "C" __global__ void misaligned(
    int* device, int* host) { *(long long*)(device + 1) = 1; }
extern "C" __global__ void overflow(
    int* device, int* host) { device[0] = 2147483647 + (int)threadIdx.x; }
extern "C" __global__ void half_a_barrier(
    int* device, int* host) { if (threadIdx.x < 32) __syncthreads(); }
extern "C" __global__ void half_a_shuffle(
    int* device, int* host) { if (threadIdx.x % 2) device[0] = __shfl_sync(~0u, 1, 0, 32); }
`

// The other tests mean little unless the stand-in fails these. Each ends CUDA for its process.
func TestStandInFindsFaults(t *testing.T) {
	gputest.NeedStandIn(t)
	if name := os.Getenv("FAULTY_KERNEL"); name != "" {
		t.Fatal(launchFaulty(name))
	}
	for name, want := range map[string]string{
		"overrun":        "writes 4 bytes at offset 256 of an allocation of 256",
		"host_pointer":   "outside device and shared memory",
		"misaligned":     "CUDA_ERROR_MISALIGNED_ADDRESS",
		"overflow":       "overflows a sum",
		"half_a_barrier": "32 threads of half_a_barrier wait for others",
		"half_a_shuffle": "32 threads of half_a_shuffle wait for others",
	} {
		if out := gputest.Child(t, "FAULTY_KERNEL="+name); !strings.Contains(out, want) || !strings.Contains(out, "cuStreamSynchronize gives error") {
			t.Errorf("%s gives\n%s\nwant %q", name, out, want)
		}
	}
}

func launchFaulty(name string) error {
	g, err := Open()
	if err != nil {
		return err
	}
	cubin, err := Compile(faultyKernels, g.Architecture, nil)
	if err != nil {
		return err
	}
	m, err := g.Load(cubin)
	if err != nil {
		return err
	}
	k, _ := m.Kernel(name)
	s, _ := g.NewStream()
	memory, _ := g.Alloc(256)
	if err := s.Launch(k, Grid{Blocks: 1, X: 64, Y: 1}, []uint64{uint64(memory), uint64(uintptr(unsafe.Pointer(&cubin[0])))}); err != nil {
		return err
	}
	return s.Wait()
}
