// Package amd64 encodes the machine level's steps for AVX2 and for AVX-512.
//
// A target is a few tables of rows, of which later ones replace earlier ones. A row names the
// instruction that does an operation, and the recipe that hands it its operands.
package amd64

import (
	"sync"

	. "github.com/smelt/smelt/codegen/internal/mach" //lint:ignore ST1001 the tables are all of its names
)

type row struct {
	op     Op
	kinds  []Kind
	recipe *recipe
	name   string
	code   byte
	flags  flags
	n      int // the immediate or the opcode's digit, as the recipe has it
}

func (r *row) as(l layout) *opcode {
	return &opcode{name: r.name, code: r.code, flags: r.flags, layout: l, digit: uint8(r.n)}
}

var (
	f32, f64      = []Kind{F32}, []Kind{F64}
	i32, u32, x32 = []Kind{I32}, []Kind{U32}, []Kind{I32, U32}
	i64, u64, x64 = []Kind{I64}, []Kind{U64}, []Kind{I64, U64}
	i8, u8, x8    = []Kind{I8}, []Kind{U8}, []Kind{I8, U8}
	i16, u16, x16 = []Kind{I16}, []Kind{U16}, []Kind{I16, U16, F16}
	f16, masks    = []Kind{F16}, []Kind{Mask}

	any32, any64 = []Kind{F32, I32, U32}, []Kind{F64, I64, U64}
	floats, ints = []Kind{F32, F64}, []Kind{I32, U32, I64, U64}
	all          = []Kind{F32, F64, I32, U32, I64, U64, I8, U8, I16, U16, F16}
)

const (
	ps, pd   = m0F, p66 | m0F | evexW1
	d0F, q0F = p66 | m0F, p66 | m0F | evexW1
	d38, q38 = p66 | m38, p66 | m38 | evexW1
	d3A, q3A = p66 | m3A, p66 | m3A | evexW1
)

var common = []row{
	{Move, all, move, "", 0, 0, 0},
	{Zero, f32, zero, "vxorps", 0x57, ps, 0},
	{Load, all, load, "", 0, 0, 0},
	{Store, all, store, "", 0, 0, 0},
	{Swap, all, swap, "", 0, 0, 0},
	{Splat, x8, splat, "vpbroadcastb", 0x78, d38, 0},
	{Splat, x16, splat, "vpbroadcastw", 0x79, d38, 0},
	{Splat, any32, splat, "vbroadcastss", 0x18, d38, 0},
	{Splat, any64, splat, "vbroadcastsd", 0x19, q38, 0},
	{Spread, x32, spread, "vmovd", 0x6e, d0F, 0},
	{Spread, x64, spread, "vmovq", 0x6e, d0F | w1, 0},
	{Insert, x8, insertNarrow, "vpinsrb", 0x20, d3A, 0},
	{Insert, x16, insertNarrow, "vpinsrw", 0xc4, d0F, 0},
	{Insert, any32, insert, "vinsertps", 0x21, d3A, 0},
	{Insert, any64, insert, "vmovhps", 0x16, ps, 0},
	{Skips, any32, evens, "vshufps", 0xc6, ps, 0b11_01_10_00},
	{Shuffle, u8, two, "vpshufb", 0x00, d38, 0},
	{ZipLow, f32, two, "vunpcklps", 0x14, ps, 0},
	{ZipLow, f64, two, "vunpcklpd", 0x14, pd, 0},
	{ZipHigh, f32, two, "vunpckhps", 0x15, ps, 0},
	{ZipHigh, f64, two, "vunpckhpd", 0x15, pd, 0},
	{First, i32, first, "vmovd", 0x7e, d0F, 0},
	{First, i64, first, "vmovq", 0x7e, d0F | w1, 0},

	{Add, f32, either, "vaddps", 0x58, ps, 0},
	{Add, f64, either, "vaddpd", 0x58, pd, 0},
	{Add, x32, either, "vpaddd", 0xfe, d0F, 0},
	{Add, x64, either, "vpaddq", 0xd4, q0F, 0},
	{Add, i16, either, "vpaddw", 0xfd, d0F, 0},
	{Sub, f32, two, "vsubps", 0x5c, ps, 0},
	{Sub, f64, two, "vsubpd", 0x5c, pd, 0},
	{Sub, x32, two, "vpsubd", 0xfa, d0F, 0},
	{Sub, x64, two, "vpsubq", 0xfb, q0F, 0},
	{Mul, f32, either, "vmulps", 0x59, ps, 0},
	{Mul, f64, either, "vmulpd", 0x59, pd, 0},
	{Mul, x32, either, "vpmulld", 0x40, d38, 0},
	{MulHalves, u64, either, "vpmuludq", 0xf4, q0F, 0},
	{Div, f32, two, "vdivps", 0x5e, ps, 0},
	{Div, f64, two, "vdivpd", 0x5e, pd, 0},
	{FMA, f32, fma, "ps", 0, d38, 0},
	{FMA, f64, fma, "pd", 0, d38 | w1, 0},
	{Sqrt, f32, one, "vsqrtps", 0x51, ps, 0},
	{Sqrt, f64, one, "vsqrtpd", 0x51, pd, 0},
	{Abs, i32, one, "vpabsd", 0x1e, d38, 0},
	{Min, f32, two, "vminps", 0x5d, ps, 0},
	{Min, f64, two, "vminpd", 0x5d, pd, 0},
	{Min, i32, either, "vpminsd", 0x39, d38, 0},
	{Min, u32, either, "vpminud", 0x3b, d38, 0},
	{Max, f32, two, "vmaxps", 0x5f, ps, 0},
	{Max, f64, two, "vmaxpd", 0x5f, pd, 0},
	{Max, i32, either, "vpmaxsd", 0x3d, d38, 0},
	{Max, u32, either, "vpmaxud", 0x3f, d38, 0},

	{Eq, f32, twoN, "vcmpps", 0xc2, ps, 0},
	{Eq, f64, twoN, "vcmppd", 0xc2, pd, 0},
	{Lt, f32, twoN, "vcmpps", 0xc2, ps, 1},
	{Lt, f64, twoN, "vcmppd", 0xc2, pd, 1},
	{Le, f32, twoN, "vcmpps", 0xc2, ps, 2},
	{Le, f64, twoN, "vcmppd", 0xc2, pd, 2},
	{Ne, f32, twoN, "vcmpps", 0xc2, ps, 4},
	{Ne, f64, twoN, "vcmppd", 0xc2, pd, 4},
	{Eq, x32, either, "vpcmpeqd", 0x76, d0F, 0},
	{Eq, x64, either, "vpcmpeqq", 0x29, q38, 0},
	{Lt, i32, reversed, "vpcmpgtd", 0x66, d0F, 0},
	{Lt, i64, reversed, "vpcmpgtq", 0x37, q38, 0},

	{And, floats, either, "vandps", 0x54, ps, 0},
	{Or, floats, either, "vorps", 0x56, ps, 0},
	{Xor, floats, either, "vxorps", 0x57, ps, 0},
	{Shl, x32, two, "vpsllvd", 0x47, d38, 0},
	{Shl, x64, two, "vpsllvq", 0x47, d38 | w1, 0},
	{Shr, i32, two, "vpsravd", 0x46, d38, 0},
	{Shr, u32, two, "vpsrlvd", 0x45, d38, 0},
	{Shr, u64, two, "vpsrlvq", 0x45, d38 | w1, 0},
	{ShlN, x16, shift, "vpsllw", 0x71, d0F, 6},
	{ShlN, x32, shift, "vpslld", 0x72, d0F, 6},
	{ShlN, x64, shift, "vpsllq", 0x73, q0F, 6},
	{ShrN, i16, shift, "vpsraw", 0x71, d0F, 4},
	{ShrN, u16, shift, "vpsrlw", 0x71, d0F, 2},
	{ShrN, i32, shift, "vpsrad", 0x72, d0F, 4},
	{ShrN, u32, shift, "vpsrld", 0x72, d0F, 2},
	{ShrN, u64, shift, "vpsrlq", 0x73, q0F, 2},

	{ToFloat, i32, one, "vcvtdq2ps", 0x5b, m0F, 0},
	{ToInt, i32, one, "vcvttps2dq", 0x5b, pF3 | m0F, 0},
	{Widen, i8, widen, "vpmovsxbd", 0x21, d38, 0},
	{Widen, u8, widen, "vpmovzxbd", 0x31, d38, 0},
	{Widen, i16, widen, "vpmovsxwd", 0x23, d38, 0},
	{Widen, u16, widen, "vpmovzxwd", 0x33, d38, 0},
	{Widen, f16, widen, "vcvtph2ps", 0x13, d38, 0},
	{Widen, i32, widen, "vpmovsxdq", 0x25, d38, 0},
	{Widen, u32, widen, "vpmovzxdq", 0x35, d38, 0},
	{Widen, f32, widen, "vcvtps2pd", 0x5a, m0F, 0},
	{Narrow, f16, extract, "vcvtps2ph", 0x1d, d3A, 0},
	{Narrow, f32, narrowFloat, "vcvtpd2ps", 0x5a, pd, 0},

	{DotBytes, i32, two, "vpmaddubsw", 0x04, d38, 0},
	{DotShorts, i32, either, "vpmaddwd", 0xf5, d0F, 0},
}

var avx2 = append(rounding("vround"), []row{
	{Any, masks, toWord, "vmovmskps", 0x50, ps, 0},
	{Move, masks, move, "", 0, 0, 0},
	{LoadMasked, any32, loadUnderVector, "vmaskmovps", 0x2c, d38, 0},
	{LoadMasked, any64, loadUnderVector, "vmaskmovpd", 0x2d, d38, 0},
	{StoreMasked, any32, storeUnderVector, "vmaskmovps", 0x2e, d38, 0},
	{StoreMasked, any64, storeUnderVector, "vmaskmovpd", 0x2f, d38, 0},
	{And, append(ints, Mask), either, "vpand", 0xdb, d0F, 0},
	{Or, append(ints, Mask), either, "vpor", 0xeb, d0F, 0},
	{Xor, append(ints, Mask), either, "vpxor", 0xef, d0F, 0},
	{Select, append(any32, Mask), blendByVector, "vblendvps", 0x4a, d3A, 0},
	{Select, any64, blendByVector, "vblendvpd", 0x4b, d3A, 0},
	{Narrow, []Kind{I8, U8, I16, U16, I32, U32}, narrowByShuffles, "", 0, 0, 0},
	{Evens, i32, evens, "vshufps", 0xc6, ps, 0b10_00_10_00},
	{High, all, extract, "vextractf128", 0x19, d3A, 1},
	{Join, all, join, "vinsertf128", 0x18, d3A, 1},
}...)

var avx512 = append(rounding("vrndscale"), []row{
	{LoadMasked, x8, loadUnderOpmask, "vmovdqu8", 0x6f, pF2 | m0F, 0},
	{LoadMasked, x16, loadUnderOpmask, "vmovdqu16", 0x6f, pF2 | m0F | w1, 0},
	{LoadMasked, any32, loadUnderOpmask, "vmovups", 0x10, ps, 0},
	{LoadMasked, any64, loadUnderOpmask, "vmovupd", 0x10, pd, 0},
	{StoreMasked, x8, storeUnderOpmask, "vmovdqu8", 0x7f, pF2 | m0F, 0},
	{StoreMasked, x16, storeUnderOpmask, "vmovdqu16", 0x7f, pF2 | m0F | w1, 0},
	{StoreMasked, any32, storeUnderOpmask, "vmovups", 0x11, ps, 0},
	{StoreMasked, any64, storeUnderOpmask, "vmovupd", 0x11, pd, 0},

	{Mul, x64, either, "vpmullq", 0x40, q38, 0},
	{Abs, i64, one, "vpabsq", 0x1f, q38, 0},
	{Min, i64, either, "vpminsq", 0x39, q38, 0},
	{Min, u64, either, "vpminuq", 0x3b, q38, 0},
	{Max, i64, either, "vpmaxsq", 0x3d, q38, 0},
	{Max, u64, either, "vpmaxuq", 0x3f, q38, 0},
	{Lt, u32, twoN, "vpcmpud", 0x1e, d3A, 1},
	{Lt, u64, twoN, "vpcmpuq", 0x1e, q3A, 1},
	{Ne, x32, twoN, "vpcmpd", 0x1f, d3A, 4},
	{And, ints, either, "vpandd", 0xdb, d0F, 0},
	{Or, ints, either, "vpord", 0xeb, d0F, 0},
	{Xor, ints, either, "vpxord", 0xef, d0F, 0},
	{Shr, i64, two, "vpsravq", 0x46, q38, 0},
	{ShrN, i64, shift, "vpsraq", 0x72, q0F, 4},
	{Select, any32, blendByOpmask, "vblendmps", 0x65, d38, 0},
	{Select, any64, blendByOpmask, "vblendmpd", 0x65, q38, 0},

	{ToFloat, u32, one, "vcvtudq2ps", 0x7a, pF2 | m0F, 0},
	{ToFloat, i64, one, "vcvtqq2pd", 0xe6, pF3 | m0F | w1, 0},
	{ToFloat, u64, one, "vcvtuqq2pd", 0x7a, pF3 | m0F | w1, 0},
	{ToInt, u32, one, "vcvttps2udq", 0x78, m0F, 0},
	{ToInt, i64, one, "vcvttpd2qq", 0x7a, pd, 0},
	{Narrow, x8, narrow, "vpmovdb", 0x31, pF3 | m38, 0},
	{Narrow, []Kind{I16, U16}, narrow, "vpmovdw", 0x33, pF3 | m38, 0},
	{Narrow, x32, narrow, "vpmovqd", 0x35, pF3 | m38, 0},
	{High, all, extract, "vextractf64x4", 0x1b, q3A, 1},
	{Join, all, join, "vinsertf32x4", 0x18, d3A | evexOnly, 1},

	{Any, masks, toWord, "kmovw", 0x93, m0F, 0},
	{Move, masks, moveOpmask, "kmovw", 0x90, m0F, 0},
	{Store, masks, storeOpmask, "kmovw", 0x91, m0F, 0},
	{And, masks, opmasks, "kandw", 0x41, m0F | long, 0},
	{Or, masks, opmasks, "korw", 0x45, m0F | long, 0},
	{Xor, masks, opmasks, "kxorw", 0x47, m0F | long, 0},
	{Not, masks, notOpmask, "knotw", 0x44, m0F, 0},
	{High, masks, highOpmask, "kshiftrw", 0x30, d3A | w1, 8},
	{Join, masks, joinOpmasks, "kunpckbw", 0x4b, d0F | long, 0},
}...)

// rounding returns the rows of an instruction that AVX-512 renamed. Bit 3 of the immediate keeps
// it from signalling an inexact result.
func rounding(name string) []row {
	var rows []row
	for mode, op := range []Op{Round, Floor, Ceil, Trunc} {
		rows = append(rows, row{op, f32, oneN, name + "ps", 0x08, d3A, 8 | mode}, row{op, f64, oneN, name + "pd", 0x09, q3A, 8 | mode})
	}
	return rows
}

var vnni = []row{{Dot, i32, dot, "vpdpbusd", 0x50, d38, 0}}

// The targets, each with and without the dot products of bytes and of bfloat16.
var (
	AVX2       = newTarget(32, common, avx2)
	AVX2VNNI   = newTarget(32, common, avx2, []row{{Dot, i32, dot, "vpdpbusd", 0x50, d38 | markVEX, 0}})
	AVX512     = newTarget(64, common, avx512)
	AVX512VNNI = newTarget(64, common, avx512, vnni)
	AVX512BF16 = newTarget(64, common, avx512, vnni, []row{{DotPairs, f32, dot, "vdpbf16ps", 0x52, pF3 | m38, 0}})
)

// As Intel's manual recommends them.
var nops = []string{
	"\x90", "\x66\x90", "\x0f\x1f\x00", "\x0f\x1f\x40\x00", "\x0f\x1f\x44\x00\x00", "\x66\x0f\x1f\x44\x00\x00",
	"\x0f\x1f\x80\x00\x00\x00\x00", "\x0f\x1f\x84\x00\x00\x00\x00\x00",
}

type target struct {
	width int
	rows  [Ops][Kinds]*row
}

func newTarget(width int, tables ...[]row) func() *ISA {
	return sync.OnceValue(func() *ISA {
		t := &target{width: width}
		// SP and BP are Go's, AX and DX the encoder's, and SI holds the frame.
		isa := &ISA{Arch: "amd64", Width: width, Argument: 7, Frame: 6, Indexed: true, Nops: nops, Encode: t.encode, Patch: patch}
		isa.Registers[General] = []uint8{1, 3, 7, 8, 9, 10, 11, 12, 13, 14, 15}
		for r := range width / 2 {
			isa.Registers[Vector] = append(isa.Registers[Vector], uint8(r))
		}
		if width == 64 {
			isa.Registers[Opmask] = []uint8{1, 2, 3, 4, 5, 6, 7} // k0 cannot govern
		}
		for _, table := range tables {
			for i, r := range table {
				for _, k := range r.kinds {
					t.rows[r.op][k], isa.Forms[r.op][k] = &table[i], Exists|r.recipe.form
				}
			}
		}
		return isa
	})
}

func (t *target) encode(a *Assembler, s *Step) {
	e := encoder{a, t}
	if s.Kind == Word {
		e.word(s)
		return
	}
	r := t.rows[s.Op][s.Kind]
	r.recipe.encode(e, r, step{s.Kind, s.N, sized(s.Dst, t.width), sized(s.Args[0], t.width), sized(s.Args[1], t.width), sized(s.Args[2], t.width)})
}
