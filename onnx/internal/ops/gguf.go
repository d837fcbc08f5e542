package ops

import (
	"cmp"
	"math"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"DequantizePacked": {29: dequantizePacked}}) }

// ggufFormats has the block formats of GGUF files, but for the seven IQ1 to IQ3 ones, which look
// their values up in trained codebooks. Numbers are offsets and lengths in a block's bytes.
var ggufFormats = map[string]struct {
	elements, bytes int
	decode          func(b blocks) *Value
}{
	"q1_0": {128, 18, func(b blocks) *Value { return b.times(b.half(0), b.Sub(b.Mul(b.planes(2, 16, 1, 1), 2), 1)) }},
	"q2_0": {64, 18, func(b blocks) *Value { return b.times(b.half(0), b.Sub(b.planes(2, 16, 2, 1), 1)) }},
	"q4_0": {32, 18, func(b blocks) *Value { return b.times(b.half(0), b.Sub(b.nibbles(2), 8)) }},
	"q4_1": {32, 20, func(b blocks) *Value { return b.Add(b.times(b.half(0), b.nibbles(4)), b.half(2)) }},
	"q5_0": {32, 22, func(b blocks) *Value { return b.times(b.half(0), b.Sub(b.fiveBits(2), 16)) }},
	"q5_1": {32, 24, func(b blocks) *Value { return b.Add(b.times(b.half(0), b.fiveBits(4)), b.half(2)) }},
	"q8_0": {32, 34, func(b blocks) *Value { return b.times(b.half(0), b.signed(2, 32)) }},
	"q8_1": {32, 36, func(b blocks) *Value { return b.times(b.half(0), b.signed(4, 32)) }},

	"q2_k": {256, 84, func(b blocks) *Value {
		scales := b.unsigned(0, 16)
		return b.lessMinimum(80, b.And(scales, 15), b.Div(scales, 16), b.planes(16, 64, 2, 32))
	}},
	"q3_k": {256, 110, func(b blocks) *Value {
		scales := b.Sub(b.above(b.planes(104, 4, 2, 4), 4, b.planes(96, 8, 4, 8)), 32)
		return b.times(b.times(b.half(108), scales), b.Sub(b.above(b.planes(0, 32, 1, 32), 2, b.planes(32, 64, 2, 32)), 4))
	}},
	"q4_k": {256, 144, func(b blocks) *Value { return b.sixBitScales(b.planes(16, 128, 4, 32)) }},
	"q5_k": {256, 176, func(b blocks) *Value {
		return b.sixBitScales(b.above(b.planes(16, 32, 1, 32), 4, b.planes(48, 128, 4, 32)))
	}},
	"q6_k": {256, 210, func(b blocks) *Value {
		codes := b.Sub(b.above(b.planes(128, 64, 2, 32), 4, b.planes(0, 128, 4, 64)), 32)
		return b.times(b.times(b.half(208), b.signed(192, 16)), codes)
	}},
	"q8_k": {256, 292, func(b blocks) *Value { return b.times(bitcast(b.Node, b.word(0, 4), dtype.Float32), b.signed(4, 256)) }},

	"iq4_nl": {32, 18, func(b blocks) *Value { return b.times(b.half(0), b.lookup(b.nibbles(2), iq4Levels)) }},
	"iq4_xs": {256, 136, func(b blocks) *Value {
		scales := b.Sub(b.above(b.planes(2, 2, 2, 1), 4, b.planes(4, 4, 4, 1)), 32)
		return b.times(b.times(b.half(0), scales), b.lookup(b.planes(8, 128, 4, 16), iq4Levels))
	}},
	"tq1_0": {256, 54, func(b blocks) *Value {
		return b.times(b.half(52), b.Sub(b.Concat(1, b.trits(0, 32, 5), b.trits(32, 16, 5), b.trits(48, 4, 4)), 1))
	}},
	"tq2_0": {256, 66, func(b blocks) *Value { return b.times(b.half(64), b.Sub(b.planes(0, 64, 2, 32), 1)) }},
	"mxfp4": {32, 17, func(b blocks) *Value {
		return b.times(b.lookup(b.unsigned(0, 1), mxScales), b.lookup(b.nibbles(1), fp4Levels))
	}},
	"nvfp4": {64, 36, func(b blocks) *Value {
		return b.times(b.lookup(b.unsigned(0, 4), nvScales), b.lookup(b.planes(4, 32, 4, 8), fp4Levels))
	}},
}

var (
	iq4Levels = []float32{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}

	// GGUF doubles the values of a float4e2m1, and halves their scales.
	fp4Levels = []float32{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}
	mxScales  = byteTable(func(code int) float64 { return math.Ldexp(0.5, code-127) })
	nvScales  = byteTable(func(code int) float64 {
		const top = 0x7f // NaN in a float8e4m3fn; here 0, or with the sign bit one more number
		return cmp.Or(map[int]float64{top | 0x80: 240}[code], dtype.Float8E4M3FN.Float(uint64(code&top%top))/2)
	})
)

func byteTable(f func(code int) float64) []float32 {
	table := make([]float32, 256)
	for code := range table {
		table[code] = float32(f(code))
	}
	return table
}

func dequantizePacked(n *Node) {
	name, isGGUF := strings.CutPrefix(n.Text("format", ""), "gguf:")
	if !isGGUF {
		graph.Failf("the format %q is not supported", name)
	}
	n.Return(n.Cast(DecodeGGUF(n, name, n.In(0), dim.Consts(n.Ints("shape")...)), n.Elem("output_dtype", dtype.Float32)))
}

// DecodeGGUF turns a vector of bytes, in the block format of that name, into float32 of the given shape.
func DecodeGGUF(n *Node, name string, x *Value, shape []dim.Expr) *Value {
	format, ok := ggufFormats[name]
	if !ok {
		graph.Failf("the format %q is not supported", "gguf:"+name)
	}
	if x.Elem != dtype.Uint8 || len(shape) == 0 || shape[len(shape)-1].Mod(dim.Const(format.elements)) != (dim.Expr{}) {
		graph.Failf("it needs uint8 and a last dim that is a multiple of %d, but got %v and %v", format.elements, x.Elem, shape)
	}
	count := dim.Product(shape...).Div(dim.Const(format.elements))
	x = n.Reshape(n.Conform(x, "its input", count.Times(format.bytes)), count, dim.Const(format.bytes))
	return n.Reshape(format.decode(blocks{n, x}), shape...)
}

// FloatsOfBytes reads a vector of bytes as little-endian floats of 16 or 32 bits, in the given shape.
func FloatsOfBytes(n *Node, x *Value, elem dtype.Type, shape []dim.Expr) *Value {
	count, size := dim.Product(shape...), elem.Size()
	bits := blocks{n, n.Reshape(n.Conform(x, "its input", count.Times(size)), count, dim.Const(size))}.word(0, size)
	if size == 2 {
		bits = n.Cast(bits, dtype.Uint16)
	}
	return n.Reshape(bitcast(n, bits, elem), shape...)
}

// blocks reads a field of every block at once. Each value has a row for each block.
type blocks struct {
	*Node
	bytes *Value
}

func (b blocks) raw(at, length int) *Value {
	return b.Slice(b.bytes, 1, dim.Const(at), dim.Const(length))
}

func (b blocks) unsigned(at, length int) *Value { return b.Cast(b.raw(at, length), dtype.Int32) }

func (b blocks) signed(at, length int) *Value { return b.Cast(b.raw(at, length), dtype.Int8) }

// above joins the high bits of numbers to so many low ones.
func (b blocks) above(high *Value, bits int, low *Value) *Value {
	return b.Or(b.Apply("shl", high, bits), low)
}

func (b blocks) word(at, length int) *Value {
	if length == 1 {
		return b.unsigned(at, 1)
	}
	return b.above(b.word(at+1, length-1), 8, b.unsigned(at, 1))
}

func (b blocks) half(at int) *Value {
	return b.Widen(bitcast(b.Node, b.Cast(b.word(at, 2), dtype.Uint16), dtype.Float16))
}

// planes reads fields of so many bits: the lowest of each byte in a group, then the next, and so on.
func (b blocks) planes(at, length, bits, group int) *Value {
	grouped := b.Reshape(b.raw(at, length), b.bytes.Shape[0], dim.Const(length/group), dim.One, dim.Const(group))
	fields := Fields(b.Node, grouped, 2, bits, dim.Const(8/bits))
	return b.Cast(b.Reshape(fields, b.bytes.Shape[0], dim.Const(length*8/bits)), dtype.Int32)
}

func (b blocks) nibbles(at int) *Value { return b.planes(at, 16, 4, 16) }

func (b blocks) fiveBits(at int) *Value { return b.above(b.planes(at, 4, 1, 1), 4, b.nibbles(at+4)) }

// trits reads each byte as a fraction, and gives the first digit in base 3 of all, then the second.
func (b blocks) trits(at, length, digits int) *Value {
	var planes []*Value
	for rest := b.unsigned(at, length); len(planes) < digits; rest = b.And(b.Mul(rest, 3), 255) {
		planes = append(planes, b.Apply("shr", b.Mul(rest, 3), 8))
	}
	return b.Concat(1, planes...)
}

func (b blocks) lookup(codes *Value, table []float32) *Value {
	return b.Take(importer.List(b.Node, table), 0, codes)
}

// spread gives each of a few numbers its share of a row of like.
func (b blocks) spread(few, like *Value) *Value {
	return Stretch(b.Node, few, 1, b.Static(like.Shape[1].Div(few.Shape[1])), like.Shape[1])
}

func (b blocks) times(scales, codes *Value) *Value {
	return b.Mul(b.spread(scales, codes), b.Cast(codes, dtype.Float32))
}

// lessMinimum is for formats whose scales and minimums have scales themselves, in two halves.
func (b blocks) lessMinimum(at int, scales, minimums, codes *Value) *Value {
	return b.Sub(b.times(b.times(b.half(at), scales), codes), b.spread(b.times(b.half(at+2), minimums), codes))
}

// sixBitScales reads eight scales and eight minimums. The last four of each keep their top two
// bits in the bytes of the first four.
func (b blocks) sixBitScales(codes *Value) *Value {
	eight := func(first, low *Value) *Value {
		return b.Concat(1, b.And(first, 63), b.above(b.Div(first, 64), 4, low))
	}
	lows := b.unsigned(12, 4)
	return b.lessMinimum(0, eight(b.unsigned(4, 4), b.And(lows, 15)), eight(b.unsigned(8, 4), b.Div(lows, 16)), codes)
}
