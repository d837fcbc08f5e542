package arm64

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/smelt/smelt/codegen/internal/mach"
)

const (
	scratch = 31 // the encoder's own vector register
	letters = "DABCS"
)

type encoder struct{ *mach.Assembler }

func log2(n int) uint32 { return uint32(bits.TrailingZeros(uint(n))) }

// emit appends an instruction, whose text has a %d for each of the numbers.
func (e encoder) emit(word uint32, text string, numbers ...int) {
	if e.Listed {
		for _, n := range numbers {
			text = strings.Replace(text, "%d", strconv.Itoa(n), 1)
		}
		e.Line(text)
	}
	e.Code = binary.LittleEndian.AppendUint32(e.Code, word)
}

// fill appends a template with the registers that its letters stand for.
func (e encoder) fill(t template, d, a, b, c uint8) {
	registers := [len(letters)]uint8{d, a, b, c, scratch}
	for i, letter := range t.fields {
		r := registers[strings.IndexRune(letters, letter)]
		if t.bits |= uint32(r) << [...]int{0, 5, 16}[i]; e.Listed {
			t.text = strings.Replace(t.text, string(letter), fmt.Sprint(r), 1)
		}
	}
	e.emit(t.bits, t.text)
}

var (
	copyVector    = template{"orr vD.16b, vA.16b, vA.16b", 0x4ea01c00, "DAA"}
	insertIfFalse = template{"bif vD.16b, vC.16b, vA.16b", 0x6ee01c00, "DCA"}
	insertIfTrue  = template{"bit vD.16b, vB.16b, vA.16b", 0x6ea01c00, "DBA"}
)

func (e encoder) copy(d, a uint8) {
	if d != a {
		e.fill(copyVector, d, a, 0, 0)
	}
}

func (t *target) encode(out *mach.Assembler, s *mach.Step) {
	e, op := encoder{out}, s.Op
	d, a, b, c := s.Dst.Reg, s.Args[0].Reg, s.Args[1].Reg, s.Args[2].Reg
	inRegister := s.Args[0].Place == mach.InRegister
	switch {
	case s.Kind == mach.Word:
		e.word(s)
	case op == mach.Move && inRegister:
		e.copy(d, a)
	case op == mach.Move:
		e.loadVector(d, s.Args[0], 16)
	case op == mach.Load:
		e.loadVector(d, s.Args[0], s.N)
	case op == mach.Store:
		e.transfer(vectorTransfer("str", 0, s.N), a, s.Args[1])
	case op == mach.Splat && !inRegister:
		base := e.base(s.Args[0])
		e.emit(0x4d40c000|log2(s.Kind.Size())<<10|fields(d, base, 0), "ld1r {v%d"+arrangements[s.Kind.Size()]+"}, [x%d]", int(d), int(base))
	case op == mach.Insert && s.N == 0:
		e.loadVector(d, s.Args[0], s.Kind.Size())
	case op == mach.Insert:
		e.copy(d, b)
		base, size := e.base(s.Args[0]), s.Kind.Size()
		// The lane's first byte is spelled by bit 30 and bits 12 to 10.
		word := 0x0d400000 | min(log2(size), 2)<<14 | uint32(s.N*size/8)<<30 | uint32(s.N*size%8|size/8)<<10
		e.emit(word|fields(d, base, 0), "ld1 {v%d."+[]string{"b", "h", "s", "d"}[log2(size)]+"}[%d], [x%d]", int(d), s.N, int(base))
	case op == mach.ShlN || op == mach.ShrN:
		e.shift(s)
	case op == mach.Select && d == b:
		e.fill(insertIfFalse, d, a, b, c)
	case op == mach.Select && d == c:
		e.fill(insertIfTrue, d, a, b, c)
	case op == mach.Select:
		e.copy(d, a)
		e.fill(t[op][s.Kind][0], d, a, b, c)
	case op == mach.FMA || op == mach.DotSigned || op == mach.DotPairs:
		// These add to their destination.
		sum := d
		if d != c && (d == a || d == b) {
			sum = scratch
		}
		form := t[op][s.Kind][0]
		if s.N > 0 {
			form = e.withLane(byLane[op][s.Kind], s.N-1, s.Kind)
		}
		e.copy(sum, c)
		e.fill(form, sum, a, b, c)
		e.copy(d, sum)
	default:
		if op == mach.Swap && s.N == 8 {
			op = mach.High
		}
		for _, part := range t[op][s.Kind] {
			e.fill(part, d, a, b, c)
		}
	}
}

func (e encoder) withLane(t template, lane int, k mach.Kind) template {
	word := uint32(lane * k.Size() / 4)
	if t.bits |= word>>1<<11 | word&1<<21; e.Listed {
		t.text += fmt.Sprintf("[%d]", lane)
	}
	return t
}

func fields(d, n, m uint8) uint32 { return uint32(m)<<16 | uint32(n)<<5 | uint32(d) }

// shift encodes its count together with the width of a lane.
func (e encoder) shift(s *mach.Step) {
	width, lanes := 8*s.Kind.Size(), arrangements[s.Kind.Size()]
	name, word := "ushr", 0x6f000400|uint32(2*width-s.N)<<16
	if s.Op == mach.ShlN {
		name, word = "shl", 0x4f005400|uint32(width+s.N)<<16
	} else if s.Kind == mach.I16 || s.Kind == mach.I32 || s.Kind == mach.I64 {
		name, word = "sshr", word&^(1<<29)
	}
	d, a := s.Dst.Reg, s.Args[0].Reg
	e.emit(word|fields(d, a, 0), name+" v%d"+lanes+", v%d"+lanes+", #%d", int(d), int(a), s.N)
}

func patch(code []byte, distance int) {
	word, words := binary.LittleEndian.Uint32(code), uint32(distance/4)
	if word == jump {
		word |= words & (1<<26 - 1)
	} else {
		word |= words & (1<<19 - 1) << 5
	}
	binary.LittleEndian.PutUint32(code, word)
}

// refer appends an instruction whose last operand is a label.
func (e encoder) refer(word uint32, text string, label int, numbers ...int) {
	if e.Refer(label); e.Listed {
		text += mach.LabelName(label)
	}
	e.emit(word, text, numbers...)
}
