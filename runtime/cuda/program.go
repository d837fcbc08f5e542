package cuda

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/smelt/smelt/codegen/cudasrc"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/device"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/runtime/cuda/internal/nvidia"
)

// A program is what the sessions of one share on the device.
type program struct {
	*kernels
	weights   *value.Block
	constants map[*value.Value]value.Span
	tf32      bool

	sync.Mutex
	sessions map[*session]bool
}

func loadProgram(lowered *plan.Program, s *settings.Settings) (device.Program, error) {
	gpu, err := nvidia.Open()
	if err != nil {
		return nil, err
	}
	if err := nvidia.LoadCompiler(); err != nil {
		return nil, err
	}
	p := &program{kernels: newKernels(gpu, cudasrc.Functions(lowered)), tf32: s.TF32, sessions: map[*session]bool{}}
	if s.TF32 && slices.ContainsFunc(p.functions, func(f *cudasrc.Function) bool { return f.Routine != nil && f.Routine.Name == "gemm" }) {
		if err := nvidia.LoadBLAS(); err != nil { // smelt's own kernels have no TF32
			return nil, fmt.Errorf("TF32 was asked for, but %w", err)
		}
	}
	// One module has the plain kernels that most runs need, however their work is queued.
	var usual []form
	for _, i := range lowered.GeneralKernels() {
		if p.functions[i].Routine == nil {
			usual = append(usual, form{function: i, ordinary: true})
		}
	}
	if err := p.load(usual); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	if err := p.upload(constants(lowered)); err != nil {
		return nil, errors.Join(fmt.Errorf("the weights cannot be put on the GPU: %w", err), p.Close())
	}
	return p, nil
}

// constants lists those that kernels read, or that a subgraph is given.
func constants(p *plan.Program) (values []*value.Value) {
	note := func(b *plan.Buffer) {
		if b.Home == plan.Constant && b.Type.IsPlain() {
			values = append(values, b.Constant)
		}
	}
	p.Main.Walk(func(step plan.Step) {
		var given []plan.Operand
		switch step := step.(type) {
		case *plan.Launch:
			for _, l := range step.Forms() {
				for _, b := range l.Buffers {
					note(b)
				}
			}
		case *plan.If:
			given = step.Args
		case *plan.Loop:
			given = step.Args
		}
		for _, operand := range given {
			note(operand.Buffer)
		}
	})
	return values
}

// weightAlignment is that of the driver's own allocations, and what cuBLAS's fastest kernels want.
const weightAlignment = 256

// upload puts values in one block, each once.
func (p *program) upload(values []*value.Value) error {
	var total int64
	p.constants = map[*value.Value]value.Span{}
	for _, v := range values {
		if _, seen := p.constants[v]; !seen {
			p.constants[v] = value.Span{Offset: total, Bytes: int64(len(v.Data))}
			total += (int64(len(v.Data)) + weightAlignment - 1) &^ (weightAlignment - 1)
		}
	}
	return transfer(func(gpu *nvidia.GPU, s *nvidia.Stream) (err error) {
		p.weights, err = allocate(gpu, total)
		for v, r := range p.constants {
			if r.Block = p.weights; err == nil {
				p.constants[v], err = r, s.Upload(at(r), v.Data)
			}
		}
		return err
	})
}

func (p *program) Constant(v *value.Value) (value.Span, bool) {
	r, ok := p.constants[v]
	return r, ok
}

func (p *program) NewQueue() (device.Queue, error) {
	l, err := newLauncher(p.kernels)
	if err != nil {
		return nil, err
	}
	s := &session{program: p, launcher: l, plans: map[problem]*nvidia.Plan{}}
	s.close = sync.OnceValue(s.release)
	p.Lock()
	defer p.Unlock()
	p.sessions[s] = true
	return s, nil
}

func (p *program) Close() error {
	p.Lock()
	sessions := slices.Collect(maps.Keys(p.sessions))
	p.Unlock()
	var errs []error
	for _, s := range sessions {
		errs = append(errs, s.Close())
	}
	if p.weights != nil {
		p.weights.Free()
	}
	p.kernels.close()
	return errors.Join(errs...)
}
