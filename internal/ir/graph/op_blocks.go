package graph

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// BlockMatMul multiplies float32 [..., K] by a matrix [K, N] that is quantised in blocks along K. It
// takes (left, codes, scales) and perhaps zeros, and a weight is (code - zero) * scale.
//
//	codes   uint8 [N, blocks*Block*Bits/8], with the first code of a byte in its lowest bits
//	scales  [N, blocks], of float32, float16 or bfloat16
//	zeros   [N, blocks] of such floats, or uint8 that are packed as the codes are; by default 2^(Bits-1)
//
// With Round, each block of a row of left is first rounded to bytes: see RoundToBytes.
type BlockMatMul struct {
	Bits, Block int
	Round       bool
}

// Format is that of the weights.
func (op BlockMatMul) Format() kernel.BlockFormat {
	return kernel.BlockFormat{Bits: op.Bits, Block: op.Block}
}

func (op BlockMatMul) infer(c *checker, in []Type) []Type {
	c.plain(in, min(max(len(in), 3), 4))
	c.assert((op.Bits == 2 || op.Bits == 4 || op.Bits == 8) && op.Block > 0 && op.Block*op.Bits%8 == 0, "has no blocks of %d codes of %d bits", op.Block, op.Bits)
	left, codes := in[0], in[1]
	c.assert(left.Elem == dtype.Float32 && left.Rank() >= 2, "cannot multiply %v", left)
	depth, known := left.Shape[left.Rank()-1].Const()
	c.assert(known && depth > 0 && codes.Rank() == 2, "cannot multiply %v by %v", left, codes)
	columns, blocks := codes.Shape[0], dim.Const(depth).CeilDiv(dim.Const(op.Block))
	c.has("codes", codes, codes.Elem == dtype.Uint8, columns, blocks.Times(op.Block*op.Bits/8))
	c.has("scales", in[2], isScale(in[2]), columns, blocks)
	if len(in) > 3 && in[3].Elem == dtype.Uint8 {
		c.has("zeros", in[3], true, columns, blocks.Times(op.Bits).CeilDiv(dim.Const(8)))
	} else if len(in) > 3 {
		c.has("zeros", in[3], isScale(in[3]), columns, blocks)
	}
	return []Type{Tensor(left.Elem, With(left.Shape, left.Rank()-1, columns)...)}
}

func isScale(t Type) bool {
	return t.Elem == dtype.Float32 || t.Elem == dtype.Float16 || t.Elem == dtype.BFloat16
}

// has asserts that an operand has the right type of elements, and this shape.
func (c *checker) has(what string, t Type, rightElem bool, shape ...dim.Expr) {
	c.assert(rightElem, "cannot take %s of type %v", what, t.Elem)
	c.assert(slices.Equal(t.Shape, shape), "needs %s of shape [%s], but got %v", what, join(shape), t)
}

// define turns each operand to have its columns last while it is still small, so that a kernel can expand it.
func (op BlockMatMul) define(b *Builder, in []*Value) *Value {
	left, depth, blocks := in[0], in[0].Shape[in[0].Rank()-1], in[2].Shape[1]
	if op.Round {
		bytes, scales := RoundToBytes(b, InBlocks(b, left, op.Block))
		left = b.Slice(joinBlocks(b, b.Apply("mul", b.Cast(bytes, dtype.Float32), scales)), left.Rank()-1, dim.Expr{}, depth)
	}
	fields := func(bytes *Value, count dim.Expr) *Value {
		return b.Slice(unpackRows(b, b.Transpose(bytes, 1, 0), op.Bits, func(i int) int { return i * op.Bits }), 0, dim.Expr{}, count)
	}
	var zeros *Value
	if len(in) > 3 && in[3].Elem == dtype.Uint8 {
		zeros = fields(in[3], blocks)
	} else if len(in) > 3 {
		zeros = b.Transpose(in[3], 1, 0)
	}
	return b.Op(MatMul{}, left, dequantise(b, op.Format(), fields(in[1], depth), b.Transpose(in[2], 1, 0), zeros))
}

// InBlocks turns [..., K] into [..., blocks, size], and fills the last block up with zeros.
func InBlocks(b *Builder, x *Value, size int) *Value {
	last, none := x.Rank()-1, make([]dim.Expr, x.Rank())
	blocks := x.Shape[last].CeilDiv(dim.Const(size))
	x = b.Pad(x, b.Scalar(x.Elem, 0), none, With(none, last, blocks.Times(size).Sub(x.Shape[last])))
	return b.Reshape(x, append(With(x.Shape, last, blocks), dim.Const(size))...)
}

func joinBlocks(b *Builder, x *Value) *Value {
	last := x.Rank() - 2
	return b.Reshape(x, With(x.Shape[:last+1], last, x.Shape[last].Mul(x.Shape[last+1]))...)
}

// RoundToBytes gives each row of x, along its last axis, a scale for which its largest magnitude is
// 127. It returns the nearest multiples of that, as int8.
func RoundToBytes(b *Builder, x *Value) (bytes, scales *Value) {
	const highest, tiny = 127, 1e-35 // 127/tiny is finite
	bitcast := func(x *Value, to dtype.Type) *Value { return b.Op(Pointwise{Row("bitcast"), to}, x) }
	// Magnitudes are in the order of their bits, with NaN last, and integers are quicker to compare.
	largest := bitcast(b.Op(Reduce{By: Maximum, Axes: []int{x.Rank() - 1}}, bitcast(b.Apply("abs", x), dtype.Int32)), dtype.Float32)
	inverse := b.Apply("div", float32Scalar(b, highest), b.Apply("max", largest, float32Scalar(b, tiny)))
	// Adding this rounds a small float to a whole number, and leaves that in the lowest bits.
	whole := b.Apply("add", b.Apply("mul", x, inverse), float32Scalar(b, 0x1.8p23))
	return b.Cast(bitcast(whole, dtype.Int32), dtype.Int8), b.Apply("div", largest, float32Scalar(b, highest))
}

func float32Scalar(b *Builder, x float64) *Value {
	return b.Scalar(dtype.Float32, dtype.Float32.FromFloat(x))
}

// repeatRows repeats each row of a matrix.
func repeatRows(b *Builder, x *Value, times int) *Value {
	rows, columns := x.Shape[0], x.Shape[1]
	return b.Reshape(b.Broadcast(b.Reshape(x, rows, dim.One, columns), rows, dim.Const(times), columns), rows.Times(times), columns)
}

// unpackRows makes a row of each field of a row of words. The ith field starts at bit shift(i).
func unpackRows(b *Builder, words *Value, bits int, shift func(i int) int) *Value {
	elem, perWord := words.Elem, words.Elem.Bits()/bits
	if perWord == 1 {
		return words
	}
	shifts, rows := value.New(elem, 1, perWord), words.Shape[0]
	for i := range perWord {
		elem.Store(shifts.Data, i, uint64(shift(i)))
	}
	byRow := b.Reshape(b.Broadcast(b.Const(shifts), rows, dim.Const(perWord)), rows.Times(perWord), dim.One)
	return b.Apply("and", b.Apply("shr", repeatRows(b, words, perWord), byRow), b.Scalar(elem, 1<<bits-1))
}

// dequantise returns the weights for codes [K, N]. scales and zeros, which may be nil, are [blocks, N].
func dequantise(b *Builder, f kernel.BlockFormat, codes, scales, zeros *Value) *Value {
	perRow := func(x *Value) *Value {
		return b.Cast(b.Slice(repeatRows(b, x, f.Block), 0, dim.Expr{}, codes.Shape[0]), dtype.Float32)
	}
	zero := float32Scalar(b, float64(f.MiddleCode()))
	if zeros != nil {
		zero = perRow(zeros)
	}
	return b.Apply("mul", b.Apply("sub", b.Cast(codes, dtype.Float32), zero), perRow(scales))
}

// PackedMatMul is a BlockMatMul whose operands lie as a kernel.BlockContract reads them. It takes
// those that PackedOperands lists, and gives float32 [..., Columns].
type PackedMatMul struct{ Bits, Columns int }

// PackedOperands names the operands of a PackedMatMul, in their order. The last two may be absent.
type PackedOperands[T any] struct {
	Left       T // [..., blocks, block] of float32 or int8
	Words      T // uint32 [panels, words, Panel]
	Scales     T // [panels, blocks, Panel]
	Sums       T // [..., blocks, 1], which must be those of Left's blocks, times LeftScales
	LeftScales T // [..., blocks, 1], if Left is int8
	Zeros      T // like Scales, or of uint8
}

// NamePacked names the operands of a PackedMatMul whose first one has elements of type left.
func NamePacked[T any](in []T, left dtype.Type) PackedOperands[T] {
	all := make([]T, 6)
	if copy(all, in); left != dtype.Int8 {
		all[4], all[5] = all[5], all[4]
	}
	return PackedOperands[T]{all[0], all[1], all[2], all[3], all[4], all[5]}
}

// Format is that of the weights, given the left operand.
func (op PackedMatMul) Format(left Type) kernel.BlockFormat {
	return kernel.BlockFormat{Bits: op.Bits, Block: int(left.Shape[left.Rank()-1].Offset())}
}

func (op PackedMatMul) infer(c *checker, in []Type) []Type {
	c.plain(in, -4)
	left, last := in[0], in[0].Rank()-1
	x, least := NamePacked(in, left.Elem), 4
	c.assert(last >= 2 && left.Shape[last].Terms() == nil && left.Shape[last-1].Terms() == nil, "cannot multiply %v", left)
	blocks, f := left.Shape[last-1], op.Format(left)
	c.assert(f.HasKernel() && f.Block > 0 && blocks.Offset() > 0, "has no %v blocks of %d codes of %d bits", blocks, f.Block, f.Bits)
	panel, perBlock := dim.Const(kernel.Panel), With(left.Shape, last, dim.One)
	panels := dim.Const(op.Columns).CeilDiv(panel)
	c.has("words", x.Words, x.Words.Elem == dtype.Uint32, panels, blocks.Times(f.Block/f.PerWord()), panel)
	c.has("scales", x.Scales, isScale(x.Scales), panels, blocks, panel)
	c.has("sums", x.Sums, x.Sums.Elem == dtype.Float32, perBlock...)
	if left.Elem != dtype.Float32 {
		c.has("left scales", x.LeftScales, left.Elem == dtype.Int8 && x.LeftScales.Elem == dtype.Float32, perBlock...)
		least++
	}
	if len(in) > least {
		c.plain(in, least+1)
		c.has("zeros", x.Zeros, isScale(x.Zeros) || x.Zeros.Elem == dtype.Uint8, panels, blocks, panel)
	}
	return []Type{Tensor(dtype.Float32, With(left.Shape[:last], last-1, dim.Const(op.Columns))...)}
}

func (op PackedMatMul) define(b *Builder, in []*Value) *Value {
	x, f, unpack := NamePacked(in, in[0].Elem), op.Format(in[0].Type), Unpack{op.Columns}
	if x.LeftScales != nil {
		x.Left = b.Apply("mul", b.Cast(x.Left, dtype.Float32), x.LeftScales)
	}
	if x.Zeros != nil {
		x.Zeros = b.Op(unpack, x.Zeros)
	}
	codes := unpackRows(b, b.Op(unpack, x.Words), f.Bits, f.FieldShift)
	return b.Op(MatMul{}, joinBlocks(b, x.Left), dequantise(b, f, codes, b.Op(unpack, x.Scales), x.Zeros))
}
