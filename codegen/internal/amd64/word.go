package amd64

import (
	"encoding/binary"
	"fmt"

	"github.com/smelt/smelt/codegen/internal/mach"
)

// Division and the wide multiplication need these two, so they are the encoder's own.
var rax, rdx = word(0), word(2)

func word(r uint8) operand { return sized(mach.Operand{Place: mach.InRegister, Reg: r}, 8) }

func (o operand) low(size int) operand { return sized(o.Operand, size) }

// arithmetic is an instruction of the first opcode group, which has the same eight in each form.
type arithmetic struct {
	name  string
	digit uint8
}

var (
	arithmetics = [mach.Ops]arithmetic{mach.Add: {"add", 0}, mach.Or: {"or", 1}, mach.And: {"and", 4}, mach.Sub: {"sub", 5}, mach.Xor: {"xor", 6}}
	compare     = arithmetic{"cmp", 7}

	wordLoads = [9]opcode{
		1: {name: "movsx", code: 0xbe, flags: m0F, layout: rm}, 2: {name: "movsx", code: 0xbf, flags: m0F, layout: rm},
		4: {name: "movsxd", code: 0x63, layout: rm}, 8: {name: "mov", code: 0x8b, layout: rm},
	}
	conditions = [...]struct {
		name string
		code byte
	}{mach.Less: {"l", 12}, mach.NotLess: {"ge", 13}, mach.Equal: {"e", 4}, mach.NotEqual: {"ne", 5}, mach.Below: {"b", 2}, mach.NotBelow: {"ae", 3}}
)

func (e encoder) word(s *mach.Step) {
	d, a, b := sized(s.Dst, 8), sized(s.Args[0], 8), sized(s.Args[1], 8)
	switch s.Op {
	case mach.Move:
		e.mov(d, a)
	case mach.Load:
		e.general(&wordLoads[s.N], d, a.low(s.N))
	case mach.Store:
		e.general(&opcode{name: "mov", code: 0x88 + bit(s.N > 1), layout: mr}, b.low(s.N), a.low(s.N))
	case mach.Prefetch:
		e.general(&opcode{name: [...]string{"prefetcht1", "prefetchnta"}[s.N], code: 0x18, flags: m0F, layout: m, digit: 2 * bit(s.N == 0)}, a.low(1))
	case mach.ShlN, mach.ShrN:
		e.mov(d, a)
		e.shiftWord(s.Op, d, s.N)
	case mach.Eq, mach.Lt:
		c := conditions[mach.Below]
		if s.Op == mach.Eq {
			c = conditions[mach.Equal]
		}
		e.arithmetic(compare, a, b)
		e.general(&opcode{name: "set" + c.name, code: 0x90 | c.code, flags: m0F, layout: m}, rax.low(1))
		e.general(&opcode{name: "movzx", code: 0xb6, flags: m0F, layout: rm}, d.low(4), rax.low(1))
	case mach.MulHigh:
		e.mov(rax, b)
		e.general(&opcode{name: "mul", code: 0xf7, layout: m, digit: 4}, a)
		e.mov(d, rdx)
	case mach.Div:
		e.divide(d, a, b)
	case mach.Branch:
		e.arithmetic(compare, a, b)
		e.branch(s.Cond, s.N)
	case mach.Jump:
		e.jump(s.N)
	case mach.Return:
		e.literal("vzeroupper", 0xc5, 0xf8, 0x77)
		e.literal("ret", 0xc3)
	default:
		e.binary(s.Op, d, a, b)
	}
}

// binary fits three operands to an instruction that overwrites its first.
func (e encoder) binary(op mach.Op, d, a, b operand) {
	switch {
	case op == mach.Add && d != a && b.isRegister():
		e.lea(d, mach.Operand{Reg: a.Reg, Index: b.Reg, Scale: 1})
		return
	case op == mach.Add && d != a && b.Place == mach.Immediate && b.N == int64(int32(b.N)):
		e.lea(d, mach.Operand{Reg: a.Reg, N: b.N})
		return
	case op == mach.Mul && b.Place == mach.Immediate && b.N == int64(int32(b.N)):
		e.general(&opcode{name: "imul", code: 0x69 + 2*bit(short(b).size == 1), layout: rm}, d, a, short(b))
		return
	case d == b && op != mach.Sub:
		a, b = b, a
	case d == b, b.Place == mach.Immediate && arithmetics[op].name == "":
		e.mov(rax, b)
		b = rax
	}
	e.mov(d, a)
	switch op {
	case mach.Mul:
		e.general(&opcode{name: "imul", code: 0xaf, flags: m0F, layout: rm}, d, b)
	case mach.Min:
		e.arithmetic(compare, d, b)
		e.general(&opcode{name: "cmovg", code: 0x4f, flags: m0F, layout: rm}, d, b)
	case mach.Max:
		e.arithmetic(compare, d, b)
		e.general(&opcode{name: "cmovl", code: 0x4c, flags: m0F, layout: rm}, d, b)
	default:
		e.arithmetic(arithmetics[op], d, b)
	}
}

func (e encoder) lea(d operand, sum mach.Operand) {
	sum.Place = mach.InMemory
	e.general(&opcode{name: "lea", code: 0x8d, layout: rm}, d, sized(sum, 8))
}

func (e encoder) shiftWord(op mach.Op, d operand, n int) {
	shift := opcode{name: "shl", code: 0xc1, layout: m, digit: 4}
	if op == mach.ShrN {
		shift.name, shift.digit = "sar", 7
	}
	if n == 1 {
		shift.code = 0xd1
		e.general(&shift, d)
	} else {
		e.general(&shift, d, number(n))
	}
}

// short returns an immediate in one byte if it fits, and else in four.
func short(o operand) operand { return o.low(4 - 3*int(bit(o.N == int64(int8(o.N))))) }

func (e encoder) arithmetic(op arithmetic, a, b operand) {
	if b.Place == mach.Immediate && b.N != int64(int32(b.N)) {
		e.mov(rax, b)
		b = rax
	}
	switch b.Place {
	case mach.Immediate:
		e.general(&opcode{name: op.name, code: 0x81 + 2*bit(short(b).size == 1), layout: m, digit: op.digit}, a, short(b))
	case mach.InRegister:
		e.general(&opcode{name: op.name, code: op.digit<<3 | 1, layout: mr}, a, b)
	default:
		e.general(&opcode{name: op.name, code: op.digit<<3 | 3, layout: rm}, a, b)
	}
}

func (e encoder) mov(d, a operand) {
	switch {
	case d == a:
	case a.isRegister():
		e.general(&opcode{name: "mov", code: 0x89, layout: mr}, d, a)
	case a.Place != mach.Immediate:
		e.general(&wordLoads[8], d, a)
	case a.N == int64(int32(a.N)):
		e.general(&opcode{name: "mov", code: 0xc7, layout: m}, d, a.low(4))
	default:
		e.literal(fmt.Sprintf("movabs %v, %v", d, a), 0x48|d.Reg>>3, 0xb8|d.Reg&7)
		e.Code = binary.LittleEndian.AppendUint64(e.Code, uint64(a.N))
	}
}

// divide keeps the divisors 0 and -1 from trapping: to divide by either is to multiply by it.
// It divides in 32 bits if it can, which before Ice Lake is several times as quick.
func (e encoder) divide(d, a, b operand) {
	special, wide, done := e.Label(), e.Label(), e.Label()
	e.mov(rax, a)
	e.mov(d, b)
	e.lea(rdx, mach.Operand{Reg: d.Reg, N: 1})
	e.arithmetic(compare, rdx, number(2))
	e.branch(mach.Below, special)
	e.mov(rdx, rax)
	e.arithmetic(arithmetics[mach.Or], rdx, d)
	e.shiftWord(mach.ShrN, rdx, 32)
	e.branch(mach.NotEqual, wide)
	e.general(&opcode{name: "div", code: 0xf7, layout: m, digit: 6}, d.low(4))
	e.jump(done)
	e.Bind(wide)
	e.literal("cqo", 0x48, 0x99)
	e.general(&opcode{name: "idiv", code: 0xf7, layout: m, digit: 7}, d)
	e.Bind(done)
	e.mov(d, number(1))
	e.Bind(special)
	e.binary(mach.Mul, d, d, rax)
}

func (e encoder) branch(c mach.Cond, label int) {
	if e.Listed {
		e.Line("{disp32} j" + conditions[c].name + " " + mach.LabelName(label))
	}
	e.Code = append(e.Code, 0x0f, 0x80|conditions[c].code)
	e.relative(label, 0)
}

func (e encoder) jump(label int) {
	if e.Listed {
		e.Line("{disp32} jmp " + mach.LabelName(label))
	}
	e.Code = append(e.Code, 0xe9)
	e.relative(label, 0)
}
