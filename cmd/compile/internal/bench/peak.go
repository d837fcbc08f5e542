package bench

import (
	"bytes"
	"fmt"
	"math"
	"sync"
	"unsafe"

	"github.com/smelt/smelt/codegen"
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/clock"
	"github.com/smelt/smelt/internal/support/dtype"
)

// Peak is the most that some threads of this machine do, in the code of one target.
type Peak struct {
	GFLOPS float64 `json:"gflop_per_s"` // of float32 FMAs in registers
	GBS    float64 `json:"gb_per_s"`    // read from memory
}

func (p Peak) String() string {
	return fmt.Sprintf("%.1f GFLOP/s in registers, %.1f GB/s from memory", p.GFLOPS, p.GBS)
}

const (
	// With the vectors that a back end interleaves, six sums make a dozen or more FMAs that do
	// not wait for each other. Six streams also keep memory busier than one does.
	sums = 6

	length = 1 << 16 // the elements that a task adds to each sum
	tasks  = 160     // 240 MB, which is more than a core has of any cache
	rounds = 3
)

// MeasurePeak runs two small kernels on all threads at once, for some tenths of a second.
func MeasurePeak(target codegen.Target, threads int) (Peak, error) {
	module, err := codegen.Compile(target, []*kernel.Kernel{summing(false), summing(true)})
	if err != nil {
		return Peak{}, err
	}
	defer module.Close()
	// Pages that were never written would all be one page.
	memory := bytes.Repeat([]byte{0x30}, 4*sums*length*tasks)
	perSecond := func(f kernel.Func, amount float64) float64 {
		best := math.Inf(1)
		for range rounds {
			start := clock.Now()
			var group sync.WaitGroup
			for first := range threads {
				group.Go(func() {
					buffers := []unsafe.Pointer{unsafe.Pointer(&memory[0]), unsafe.Pointer(new([sums]float32))}
					for task := int64(first); task < tasks; task += int64(threads) {
						f(&kernel.Call{Buffers: &buffers[0], First: task, Last: task + 1})
					}
				})
			}
			group.Wait()
			best = min(best, (clock.Now() - start).Seconds())
		}
		return amount * sums * length * tasks / best / 1e9
	}
	return Peak{GFLOPS: perSecond(module.Func(0), 2), GBS: perSecond(module.Func(1), 4)}, nil
}

// summing returns a kernel that adds up squares: of a constant, or of what it reads.
func summing(reads bool) *kernel.Kernel {
	at := func(buffer int, offset dim.Expr) kernel.Access {
		return kernel.Access{Address: kernel.Address{Buffer: buffer, Offset: offset}}
	}
	loop := &kernel.Loop{Var: dim.Index("i"), To: dim.Const(length), Vector: true}
	var before, after []kernel.Stmt
	for n := range sums {
		reg := func(id int) kernel.Reg { return kernel.Reg{ID: 4*n + id, Type: dtype.Float32} }
		x, square, sum, total := reg(0), reg(1), reg(2), reg(3)
		before = append(before, &kernel.Compute{Dst: sum, Leaf: point.Const})
		if reads {
			loop.Body = append(loop.Body, &kernel.Load{Dst: x, From: at(0, kernel.Task.Times(sums).Plus(n).Times(length).Add(loop.Var))})
		} else {
			before = append(before, &kernel.Compute{Dst: x, Leaf: point.Const, Bits: uint64(math.Float32bits(1))})
		}
		loop.Body = append(loop.Body,
			&kernel.Compute{Dst: square, Leaf: point.Mul, Args: []kernel.Reg{x, x}}, &kernel.Accumulate{Acc: sum, Leaf: point.Add, Src: square})
		after = append(after, &kernel.Fold{Dst: total, Leaf: point.Add, Acc: sum}, &kernel.Store{To: at(1, dim.Const(n)), Src: total})
	}
	return &kernel.Kernel{Buffers: 2, Body: append(append(before, loop), after...)}
}
