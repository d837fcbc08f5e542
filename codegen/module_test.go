package codegen

import (
	"errors"
	"flag"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/testing/kerneltest"
)

var randomKernels = flag.Int("kernels", 40, "how many random kernels to try")

// eachTarget runs a subtest for each vector target that this machine has.
func eachTarget(t *testing.T, test func(*testing.T, vectorTarget)) {
	for _, target := range slices.Sorted(maps.Keys(vectorTargets)) {
		t.Run(string(target), func(t *testing.T) {
			if !vectorTargets[target].runs() {
				t.Skip("this CPU lacks the instructions; scripts/test-targets emulates them")
			}
			test(t, vectorTargets[target])
		})
	}
}

// generated returns machine code for k, or nil and the reason.
func generated(t *testing.T, isa *mach.ISA, k *kernel.Kernel) (kernel.Func, string) {
	m := newModule(isa, []*kernel.Kernel{k})
	if err := m.Generate(0); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	if m.Fallback(0) != "" {
		return nil, m.Fallback(0)
	}
	return m.Func(0), ""
}

func TestCases(t *testing.T) {
	eachTarget(t, func(t *testing.T, target vectorTarget) {
		kerneltest.Run(t, func(k *kernel.Kernel) (kernel.Func, error) {
			f, reason := generated(t, target.here(), k)
			if f == nil && !kerneltest.NoVectorForm.MatchString(reason) {
				t.Errorf("a kernel is declined: %s", reason)
			}
			return f, nil
		})
	})
}

// A processor with a dot product of bytes also runs the code for those without.
func TestBytesWithoutDot(t *testing.T) {
	eachTarget(t, func(t *testing.T, target vectorTarget) {
		if !target.hasDot {
			t.Skip("TestCases ran this code")
		}
		for _, c := range kerneltest.Cases() {
			if isProductOfBytes(c) {
				t.Run(c.Name, func(t *testing.T) { try(t, target.base(), c) })
			}
		}
	})
}

func isProductOfBytes(c kerneltest.Case) bool {
	return strings.HasPrefix(c.Name, "contract/") && strings.HasSuffix(c.Name, "/uint8") ||
		strings.Contains(c.Name, "/blocks/") && strings.HasSuffix(c.Name, "/int8")
}

func TestRandomKernels(t *testing.T) {
	eachTarget(t, func(t *testing.T, target vectorTarget) {
		for seed := range *randomKernels {
			try(t, target.here(), kerneltest.Random(seed))
		}
	})
}

func try(t *testing.T, isa *mach.ISA, c kerneltest.Case) {
	f, reason := generated(t, isa, c.Kernel)
	if f == nil {
		t.Fatalf("%s is declined: %s", c.Name, reason)
	} else if err := c.Try(f); err != nil {
		t.Fatalf("%s: %v\n%v", c.Name, err, c.Kernel)
	}
}

// copying moves p0 elements of t in each task.
func copying(t dtype.Type) *kernel.Kernel {
	i, x := dim.Index("i"), kernel.Reg{Type: t}
	at := func(buffer int) kernel.Access {
		return kernel.Access{Address: kernel.Address{Buffer: buffer, Offset: i}}
	}
	return &kernel.Kernel{Buffers: 2, Params: 1, Body: []kernel.Stmt{&kernel.Loop{
		Var: i, To: kernel.Param(0), Vector: true, Body: []kernel.Stmt{&kernel.Load{Dst: x, From: at(0)}, &kernel.Store{To: at(1), Src: x}},
	}}}
}

func callOn[T any](from, to []T) *kernel.Call {
	buffers := []unsafe.Pointer{unsafe.Pointer(unsafe.SliceData(from)), unsafe.Pointer(&to[0])}
	return &kernel.Call{Buffers: &buffers[0], Params: new(int64(len(to))), Last: 1}
}

func compile(t *testing.T, kernels ...*kernel.Kernel) *Module {
	m, err := Compile(Auto, kernels)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

func TestFallback(t *testing.T) {
	m := compile(t, copying(dtype.Complex128), copying(dtype.Int16))
	wide, narrow := make([]complex128, 2), make([]int16, 3)
	m.Func(0)(callOn([]complex128{1i, 2}, wide))
	m.Func(1)(callOn([]int16{1, -2, 3}, narrow))
	if !slices.Equal(wide, []complex128{1i, 2}) || !slices.Equal(narrow, []int16{1, -2, 3}) {
		t.Errorf("the copies are %v and %v", wide, narrow)
	}
	if target, _ := Resolve("auto"); target != Portable && (!strings.Contains(m.Fallback(0), "complex128") || m.Fallback(1) != "") {
		t.Errorf("the reasons are %q and %q", m.Fallback(0), m.Fallback(1))
	}
}

func TestACrashOfTheGeneratorIsAnErrorAndNoFallback(t *testing.T) {
	eachTarget(t, func(t *testing.T, target vectorTarget) {
		broken := *target.here()
		broken.Width = 0
		err := newModule(&broken, []*kernel.Kernel{copying(dtype.Int16)}).Generate(0)
		if !errors.Is(err, fault.ErrInternal) {
			t.Errorf("got %v", err)
		}
	})
}

func TestKernelsAreGeneratedWhenAskedFor(t *testing.T) {
	m, err := Prepare(Auto, []*kernel.Kernel{copying(dtype.Int16), copying(dtype.Int32)})
	if err == nil {
		defer m.Close()
		err = m.Generate(1)
	}
	if err != nil || m.Func(0) != nil || m.Func(1) == nil {
		t.Errorf("the wrong kernels have code, or %v", err)
	}
}

func TestResolve(t *testing.T) {
	absent := NEON
	if runtime.GOARCH == "arm64" {
		absent = AVX2
	}
	for name, want := range map[string]string{"sse": "is not known", string(absent): "lacks the instructions"} {
		if _, err := Compile(Target(name), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", name, err, want)
		}
	}
}

func TestCallsDoNotAllocate(t *testing.T) {
	f, call := compile(t, copying(dtype.Float32)).Func(0), callOn(make([]float32, 99), make([]float32, 99))
	if n := testing.AllocsPerRun(100, func() { f(call) }); n != 0 {
		t.Errorf("a call allocates %v times", n)
	}
}

// The collector must be able to stop and scan goroutines that do nothing but call kernels.
func TestCallsDuringCollection(t *testing.T) {
	f := compile(t, copying(dtype.Int32)).Func(0)
	var done atomic.Bool
	var group sync.WaitGroup
	for g := range int32(3) {
		group.Go(func() {
			from, to := slices.Repeat([]int32{g + 1}, 1001), make([]int32, 1001)
			call := callOn(from, to)
			for f(call); !done.Load(); {
				f(call)
			}
			if !slices.Equal(from, to) {
				t.Errorf("goroutine %d has a wrong copy", g)
			}
		})
	}
	for range 5 {
		runtime.GC()
		runtime.Stack(make([]byte, 1<<16), true)
	}
	done.Store(true)
	group.Wait()
}

func TestFaultIsRecoverable(t *testing.T) {
	f := compile(t, copying(dtype.Float32)).Func(0)
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if _, ok := recover().(runtime.Error); !ok {
			t.Error("a read of address 0 did not panic")
		}
	}()
	f(callOn(nil, make([]float32, 64)))
}

func TestCodeIsNotWritable(t *testing.T) {
	compile(t, copying(dtype.Float32))
	mappings, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		t.Skip(err)
	}
	if strings.Contains(string(mappings), " rwx") {
		t.Errorf("a mapping is writable and executable:\n%s", mappings)
	}
}
