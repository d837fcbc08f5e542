package codegen

import (
	"fmt"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/testing/kerneltest"
)

// lines returns n bytes that start on a cache line, and are a small float32 over and over.
func lines(n int) unsafe.Pointer {
	data := make([]float32, n/4+16)
	for i := range data {
		data[i] = 1.0 / 1024
	}
	start := unsafe.Pointer(&data[0])
	return unsafe.Add(start, -uintptr(start)%64)
}

// secondsPerTask goes round the tasks of a kernel. It returns the median time of one, which other
// work on the machine hardly moves.
func secondsPerTask(b *testing.B, k *kernel.Kernel, tasks int, params []int64, buffers ...unsafe.Pointer) float64 {
	m, err := Compile(Auto, []*kernel.Kernel{k})
	if err != nil {
		b.Fatal(err)
	}
	defer m.Close()
	var times []float64
	f, call := m.Func(0), &kernel.Call{Buffers: &buffers[0], Params: unsafe.SliceData(params)}
	for b.Loop() {
		call.First = call.Last % int64(tasks)
		call.Last = call.First + 1
		start := time.Now()
		f(call)
		times = append(times, time.Since(start).Seconds())
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// product multiplies p0 rows by packed weights, four panels in each task.
func product(t dtype.Type, small bool, depth int) *kernel.Kernel {
	const panels = 4
	c := &kernel.Contract{
		Type: t, Small: small, A: kernel.Address{Buffer: 1}, B: kernel.Address{Buffer: 2, Offset: kernel.Task.Times(panels * kernel.Panel * depth)},
		Rows: kernel.Param(0), Panels: dim.Const(panels), Depth: dim.Const(depth),
		CRow: dim.Const(panels * kernel.Panel), ARow: dim.Const(depth), BPanel: dim.Const(depth * kernel.Panel), BDepth: dim.Const(kernel.Panel * 4 / t.Size()),
	}
	return &kernel.Kernel{Buffers: 3, Params: 1, Body: []kernel.Stmt{c}}
}

// BenchmarkContract takes its weights from the second cache, the third, and memory.
func BenchmarkContract(b *testing.B) {
	const depth = 384
	weights := lines(128 << 20)
	run := func(name string, t dtype.Type, small bool, rows, bytes int) {
		b.Run(fmt.Sprintf("%s/rows=%d/weights=%dK", name, rows, bytes>>10), func(b *testing.B) {
			tasks := bytes / (64 * depth * t.Size())
			seconds := secondsPerTask(b, product(t, small, depth), tasks, []int64{int64(rows)}, lines(rows*64*4), lines(rows*depth*4), weights)
			b.ReportMetric(float64(2*rows*64*depth)/seconds/1e9, "Gop/s")
			b.ReportMetric(float64(bytes/tasks)/seconds/1e9, "GB/s")
		})
	}
	for _, bytes := range []int{96 << 10, 3 << 20, 96 << 20} {
		for _, rows := range []int{1, 2, 3, 4, 7, 16, 49, 128} {
			run("float32", dtype.Float32, false, rows, bytes)
		}
	}
	for _, rows := range []int{1, 128} {
		run("bytes", dtype.Uint8, false, rows, 3<<20)
		run("small", dtype.Uint8, true, rows, 3<<20)
	}
}

func BenchmarkCompile(b *testing.B) {
	target, _ := Resolve(string(Auto))
	kernels := map[string]*kernel.Kernel{}
	for _, c := range kerneltest.Cases() {
		kernels[c.Name] = c.Kernel
	}
	for _, name := range []string{"leaf/add/float32", "leaf/erf/float32", "guard/image/float32", "contract/epilogue/float32"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				m, err := Compile(target, []*kernel.Kernel{kernels[name]})
				if err != nil {
					b.Fatal(err)
				}
				m.Close()
			}
		})
	}
}
