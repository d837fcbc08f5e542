package arm64

import "github.com/smelt/smelt/codegen/internal/mach"

// The encoder's own registers: one for addresses, and one for numbers.
const x16, x17 = 16, 17

const jump = 0x14000000

var (
	arithmetic = [mach.Ops]template{
		mach.Add: {"add xD, xA, xB", 0x8b000000, "DAB"}, mach.Sub: {"sub xD, xA, xB", 0xcb000000, "DAB"},
		mach.Mul: {"mul xD, xA, xB", 0x9b007c00, "DAB"}, mach.MulHigh: {"umulh xD, xA, xB", 0x9bc07c00, "DAB"},
		mach.And: {"and xD, xA, xB", 0x8a000000, "DAB"}, mach.Xor: {"eor xD, xA, xB", 0xca000000, "DAB"},
		mach.Min: {"csel xD, xA, xB, lt", 0x9a80b000, "DAB"}, mach.Max: {"csel xD, xA, xB, gt", 0x9a80c000, "DAB"},
		mach.Eq: {"cset xD, eq", 0x9a9f17e0, "D"}, mach.Lt: {"cset xD, lo", 0x9a9f27e0, "D"},
		mach.Div: {"sdiv xD, xA, xB", 0x9ac00c00, "DAB"},
	}
	branches = [...]struct {
		text string
		code uint32
	}{
		mach.Less: {"b.lt ", 11}, mach.NotLess: {"b.ge ", 10}, mach.Equal: {"b.eq ", 0},
		mach.NotEqual: {"b.ne ", 1}, mach.Below: {"b.lo ", 3}, mach.NotBelow: {"b.hs ", 2},
	}
)

func (e encoder) word(s *mach.Step) {
	d, a, b := s.Dst.Reg, s.Args[0].Reg, s.Args[1]
	switch op := s.Op; {
	case op == mach.Move:
		e.move(d, s.Args[0])
	case op == mach.Load:
		e.transfer(wordLoads[s.N], d, s.Args[0])
	case op == mach.Store:
		e.transfer(wordStores[s.N], a, b)
	case op == mach.Prefetch:
		e.transfer(prefetch, pldl2keep, s.Args[0])
	case op == mach.ShlN:
		e.emit(0xd3400000|uint32(63-s.N)<<10|fields(d, a, uint8(-s.N&63)), "lsl x%d, x%d, #%d", int(d), int(a), s.N)
	case op == mach.ShrN:
		e.emit(0x9340fc00|fields(d, a, uint8(s.N)), "asr x%d, x%d, #%d", int(d), int(a), s.N)
	case op == mach.Branch:
		e.compare(a, b)
		e.refer(0x54000000|branches[s.Cond].code, branches[s.Cond].text, s.N)
	case op == mach.Jump:
		e.refer(jump, "b ", s.N)
	case op == mach.Return:
		e.emit(0xd65f03c0, "ret")
	case op == mach.Eq || op == mach.Lt:
		e.compare(a, b)
		e.fill(arithmetic[op], d, 0, 0, 0)
	case op == mach.Add && b.Place == mach.Immediate:
		e.addNumber(d, a, b.N)
	case op == mach.Sub && b.Place == mach.Immediate:
		e.addNumber(d, a, -b.N)
	default:
		b = e.inRegister(b)
		if op == mach.Min || op == mach.Max {
			e.compare(a, b)
		}
		e.fill(arithmetic[op], d, a, b.Reg, 0)
	}
}

func (e encoder) inRegister(o mach.Operand) mach.Operand {
	if o.Place == mach.InRegister {
		return o
	}
	e.move(x17, o)
	return mach.Operand{Place: mach.InRegister, Reg: x17}
}

func (e encoder) compare(a uint8, b mach.Operand) {
	if b.Place == mach.Immediate && 0 <= b.N && b.N < 1<<12 {
		e.emit(0xf100001f|uint32(b.N)<<10|fields(0, a, 0), "cmp x%d, #%d", int(a), int(b.N))
		return
	}
	b = e.inRegister(b)
	e.emit(0xeb00001f|fields(0, a, b.Reg), "cmp x%d, x%d", int(a), int(b.Reg))
}

func (e encoder) addNumber(d, a uint8, n int64) {
	word, text, size := uint32(0x91000000), "add x%d, x%d, #%d", n
	if n < 0 {
		word, text, size = 0xd1000000, "sub x%d, x%d, #%d", -n
	}
	switch {
	case uint64(size) < 1<<12:
		e.emit(word|uint32(size)<<10|fields(d, a, 0), text, int(d), int(a), int(size))
	case uint64(size) < 1<<24 && size%(1<<12) == 0:
		if e.Listed {
			text += ", lsl #12"
		}
		e.emit(word|1<<22|uint32(size>>12)<<10|fields(d, a, 0), text, int(d), int(a), int(size>>12))
	default:
		e.number(x17, n)
		e.fill(arithmetic[mach.Add], d, a, x17, 0)
	}
}

func (e encoder) move(d uint8, from mach.Operand) {
	switch from.Place {
	case mach.InRegister:
		e.emit(0xaa0003e0|fields(d, 0, from.Reg), "mov x%d, x%d", int(d), int(from.Reg))
	case mach.InMemory:
		e.transfer(wordLoads[8], d, from)
	default:
		e.number(d, from.N)
	}
}

// number sets the lowest 16 bits and the sign, and then each 16 that differ from the sign.
func (e encoder) number(d uint8, n int64) {
	sign := uint16(n >> 63)
	if low := uint16(n) ^ sign; n < 0 {
		e.emit(0x92800000|uint32(low)<<5|uint32(d), "movn x%d, #%d", int(d), int(low))
	} else {
		e.emit(0xd2800000|uint32(low)<<5|uint32(d), "movz x%d, #%d", int(d), int(low))
	}
	for i := 1; i < 4; i++ {
		if part := uint16(n >> (16 * i)); part != sign {
			e.emit(0xf2800000|uint32(i)<<21|uint32(part)<<5|uint32(d), "movk x%d, #%d, lsl #%d", int(d), int(part), 16*i)
		}
	}
}
