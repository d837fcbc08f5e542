// Package vector is the instruction selector of every vector target.
//
// In goes a kernel, and out comes a mach.Program, or the reason why the kernel is left to plain
// Go. A vector has one lane for each 4 bytes of a register, whatever its type: narrower elements
// are widened as they are loaded, and those of 8 bytes take two registers. What an ISA lacks is
// written here, once, in terms of what it has.
package vector

import (
	"errors"
	"fmt"

	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/fault"
)

// The layout of a kernel.Call on a 64-bit machine, which the host need not be.
const (
	callBuffers = 8 * iota
	callParams
	callScratch
	callFirst
	callLast
	callFaultSite
	callFaultIndex
)

type selector struct {
	*mach.Builder
	lanes       int
	buffers     map[int]mach.Value
	symbols     map[symbol]poly
	regs        map[int]vec
	sums        map[int]bool   // the accumulators; true for those whose lanes may come to differ
	scalarLoops []*kernel.Loop // that are open, from the outermost
	areas       int            // how many of the frame's any statement may use
	span        *span          // nil outside a vector loop
}

// A vec is the value of a kernel's register. Machine registers repeat as often as they are needed,
// so that one serves for a value that is the same in all lanes.
type vec struct {
	regs    []mach.Value
	varying bool
	factors *[2]vec // of a product of floats
	wide    *vec    // of a Bool that compares 8-byte lanes: the masks before they were joined
	capped  bool    // a float32 that is NaN, or too small to overflow an int32 upwards
	local   bool    // an accumulator that began in the vector loop
}

func uniform(v mach.Value) vec { return vec{regs: []mach.Value{v}} }

func (v vec) at(i int) mach.Value { return v.regs[i%len(v.regs)] }

// each applies f to the machine registers of up to three operands.
func each(f func(a, b, c mach.Value) mach.Value, args ...vec) vec {
	var out vec
	n := 0
	for _, a := range args {
		n, out.varying = max(n, len(a.regs)), out.varying || a.varying
	}
	out.regs = make([]mach.Value, n)
	for i := range out.regs {
		var regs [3]mach.Value
		for j, a := range args {
			regs[j] = a.at(i)
		}
		out.regs[i] = f(regs[0], regs[1], regs[2])
	}
	return out
}

// A refusal says what a kernel has that the vector targets have not. It is an errors.ErrUnsupported.
type refusal string

func (r refusal) Error() string   { return string(r) }
func (refusal) Is(err error) bool { return err == errors.ErrUnsupported }

func refuse(format string, args ...any) {
	panic(refusal(fmt.Sprintf("there is no vector code for "+format, args...)))
}

// Compile returns the code of k, with its Lines if listed. An errors.ErrUnsupported means that k is
// left to plain Go on purpose. Any other error is a mistake of ours, and must not be passed over.
func Compile(isa *mach.ISA, k *kernel.Kernel, listed bool) (p *mach.Program, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			err = r
		default:
			err = fault.Errorf(fault.ErrInternal, "the vector code generator failed: %v", r)
		}
	}()
	s := newSelector(isa)
	s.findSums(k.Body, false)
	s.areas = countAreas(k.Body)
	buffers, params := s.field(mach.Argument, callBuffers), s.field(mach.Argument, callParams)
	s.buffers[kernel.Scratch] = s.field(mach.Argument, callScratch)
	for i := range k.Buffers {
		s.buffers[i] = s.field(buffers, 8*i)
	}
	for i := range k.Params {
		s.symbols[symbol{dim.OpInt, fmt.Sprint("p", i)}] = s.poly(s.field(params, 8*i))
	}
	s.For(s.field(mach.Argument, callFirst), s.field(mach.Argument, callLast), 1, func(task mach.Value) {
		s.bind(kernel.Task, s.poly(task))
		s.body(k.Body)
	})
	if p = s.Finish(listed); p.Frame > isa.MaxFrame() || len(p.Code) > mach.MaxCode {
		return nil, refusal(fmt.Sprintf("its %d bytes of code and %d of frame are more than a vector kernel may have", len(p.Code), p.Frame))
	}
	return p, nil
}

func newSelector(isa *mach.ISA) *selector {
	return &selector{Builder: mach.NewBuilder(isa), lanes: isa.Width / 4,
		buffers: map[int]mach.Value{}, symbols: map[symbol]poly{}, regs: map[int]vec{}, sums: map[int]bool{}}
}

func (s *selector) field(base mach.Value, offset int) mach.Value {
	return s.Read(mach.Load, mach.Word, 8, mach.Address{Base: base}.Plus(offset), 0)
}

func (s *selector) body(body []kernel.Stmt) {
	for _, stmt := range body {
		switch stmt := stmt.(type) {
		case *kernel.Loop:
			s.loop(stmt)
		case *kernel.Let:
			s.bind(stmt.Var, s.compact(s.eval(stmt.Value)))
		case *kernel.Compute:
			s.compute(stmt)
		case *kernel.Index:
			s.regs[stmt.Dst.ID] = s.index(stmt.Value)
		case *kernel.Load:
			s.regs[stmt.Dst.ID] = s.load(stmt)
		case *kernel.Store:
			s.store(stmt)
		case *kernel.Prefetch:
			s.prefetch(stmt)
		case *kernel.Lookup:
			s.lookUniform(*stmt)
		case *kernel.Accumulate:
			s.accumulate(stmt)
		case *kernel.Fold:
			s.regs[stmt.Dst.ID] = s.fold(stmt)
		case *kernel.Contract:
			s.contract(stmt)
		case *kernel.BlockContract:
			s.blockContract(stmt)
		default:
			panic(fmt.Sprintf("vector: a %T is no statement", stmt))
		}
	}
}

// read returns what r holds now, whatever is accumulated later.
func (s *selector) read(r kernel.Reg) vec {
	if _, ok := s.sums[r.ID]; ok {
		return s.now(s.regs[r.ID])
	}
	return s.regs[r.ID]
}

// kindOf returns the lanes that hold a t. A narrow integer is extended, and a narrow float is its bits.
func kindOf(t dtype.Type) mach.Kind {
	switch t {
	case dtype.Bool:
		return mach.Mask
	case dtype.Float32:
		return mach.F32
	case dtype.Float64:
		return mach.F64
	case dtype.Uint32:
		return mach.U32
	case dtype.Uint64:
		return mach.U64
	case dtype.Int64, dtype.Complex64:
		return mach.I64
	case dtype.String, dtype.Complex128:
		refuse("%v", t)
	}
	return mach.I32
}

// parts is the number of registers that a vector of t takes.
func parts(t dtype.Type) int { return max(1, t.Size()/4) }
