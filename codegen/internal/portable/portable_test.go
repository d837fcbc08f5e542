package portable

import (
	"flag"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/testing/kerneltest"
)

func TestCases(t *testing.T) { kerneltest.Run(t, Compile) }

var randomKernels = flag.Int("kernels", 40, "how many random kernels to try")

func TestRandomKernels(t *testing.T) {
	for seed := range *randomKernels {
		c := kerneltest.Random(seed)
		f, err := Compile(c.Kernel)
		if err == nil {
			err = c.Try(f)
		}
		if err != nil {
			t.Fatalf("%s: %v\n%v", c.Name, err, c.Kernel)
		}
	}
}

var (
	i    = dim.Index("i")
	x, y = kernel.Reg{ID: 1, Type: dtype.Float32}, kernel.Reg{ID: 2, Type: dtype.Float32}
)

func at(buffer int, offset dim.Expr) kernel.Access {
	return kernel.Access{Address: kernel.Address{Buffer: buffer, Offset: offset}}
}

func vector(body ...kernel.Stmt) *kernel.Loop {
	return &kernel.Loop{Var: i, To: kernel.Param(0), Vector: true, Body: body}
}

// squares returns a kernel that squares its first buffer, backwards, into its second.
func squares(t testing.TB) kernel.Func {
	f, err := Compile(&kernel.Kernel{Buffers: 2, Params: 1, Body: []kernel.Stmt{vector(
		&kernel.Load{Dst: x, From: at(0, kernel.Param(0).Sub(i).Plus(-1))},
		&kernel.Compute{Dst: y, Leaf: point.Mul, Args: []kernel.Reg{x, x}},
		&kernel.Store{To: at(1, i), Src: y},
	)}})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func callOn(in, out []float32) *kernel.Call {
	buffers := []unsafe.Pointer{unsafe.Pointer(&in[0]), unsafe.Pointer(&out[0])}
	return &kernel.Call{Buffers: &buffers[0], Params: new(int64(len(in))), Last: 1}
}

func TestManyGoroutines(t *testing.T) {
	f := squares(t)
	var group sync.WaitGroup
	for g := range 8 {
		group.Go(func() {
			n, out := float32(g), make([]float32, 3)
			for range 1000 {
				if f(callOn([]float32{n, -2, 3}, out)); !slices.Equal(out, []float32{9, 4, n * n}) {
					t.Errorf("goroutine %d got %v", g, out)
					return
				}
			}
		})
	}
	group.Wait()
}

func TestWarmCallsDoNotAllocate(t *testing.T) {
	f, call := squares(t), callOn(make([]float32, 200), make([]float32, 200))
	if n := testing.AllocsPerRun(100, func() { f(call) }); n != 0 {
		t.Errorf("a call allocates %v times", n)
	}
}

func TestMalformed(t *testing.T) {
	for want, s := range map[string]kernel.Stmt{
		"r1 is used where":  &kernel.Store{To: at(0, dim.One), Src: x},
		"#i has no value":   &kernel.Load{Dst: x, From: at(0, i)},
		"no buffer 1":       &kernel.Load{Dst: x, From: at(1, dim.One)},
		"inside another":    vector(vector()),
		"from lane to lane": vector(&kernel.Loop{Var: dim.Index("j"), To: i}),
		"not is not defined": vector(&kernel.Load{Dst: x, From: at(0, i)},
			&kernel.Compute{Dst: y, Leaf: point.Not, Args: []kernel.Reg{x}}),
	} {
		_, err := Compile(&kernel.Kernel{Buffers: 1, Params: 1, Body: []kernel.Stmt{s}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func BenchmarkSquares(b *testing.B) {
	f, call := squares(b), callOn(make([]float32, 4096), make([]float32, 4096))
	b.SetBytes(4 * 4096)
	for b.Loop() {
		f(call)
	}
}
