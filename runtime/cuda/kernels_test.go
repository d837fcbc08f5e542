package cuda

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/codegen/cudasrc"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/model/device"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/runtime/cuda/internal/gputest"
	"github.com/smelt/smelt/runtime/cuda/internal/nvidia"
)

func must[T any](t testing.TB) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func openGPU(t testing.TB) *nvidia.GPU {
	gputest.Need(t)
	return must[*nvidia.GPU](t)(nvidia.Open())
}

// load compiles cases as one module, and returns a function that checks the ith.
func load(t *testing.T, cases []kerneltest.Case) func(i int) error {
	gpu := openGPU(t)
	k, forms := newKernels(gpu, printCases(cases)), make([]form, len(cases))
	for i := range forms {
		forms[i] = form{function: i, ordinary: true}
	}
	l := must[*launcher](t)(newLauncher(k))
	must[any](t)(nil, k.load(forms))
	t.Cleanup(func() {
		if err := l.close(); err != nil {
			t.Error(err)
		}
		k.close()
	})
	return func(i int) error {
		return cases[i].Check(func(run kerneltest.Launch) (kernel.Fault, error) {
			pointers := make([]uint64, len(run.Buffers))
			for n, b := range run.Buffers {
				p := must[nvidia.Pointer](t)(gpu.Alloc(int64(len(b.Data))))
				defer gpu.Free(p)
				pointers[n] = must[uint64](t)(uint64(p), l.stream.Upload(p, b.Data))
			}
			if run.Tasks > 0 {
				must[any](t)(nil, l.launch(&device.Launch{Kernel: i, Buffers: pointers, Params: run.Params, Tasks: int64(run.Tasks), Scratch: int64(run.Scratch)}))
			}
			fault, _, err := l.finish()
			for n := 0; n < len(pointers) && err == nil; n++ {
				err = l.stream.Download(run.Buffers[n].Data, nvidia.Pointer(pointers[n]))
			}
			return fault, err
		})
	}
}

func printCases(cases []kerneltest.Case) (functions []*cudasrc.Function) {
	for i, c := range cases {
		functions = append(functions, cudasrc.Print(c.Kernel, fmt.Sprint("kernel", i), c.Name))
	}
	return functions
}

var all = flag.Bool("all", false, "try the test kernels in all their types, which takes four minutes")

// sample returns one kernel of each kind, in a type that changes from kind to kind.
func sample() (cases []kerneltest.Case) {
	every := slices.DeleteFunc(kerneltest.Cases(), func(c kerneltest.Case) bool {
		return strings.HasPrefix(c.Name, kerneltest.OnlyForCPUs) || strings.HasPrefix(c.Name, "contract/")
	})
	if *all {
		return every
	}
	kinds := map[string][]kerneltest.Case{}
	for _, c := range every {
		kind := typeNames.ReplaceAllString(c.Name, "")
		kinds[kind] = append(kinds[kind], c)
	}
	for i, kind := range slices.Sorted(maps.Keys(kinds)) {
		cases = append(cases, kinds[kind][i%len(kinds[kind])])
	}
	return cases
}

var typeNames = regexp.MustCompile(`bool|(u?int|b?float|complex)\d\w*`)

func TestKernels(t *testing.T) {
	cases := sample()
	check := load(t, cases)
	for i, c := range cases {
		if c.Name == "leaf/sin/float64" || c.Name == "leaf/cos/float64" {
			cases[i].Tolerance = 1e-14 // Go's own lose bits near their zeros
		}
		if err := check(i); err != nil {
			t.Errorf("%v\n%s", err, cudasrc.Print(c.Kernel, "kernel", c.Name).Source())
		}
	}
}

// TestKernels has compiled them for the GPU at hand, which is sm_80 if it is the stand-in.
func TestKernelsCompileForHopper(t *testing.T) {
	openGPU(t)
	cubin, err := nvidia.Compile(cudasrc.Module(printCases(sample())), 90, cudasrc.Options(false))
	if err != nil || !bytes.Contains(cubin, []byte("\x7fELF")) {
		t.Fatalf("there is no cubin for sm_90: %v", err)
	}
}

// The kernel writes the first and the last of more than 2^32 bytes.
func TestIndicesWidenWhereSizesNeedIt(t *testing.T) {
	const size = 1<<32 + 5
	far := kernel.Address{Offset: kernel.Task.Mul(kernel.Param(0))}
	seven := kernel.Reg{Type: dtype.Uint8}
	f := cudasrc.Print(&kernel.Kernel{Buffers: 1, Params: 1, Body: []kernel.Stmt{
		&kernel.Compute{Dst: seven, Leaf: point.Const, Bits: 7}, &kernel.Store{To: kernel.Access{Address: far}, Src: seven},
	}}, "far", "")
	if !f.Shape([]int64{1000}, 2).Ordinary {
		t.Error("a small launch has wide indices")
	}
	gpu := openGPU(t)
	k := newKernels(gpu, []*cudasrc.Function{f})
	l, memory := must[*launcher](t)(newLauncher(k)), must[nvidia.Pointer](t)(gpu.Alloc(size))
	defer k.close()
	defer gpu.Free(memory)
	defer l.close()
	last := []byte{0}
	must[any](t)(nil, cmp.Or(l.launch(&device.Launch{Buffers: []uint64{uint64(memory)}, Params: []int64{size - 1}, Tasks: 2}), l.wait(), l.stream.Download(last, memory+size-1)))
	if last[0] != 7 {
		t.Errorf("the last byte is %d, want 7", last[0])
	}
}
