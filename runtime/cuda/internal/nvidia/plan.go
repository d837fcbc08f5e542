package nvidia

import (
	"errors"
	"fmt"
	"unsafe"
)

// ErrUnsupported is a library's answer to a problem for which it has no kernel.
var ErrUnsupported = errors.New("the library has no kernel for this")

// Operands are where a library finds a problem's tensors. Those that it does not have are 0.
type Operands struct{ Left, Right, Result, Bias, Residual, Workspace Pointer }

// Epilogue is what a library does to a product p: relu(Scale*p + bias + residual), or a part of that.
// The bias has an element for each column.
type Epilogue struct {
	Scale                float32
	Bias, Residual, ReLU bool
}

// Plan is a problem of cuBLASLt's or cuDNN's with its descriptors and its algorithm, for one stream.
// The algorithm follows from the problem, and never from timing.
type Plan struct {
	Workspace int64 // the bytes that it needs

	stream   *Stream
	name     string                // of the library
	declines func(uintptr) bool    // whether a status of its means ErrUnsupported
	run      func(at Operands)     // leaves its error in err
	scales   [2]float32            // of the product and of the residual
	created  map[uintptr]*function // each descriptor, and what destroys it
	err      error                 // the first, after which no calls are made
}

func (s *Stream) newPlan(name string, declines func(uintptr) bool, e Epilogue) *Plan {
	p := &Plan{stream: s, name: name, declines: declines, scales: [2]float32{e.Scale}, created: map[uintptr]*function{}}
	if e.Residual {
		p.scales[1] = 1
	}
	return p
}

//go:uintptrescapes
func (p *Plan) call(f *function, args ...uintptr) {
	if p.err != nil {
		return
	}
	if status := p.stream.gpu.call(f, args...); p.declines(status) {
		p.err = ErrUnsupported
	} else if status != 0 {
		p.err = fmt.Errorf("%s's %s gives status %d", p.name, f.name, status)
	}
}

// create makes a descriptor that lives as long as p.
func (p *Plan) create(create, destroy *function, args ...uintptr) uintptr {
	descriptor := p.handle(create, args...)
	if descriptor != 0 {
		p.created[descriptor] = destroy
	}
	return descriptor
}

// handle returns what a function creates in its first argument, or 0.
func (p *Plan) handle(create *function, args ...uintptr) uintptr {
	p.stream.gpu.quiet.Lock()
	defer p.stream.gpu.quiet.Unlock()
	handle := &p.stream.created
	if p.call(create, append([]uintptr{uintptr(unsafe.Pointer(handle))}, args...)...); p.err != nil {
		return 0
	}
	return *handle
}

// finish returns p, unless a call has failed.
func (p *Plan) finish() (*Plan, error) {
	if p.err != nil {
		p.Close()
		return nil, p.err
	}
	return p, nil
}

// Try is Run for the first time, when the library may load kernels or still answer ErrUnsupported.
// It must not be within a capture.
func (p *Plan) Try(at Operands) error {
	p.stream.gpu.quiet.Lock()
	defer p.stream.gpu.quiet.Unlock()
	return p.Run(at)
}

// Run gives the stream the problem.
func (p *Plan) Run(at Operands) error {
	if at.Residual == 0 {
		at.Residual = at.Result // where its scale is 0, it is not read
	}
	p.err = nil
	p.run(at)
	return p.err
}

// Close releases p's descriptors. Work that it has given the stream, or a graph, does not need them.
func (p *Plan) Close() {
	for descriptor, destroy := range p.created {
		p.stream.gpu.call(destroy, descriptor)
	}
	clear(p.created)
}
