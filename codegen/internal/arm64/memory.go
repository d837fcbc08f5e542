package arm64

import (
	"strings"

	"github.com/smelt/smelt/codegen/internal/mach"
)

// A transfer is a load or a store, in any of its modes of addressing.
type transfer struct {
	name, register string
	size           int
	bits           uint32
}

func newTransfer(name, register string, opc uint32, size int) transfer {
	return transfer{name, register, size, log2(size)<<30 | 0x38000000 | opc<<22}
}

func vectorTransfer(name string, opc uint32, size int) transfer {
	t := newTransfer(name, [...]string{"b%d", "h%d", "s%d", "d%d", "q%d"}[log2(size)], opc|uint32(size/16*2), size)
	t.bits |= 1 << 26
	return t
}

var (
	wordLoads = [9]transfer{
		1: newTransfer("ldrsb", "x%d", 2, 1), 2: newTransfer("ldrsh", "x%d", 2, 2),
		4: newTransfer("ldrsw", "x%d", 2, 4), 8: newTransfer("ldr", "x%d", 1, 8),
	}
	wordStores = [9]transfer{
		1: newTransfer("strb", "w%d", 0, 1), 2: newTransfer("strh", "w%d", 0, 2),
		4: newTransfer("str", "w%d", 0, 4), 8: newTransfer("str", "x%d", 0, 8),
	}
	prefetch = newTransfer("prfm", "#%d", 2, 8)
)

// In place of a register, a prefetch has what it is for: to load, into the second cache, to keep.
const pldl2keep = 2

func (e encoder) loadVector(d uint8, from mach.Operand, size int) {
	if from.Place == mach.InPool {
		e.refer(0x9c000000|uint32(d), "ldr q%d, ", int(from.N), int(d))
	} else {
		e.transfer(vectorTransfer("ldr", 1, size), d, from)
	}
}

func (e encoder) transfer(t transfer, r uint8, at mach.Operand) {
	offset, base := int(at.N), e.indexed(at)
	word := t.bits | 1<<24 | uint32(offset/t.size)<<10
	switch {
	case offset >= 0 && offset%t.size == 0 && offset/t.size < 1<<12:
	case -256 <= offset && offset < 256:
		word = t.bits | uint32(offset)&511<<12
		t.name = strings.Replace(t.name[:2]+"u"+t.name[2:], "prufm", "prfum", 1)
	default:
		// Whole pages of 4 KiB take one addition, and the rest fits in the transfer if it is aligned.
		if offset &= 1<<12 - 1; offset%t.size != 0 {
			offset = 0
		}
		e.addNumber(x16, base, at.N-int64(offset))
		word, base = t.bits|1<<24|uint32(offset/t.size)<<10, x16
	}
	if e.Listed {
		t.name += " " + t.register + ", [x%d, #%d]"
	}
	e.emit(word|fields(r, base, 0), t.name, int(r), int(base), offset)
}

// indexed returns a register that holds an address without its offset.
func (e encoder) indexed(at mach.Operand) uint8 {
	if at.Scale == 0 {
		return at.Reg
	}
	shift := log2(int(at.Scale))
	e.emit(0x8b000000|shift<<10|fields(x16, at.Reg, at.Index), "add x16, x%d, x%d, lsl #%d", int(at.Reg), int(at.Index), int(shift))
	return x16
}

// base returns a register that holds a whole address.
func (e encoder) base(at mach.Operand) uint8 {
	r := e.indexed(at)
	if at.N == 0 {
		return r
	}
	e.addNumber(x16, r, at.N)
	return x16
}
