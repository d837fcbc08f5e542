// Package codegen makes kernels runnable on the CPU.
//
// In go scheduled kernels and a target, and out come functions: machine code in this process's
// memory, or plain Go for the kernels and machines that have none. It decides no schedule.
package codegen

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/smelt/smelt/codegen/internal/execmem"
	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/codegen/internal/portable"
	"github.com/smelt/smelt/codegen/internal/vector"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// Module is a list of kernels, ready to run.
type Module struct {
	funcs     []kernel.Func
	fallbacks []string
	code      *execmem.Region
}

// Compile makes kernels runnable on a target that this machine has.
func Compile(target Target, kernels []*kernel.Kernel) (*Module, error) {
	target, err := Resolve(string(target))
	if err != nil {
		return nil, err
	}
	m := &Module{funcs: make([]kernel.Func, len(kernels)), fallbacks: make([]string, len(kernels))}
	if target != Portable {
		m.generate(vectorTargets[target].here(), kernels)
	}
	for i, k := range kernels {
		if m.funcs[i] != nil {
			continue
		}
		if m.funcs[i], err = portable.Compile(k); err != nil {
			m.Close()
			return nil, fmt.Errorf("kernel %d: %w", i, err)
		}
	}
	return m, nil
}

// generate gives each kernel either machine code or the reason why it has none.
func (m *Module) generate(isa *mach.ISA, kernels []*kernel.Kernel) {
	programs := make([][]byte, len(kernels))
	var taken atomic.Int64
	work := func() {
		for i := taken.Add(1) - 1; i < int64(len(kernels)); i = taken.Add(1) - 1 {
			if p, err := vector.Compile(isa, kernels[i], false); err != nil {
				m.fallbacks[i] = err.Error()
			} else {
				programs[i] = p.Code
			}
		}
	}
	var others sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(kernels)) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
	if !slices.Contains(m.fallbacks, "") {
		return
	}
	var err error
	m.code, err = execmem.Load(programs)
	for i, code := range programs {
		if code != nil && err != nil {
			m.fallbacks[i] = err.Error()
		} else if code != nil {
			m.funcs[i] = m.code.Func(i)
		}
	}
}

// Func returns the ith kernel.
func (m *Module) Func(i int) kernel.Func { return m.funcs[i] }

// Fallback says why the ith kernel runs in plain Go although the target is another, or is "".
func (m *Module) Fallback(i int) string { return m.fallbacks[i] }

// Close frees the machine code. No kernel may be running, or be called afterwards.
func (m *Module) Close() error {
	if m.code == nil {
		return nil
	}
	return m.code.Close()
}
