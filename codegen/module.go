// Package codegen makes kernels runnable on the CPU.
//
// In go scheduled kernels and a target, and out come functions: machine code in this process's
// memory, or plain Go for the kernels and machines that have none. It decides no schedule.
package codegen

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/smelt/smelt/codegen/internal/execmem"
	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/codegen/internal/portable"
	"github.com/smelt/smelt/codegen/internal/vector"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/spread"
	"github.com/smelt/smelt/internal/support/cpu"
)

// Module is a list of kernels, and the code of those that have been generated. It is safe for many goroutines.
type Module struct {
	isa     *mach.ISA // nil for plain Go
	kernels []*kernel.Kernel
	ready   []atomic.Pointer[code]

	generating sync.Mutex
	regions    []*execmem.Region
}

type code struct {
	run      kernel.Func
	fallback string
}

// Compile makes kernels runnable on a target that this machine has.
func Compile(target Target, kernels []*kernel.Kernel) (*Module, error) {
	m, err := Prepare(target, kernels)
	if err != nil {
		return nil, err
	}
	all := make([]int, len(kernels))
	for i := range all {
		all[i] = i
	}
	if err := m.Generate(all...); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// Prepare is Compile, but leaves each kernel without code until Generate asks for it.
func Prepare(target Target, kernels []*kernel.Kernel) (*Module, error) {
	target, err := Resolve(string(target))
	if err != nil {
		return nil, err
	}
	if target == Portable {
		return newModule(nil, kernels), nil
	}
	// Non-temporal prefetches stream weights a tenth faster on a Zen 3. No other maker's processor was measured.
	isa := *vectorTargets[target].here()
	isa.BypassesCaches = cpu.IsAMD()
	return newModule(&isa, kernels), nil
}

func newModule(isa *mach.ISA, kernels []*kernel.Kernel) *Module {
	return &Module{isa: isa, kernels: kernels, ready: make([]atomic.Pointer[code], len(kernels))}
}

// Generate makes the code of the kernels with these numbers, unless they have it.
func (m *Module) Generate(numbers ...int) (err error) {
	m.generating.Lock()
	defer m.generating.Unlock()
	numbers = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(numbers))), func(i int) bool { return m.Func(i) != nil })
	codes := make([]code, len(numbers))
	if m.isa != nil {
		if err := m.machineCode(numbers, codes); err != nil {
			return err
		}
	}
	for at, i := range numbers {
		if codes[at].run == nil {
			if codes[at].run, err = portable.Compile(m.kernels[i]); err != nil {
				return fmt.Errorf("kernel %d: %w", i, err)
			}
		}
		m.ready[i].Store(&codes[at])
	}
	return nil
}

// machineCode gives each kernel either machine code or the reason why it has none. Only a refusal
// by the generator or by the system is such a reason: any other failure is an error.
func (m *Module) machineCode(numbers []int, codes []code) error {
	programs := make([][]byte, len(numbers))
	err := spread.Each(len(numbers), func(at int) error {
		switch p, err := vector.Compile(m.isa, m.kernels[numbers[at]], false); {
		case errors.Is(err, errors.ErrUnsupported):
			codes[at].fallback = err.Error()
		case err != nil:
			return fmt.Errorf("kernel %d: %w", numbers[at], err)
		default:
			programs[at] = p.Code
		}
		return nil
	})
	if err != nil || !slices.ContainsFunc(programs, func(p []byte) bool { return p != nil }) {
		return err
	}
	region, refused := execmem.Load(programs)
	if refused == nil {
		m.regions = append(m.regions, region)
	}
	for at, p := range programs {
		if p != nil && refused != nil {
			codes[at].fallback = refused.Error()
		} else if p != nil {
			codes[at].run = region.Func(at)
		}
	}
	return nil
}

// Func returns the ith kernel, or nil if it has not been generated.
func (m *Module) Func(i int) kernel.Func {
	if c := m.ready[i].Load(); c != nil {
		return c.run
	}
	return nil
}

// Fallback says why the ith kernel runs in plain Go although the target is another, or is "".
func (m *Module) Fallback(i int) string {
	if c := m.ready[i].Load(); c != nil {
		return c.fallback
	}
	return ""
}

// Close frees the machine code. No kernel may be running, or be called afterwards.
func (m *Module) Close() (err error) {
	m.generating.Lock()
	defer m.generating.Unlock()
	for _, region := range m.regions {
		err = errors.Join(err, region.Close())
	}
	return err
}
