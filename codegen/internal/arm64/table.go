// Package arm64 encodes the machine level's steps for NEON.
//
// A row gives an instruction as the assembler spells it, and its bits with every field zero. The
// rows of one operation and kind are done in turn. NEON has no masked moves, so the selector takes
// the end of a loop a lane at a time.
package arm64

import (
	"slices"
	"strings"
	"sync"

	. "github.com/smelt/smelt/codegen/internal/mach" //lint:ignore ST1001 the table is all of its names
)

// In a row's text, D is the result, A, B and C are the operands, and S is the scratch register.
// They go to the fields Rd, Rn and Rm in the order in which they appear. The arrangements T and F
// are the kind's, and put its size in bits 22 and 23 as integer and float instructions have it.
type row struct {
	op    Op
	kinds []Kind
	text  string
	bits  uint32
}

var (
	floats, ints   = []Kind{F32, F64}, []Kind{I32, U32, I64, U64}
	signed         = []Kind{I32, I64}
	unsigned       = []Kind{U32, U64}
	int8s, int16s  = []Kind{I8, U8}, []Kind{I16, U16}
	int32s, int64s = []Kind{I32, U32}, []Kind{I64, U64}
	any32, any64   = []Kind{F32, I32, U32, Mask}, []Kind{F64, I64, U64}
	all            = slices.Concat(any32, any64, int8s, int16s)
	i32, u32, u64  = []Kind{I32}, []Kind{U32}, []Kind{U64}
	i8, u8         = []Kind{I8}, []Kind{U8}
	f16, f32, i64  = []Kind{F16}, []Kind{F32}, []Kind{I64}
)

var neon = []row{
	{Zero, f32, "movi vD.2d, #0", 0x6f00e400},
	{Splat, int8s, "dup vD.16b, vA.b[0]", 0x4e010400},
	{Splat, int16s, "dup vD.8h, vA.h[0]", 0x4e020400},
	{Splat, any32, "dup vD.4s, vA.s[0]", 0x4e040400},
	{Splat, any64, "dup vD.2d, vA.d[0]", 0x4e080400},
	{Spread, int32s, "dup vD.4s, wA", 0x4e040c00},
	{Spread, int64s, "dup vD.2d, xA", 0x4e080c00},
	{Any, []Kind{Mask}, "umaxv sS, vA.4s", 0x6eb0a800},
	{Any, []Kind{Mask}, "umov wD, vS.s[0]", 0x0e043c00},
	{First, i32, "smov xD, vA.s[0]", 0x4e042c00},
	{First, i64, "umov xD, vA.d[0]", 0x4e083c00},

	{Add, floats, "fadd vD.F, vA.F, vB.F", 0x4e20d400},
	{Add, ints, "add vD.T, vA.T, vB.T", 0x4e208400},
	{Sub, floats, "fsub vD.F, vA.F, vB.F", 0x4ea0d400},
	{Sub, ints, "sub vD.T, vA.T, vB.T", 0x6e208400},
	{Mul, floats, "fmul vD.F, vA.F, vB.F", 0x6e20dc00},
	{Mul, int32s, "mul vD.T, vA.T, vB.T", 0x4e209c00},
	{MulHalves, u64, "xtn vS.2s, vA.2d", 0x0ea12800},
	{MulHalves, u64, "xtn vD.2s, vB.2d", 0x0ea12800},
	{MulHalves, u64, "umull vD.2d, vD.2s, vS.2s", 0x2ea0c000},
	{Div, floats, "fdiv vD.F, vA.F, vB.F", 0x6e20fc00},
	{FMA, floats, "fmla vD.F, vA.F, vB.F", 0x4e20cc00},
	{Sqrt, floats, "fsqrt vD.F, vA.F", 0x6ea1f800},
	{Floor, floats, "frintm vD.F, vA.F", 0x4e219800},
	{Ceil, floats, "frintp vD.F, vA.F", 0x4ea18800},
	{Round, floats, "frintn vD.F, vA.F", 0x4e218800},
	{Trunc, floats, "frintz vD.F, vA.F", 0x4ea19800},
	{Abs, floats, "fabs vD.F, vA.F", 0x4ea0f800},
	{Abs, signed, "abs vD.T, vA.T", 0x4e20b800},
	{Min, i32, "smin vD.T, vA.T, vB.T", 0x4e206c00},
	{Min, u32, "umin vD.T, vA.T, vB.T", 0x6e206c00},
	{Max, i32, "smax vD.T, vA.T, vB.T", 0x4e206400},
	{Max, u32, "umax vD.T, vA.T, vB.T", 0x6e206400},

	{Eq, floats, "fcmeq vD.F, vA.F, vB.F", 0x4e20e400},
	{Eq, ints, "cmeq vD.T, vA.T, vB.T", 0x6e208c00},
	{Lt, floats, "fcmgt vD.F, vB.F, vA.F", 0x6ea0e400},
	{Lt, signed, "cmgt vD.T, vB.T, vA.T", 0x4e203400},
	{Lt, unsigned, "cmhi vD.T, vB.T, vA.T", 0x6e203400},
	{Le, floats, "fcmge vD.F, vB.F, vA.F", 0x6e20e400},
	{Le, signed, "cmge vD.T, vB.T, vA.T", 0x4e203c00},
	{Le, unsigned, "cmhs vD.T, vB.T, vA.T", 0x6e203c00},

	{And, all, "and vD.16b, vA.16b, vB.16b", 0x4e201c00},
	{Or, all, "orr vD.16b, vA.16b, vB.16b", 0x4ea01c00},
	{Xor, all, "eor vD.16b, vA.16b, vB.16b", 0x6e201c00},
	{Not, all, "not vD.16b, vA.16b", 0x6e205800},
	{Shift, signed, "sshl vD.T, vA.T, vB.T", 0x4e204400},
	{Shift, unsigned, "ushl vD.T, vA.T, vB.T", 0x6e204400},
	{Select, all, "bsl vD.16b, vB.16b, vC.16b", 0x6e601c00},

	{ToFloat, signed, "scvtf vD.F, vA.F", 0x4e21d800},
	{ToFloat, unsigned, "ucvtf vD.F, vA.F", 0x6e21d800},
	{ToInt, signed, "fcvtzs vD.F, vA.F", 0x4ea1b800},
	{ToIntSaturated, signed, "fcvtzs vD.F, vA.F", 0x4ea1b800},
	{ToIntSaturated, unsigned, "fcvtzu vD.F, vA.F", 0x6ea1b800},
	{Widen, i8, "sxtl vD.8h, vA.8b", 0x0f08a400},
	{Widen, i8, "sxtl vD.4s, vD.4h", 0x0f10a400},
	{Widen, u8, "uxtl vD.8h, vA.8b", 0x2f08a400},
	{Widen, u8, "uxtl vD.4s, vD.4h", 0x2f10a400},
	{Widen, []Kind{I16}, "sxtl vD.4s, vA.4h", 0x0f10a400},
	{Widen, []Kind{U16}, "uxtl vD.4s, vA.4h", 0x2f10a400},
	{Widen, i32, "sxtl vD.2d, vA.2s", 0x0f20a400},
	{Widen, u32, "uxtl vD.2d, vA.2s", 0x2f20a400},
	{Widen, f16, "fcvtl vD.4s, vA.4h", 0x0e217800},
	{Widen, f32, "fcvtl vD.2d, vA.2s", 0x0e617800},
	{Narrow, append(int8s, int16s...), "xtn vD.4h, vA.4s", 0x0e612800},
	{Narrow, int8s, "xtn vD.8b, vD.8h", 0x0e212800},
	{Narrow, int32s, "xtn vD.2s, vA.2d", 0x0ea12800},
	{Narrow, f16, "fcvtn vD.4h, vA.4s", 0x0e216800},
	{Narrow, f32, "fcvtn vD.2s, vA.2d", 0x0e616800},
	{High, all, "ext vD.16b, vA.16b, vA.16b, #8", 0x6e004000},
	{Join, all, "zip1 vD.2d, vA.2d, vB.2d", 0x4ec03800},
	{Swap, all, "rev64 vD.4s, vA.4s", 0x4ea00800}, // of 4 bytes; High swaps 8
	{Evens, i32, "uzp1 vD.T, vA.T, vB.T", 0x4e001800},
	{Shuffle, u8, "tbl vD.16b, {vA.16b}, vB.16b", 0x4e000000},
	{ZipLow, floats, "zip1 vD.T, vA.T, vB.T", 0x4e003800},
	{ZipHigh, floats, "zip2 vD.T, vA.T, vB.T", 0x4e007800},

	{DotShorts, i32, "mul vD.8h, vA.8h, vB.8h", 0x4e609c00},
	{DotShorts, i32, "saddlp vD.4s, vD.8h", 0x4e602800},
}

var sdot = []row{{DotSigned, i32, "sdot vD.4s, vA.16b, vB.16b", 0x4e809400}}

// The forms that multiply by one lane of B, whose number goes to bits 11 and 21.
var byLane = [Ops][Kinds]template{
	FMA: {
		F32: {"fmla vD.4s, vA.4s, vB.s", 0x4f801000, "DAB"},
		F64: {"fmla vD.2d, vA.2d, vB.d", 0x4fc01000, "DAB"},
	},
	DotSigned: {I32: {"sdot vD.4s, vA.16b, vB.4b", 0x4f80e000, "DAB"}},
	DotPairs:  {F32: {"bfdot vD.4s, vA.8h, vB.2h", 0x4f40f000, "DAB"}},
}

// The target, without and with the dot products of bytes and of bfloat16.
var (
	NEON     = newTarget(neon)
	NEONDot  = newTarget(neon, sdot)
	NEONBF16 = newTarget(neon, sdot, []row{{DotPairs, f32, "bfdot vD.4s, vA.8h, vB.8h", 0x6e40fc00}})
)

// A template is a row made ready for one kind.
type template struct {
	text   string
	bits   uint32
	fields string // the letters of its registers
}

var arrangements = map[int]string{1: ".16b", 2: ".8h", 4: ".4s", 8: ".2d"}

func newTemplate(text string, bits uint32, k Kind) template {
	if strings.Contains(text, ".T") {
		bits |= log2(k.Size()) << 22
	} else if strings.Contains(text, ".F") {
		bits |= uint32(k.Size()/8) << 22
	}
	text = strings.ReplaceAll(strings.ReplaceAll(text, ".T", arrangements[k.Size()]), ".F", arrangements[k.Size()])
	return template{text, bits, strings.Map(func(r rune) rune {
		if !strings.ContainsRune(letters, r) {
			return -1
		}
		return r
	}, text)}
}

type target [Ops][Kinds][]template

func newTarget(tables ...[]row) func() *ISA {
	return sync.OnceValue(func() *ISA {
		t := &target{}
		isa := &ISA{Arch: "arm64", Width: 16, Argument: 0, Frame: 1, ByLane: true, Encode: t.encode, Patch: patch}
		// x16 and x17 are the encoder's, x18 is the platform's, and those from x27 on are Go's.
		isa.Registers[General] = []uint8{0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 19, 20, 21, 22, 23, 24, 25, 26}
		for r := range uint8(scratch) {
			isa.Registers[Vector] = append(isa.Registers[Vector], r)
		}
		for _, k := range append(ints, int16s...) {
			isa.Forms[ShlN][k], isa.Forms[ShrN][k] = Exists, Exists
		}
		isa.Forms[ShrN][U8] = Exists
		for _, r := range slices.Concat(tables...) {
			for _, k := range r.kinds {
				t[r.op][k], isa.Forms[r.op][k] = append(t[r.op][k], newTemplate(r.text, r.bits, k)), Exists
			}
		}
		return isa
	})
}
