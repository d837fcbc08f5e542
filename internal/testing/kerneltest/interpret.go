package kerneltest

import (
	"encoding/binary"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// An element holds the bytes of any type.
type element [2]uint64

func (e *element) bytes() []byte { return (*[16]byte)(unsafe.Pointer(e))[:] }

func elementOf(bits uint64) (e element) {
	binary.LittleEndian.PutUint64(e.bytes(), bits)
	return e
}

type interpreter struct {
	Launch
	scratch   []byte
	symbols   map[string]int64
	registers map[int]element
	fault     kernel.Fault
}

// Interpret runs k as a target with one lane would. It panics on an access outside a buffer.
func Interpret(k *kernel.Kernel, l Launch) kernel.Fault {
	in := interpreter{Launch: l, scratch: make([]byte, l.Scratch), symbols: map[string]int64{}, registers: map[int]element{}}
	for i, p := range l.Params {
		in.set(kernel.Param(i), p)
	}
	in.run([]kernel.Stmt{&kernel.Loop{Var: kernel.Task, To: dim.Const(l.Tasks), Body: k.Body}})
	return in.fault
}

func (in *interpreter) set(symbol dim.Expr, n int64) { in.symbols[symbol.Atom().Name] = n }

func (in *interpreter) eval(e dim.Expr) int64 {
	sum := e.Offset()
	for _, t := range e.Terms() {
		product := t.Coef
		for _, f := range t.Factors {
			switch a, b := in.eval(f.A), in.eval(f.B); {
			case f.IsSymbol():
				product *= in.symbols[f.Name]
			case f.Op == dim.OpDiv:
				product *= dim.FloorDiv(a, b)
			case f.Op == dim.OpMin:
				product *= min(a, b)
			case f.Op == dim.OpMax:
				product *= max(a, b)
			case a == 1:
				product *= b
			default:
				product *= a
			}
		}
		sum += product
	}
	return sum
}

func (in *interpreter) run(body []kernel.Stmt) {
	for _, s := range body {
		switch s := s.(type) {
		case *kernel.Loop:
			for i, end := in.eval(s.From), in.eval(s.To); i < end && in.fault.Site == 0; i++ {
				in.set(s.Var, i)
				in.run(s.Body)
			}
		case *kernel.Let:
			in.set(s.Var, in.eval(s.Value))
		case *kernel.Compute:
			if s.Leaf == point.Const {
				in.registers[s.Dst.ID] = elementOf(s.Bits)
			} else {
				in.compute(s.Dst, s.Leaf, s.Args...)
			}
		case *kernel.Index:
			in.registers[s.Dst.ID] = elementOf(uint64(in.eval(s.Value)))
		case *kernel.Load:
			in.load(s)
		case *kernel.Store:
			e := in.registers[s.Src.ID]
			copy(in.access(s.To, s.Src.Type), e.bytes())
		case *kernel.Lookup:
			in.lookup(*s)
		case *kernel.Accumulate:
			in.compute(s.Acc, s.Leaf, s.Acc, s.Src)
		case *kernel.Fold:
			in.registers[s.Dst.ID] = in.registers[s.Acc.ID]
		case *kernel.Contract:
			in.contract(s)
		case *kernel.BlockContract:
			in.blockContract(s)
		}
		if in.fault.Site != 0 {
			return
		}
	}
}

func (in *interpreter) compute(dst kernel.Reg, leaf point.Leaf, args ...kernel.Reg) {
	var e [4]element
	for i, arg := range args {
		e[i+1] = in.registers[arg.ID]
	}
	loop := point.Block(leaf, args[len(args)-1].Type, dst.Type)
	loop(unsafe.Pointer(&e[0]), unsafe.Pointer(&e[1]), unsafe.Pointer(&e[2]), unsafe.Pointer(&e[3]), 1)
	in.registers[dst.ID] = e[0]
}

func (in *interpreter) load(s *kernel.Load) {
	for _, g := range s.Guards {
		if i := in.eval(g.Index); i < 0 || i >= in.eval(g.Extent) {
			in.registers[s.Dst.ID] = in.registers[s.Else.ID]
			return
		}
	}
	var e element
	copy(e.bytes(), in.access(s.From, s.Dst.Type))
	in.registers[s.Dst.ID] = e
}

// access returns the bytes of an element, or nil after a fault.
func (in *interpreter) access(a kernel.Access, t dtype.Type) []byte {
	for _, l := range a.Lookups {
		if in.lookup(l); in.fault.Site != 0 {
			return nil
		}
	}
	return in.memory(a.Buffer)[int(in.eval(a.Offset))*t.Size():][:t.Size()]
}

func (in *interpreter) lookup(l kernel.Lookup) {
	e, extent := in.registers[l.From.ID], in.eval(l.Extent)
	if i := l.From.Type.Int(l.From.Type.Load(e.bytes(), 0)); i < -extent || i >= extent {
		in.fault = kernel.Fault{Site: int64(l.Site), Index: i}
	} else {
		in.set(l.Var, (i+extent)%extent)
	}
}

func (in *interpreter) memory(buffer int) []byte {
	if buffer == kernel.Scratch {
		return in.scratch
	}
	return in.Buffers[buffer].Data
}

// contract relies on the cases' matrices holding whole numbers.
func (in *interpreter) contract(s *kernel.Contract) {
	n := func(e dim.Expr) int { return int(in.eval(e)) }
	c, a, b := in.memory(s.C.Buffer), in.memory(s.A.Buffer), in.memory(s.B.Buffer)
	t, left, right := s.Types()
	group := depthGroup(s.Type)
	for r := range n(s.Rows) {
		for j := range n(s.Panels) * kernel.Panel {
			atC, atA := n(s.C.Offset)+r*n(s.CRow)+j, n(s.A.Offset)+r*n(s.ARow)
			atB, stride := n(s.B.Offset)+j/kernel.Panel*n(s.BPanel)+j%kernel.Panel*group, n(s.BDepth)
			var sum int64
			if n(s.Resume) != 0 {
				sum = t.Int(t.Load(c, atC))
			}
			for k := range n(s.Depth) {
				sum += left.Int(left.Load(a, atA+k)) * right.Int(right.Load(b, atB+k/group*stride+k%group))
			}
			t.Store(c, atC, t.FromInt(sum))
		}
	}
}
