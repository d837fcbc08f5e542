package cuda

import (
	"errors"
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/model/device"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/runtime/cuda/internal/nvidia"
)

// installed is the plan.Libraries of this machine.
type installed struct{}

func (installed) Has(name string) bool {
	if _, err := nvidia.Open(); err != nil {
		return true // nothing will run, and inspect should show what would
	} else if name == kernel.CuDNN {
		return nvidia.LoadDNN() == nil
	}
	return nvidia.LoadBLAS() == nil
}

// A problem is a GEMM or a convolution.
type problem struct {
	gemm        nvidia.GEMM
	convolution nvidia.Convolution
}

// mostPlans bounds what is kept for sizes that may not come again.
const mostPlans = 1024

// callLibrary has cuBLASLt or cuDNN do a launch, and reports false if the launch's own kernel must.
func (s *session) callLibrary(call *kernel.Library, job *device.Launch) (bool, error) {
	p, args, ok := describe(call, job, s.program.tf32)
	plan, known := s.plans[p]
	if !ok || known && plan == nil {
		return false, nil
	} else if known {
		if err := s.grow(&s.spill, plan.Workspace); err != nil { // a failure to grow may have left it empty
			return true, err
		}
		args[workspace] = uint64(s.spill.at)
		return true, s.addWith(plan, args[:]...)
	}

	// The first call is made at once, while the kernel can still stand in.
	err := s.flush()
	if len(s.plans) == mostPlans {
		s.closePlans()
	}
	if err == nil && call.Windows == nil {
		plan, err = s.stream.PlanGEMM(p.gemm)
	} else if err == nil {
		plan, err = s.stream.PlanConvolution(p.convolution)
	}
	if err == nil {
		if err = s.grow(&s.spill, plan.Workspace); err == nil {
			args[workspace] = uint64(s.spill.at)
			s.busy, err = true, plan.Try(operands(args[:]))
		}
		if err != nil {
			plan.Close()
		}
	}
	if errors.Is(err, nvidia.ErrUnsupported) {
		s.plans[p] = nil
		return false, nil
	} else if err == nil {
		s.plans[p] = plan
	}
	return true, err
}

func (s *session) closePlans() {
	for _, plan := range s.plans {
		if plan != nil {
			plan.Close()
		}
	}
	clear(s.plans)
}

// The arguments of a library's call, in a queue.
const (
	left = iota
	right
	result
	bias
	residual
	workspace
	libraryArgs
)

func operands(args []uint64) nvidia.Operands {
	at := func(i int) nvidia.Pointer { return nvidia.Pointer(args[i]) }
	return nvidia.Operands{Left: at(left), Right: at(right), Result: at(result), Bias: at(bias), Residual: at(residual), Workspace: at(workspace)}
}

// describe gives numbers to the sizes of a call, and reports whether they are within the library's limits.
func describe(call *kernel.Library, job *device.Launch, tf32 bool) (p problem, args [libraryArgs]uint64, ok bool) {
	number := func(size dim.Expr) int64 { return kernel.Evaluate(size, job.Params) }
	batch, rows, depth, columns := number(call.Batch), number(call.Rows), number(call.Depth), number(call.Columns)
	alignment := uint64(16) // more would let the algorithm, and so the bits, depend on where an arena lies
	for i, m := range [...]*kernel.Matrices{left: &call.Left, right: &call.Right, result: &call.Result, bias: call.Bias, residual: call.Residual} {
		if elem := dtype.Float32; m != nil {
			if i <= right {
				elem = call.Factors
			}
			args[i] = job.Buffers[m.Buffer] + uint64(number(m.Offset))*uint64(elem.Size())
			for step := uint64(number(m.Batch)) * uint64(elem.Size()); (args[i]|step)%alignment != 0; {
				alignment /= 2
			}
		}
	}
	epilogue := nvidia.Epilogue{Scale: call.Scale, Bias: call.Bias != nil, Residual: call.Residual != nil, ReLU: call.ReLU}

	if call.Windows != nil {
		axis := func(w kernel.Window) nvidia.Axis {
			return nvidia.Axis{Size: number(w.Size), Positions: number(w.Positions), Taps: number(w.Taps), Stride: number(w.Stride), Dilation: number(w.Dilation), Pad: number(w.Pad)}
		}
		h, w := axis(call.Windows[0]), axis(call.Windows[1])
		p.convolution = nvidia.Convolution{Batch: batch, Channels: depth, Filters: columns, Height: h, Width: w, Epilogue: epilogue, TF32: tf32}
		image := batch * h.Size * w.Size * depth
		return p, args, alignment == 16 && image > 0 && max(image, rows*columns, columns*h.Taps*w.Taps*depth, h.Pad, w.Pad, h.Stride, w.Stride, h.Dilation, w.Dilation) <= math.MaxInt32
	}

	ok = max(batch, rows, depth, columns) <= math.MaxInt32
	matrix := func(from *kernel.Matrices) nvidia.Matrix {
		m := nvidia.Matrix{ByColumns: from.Column != dim.One, Line: number(from.Row), Next: number(from.Batch)}
		if m.ByColumns {
			m.Line = number(from.Column)
		}
		ok = ok && m.Line <= math.MaxInt32
		return m
	}
	p.gemm = nvidia.GEMM{
		Factors: call.Factors, Batch: batch, Rows: rows, Depth: depth, Columns: columns, Epilogue: epilogue, Alignment: int(alignment), TF32: tf32,
		Left: matrix(&call.Left), Right: matrix(&call.Right), Result: matrix(&call.Result),
	}
	if call.Residual != nil {
		p.gemm.Addend = matrix(call.Residual)
	}
	return p, args, ok
}
