package kernel

import (
	"fmt"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/support/dtype"
)

// BlockContract multiplies rows by weights that are quantised in blocks, and unpacks those in
// registers. For r < Rows and c < Panels*Panel, the float32
//
//	C[r*CRow + c] = sum over k < Blocks*Block of a(r, k) * (code(k, c) - zero(k/Block, c)) * scale(k/Block, c)
//
// where every operand is dense:
//
//	A        [Rows, Blocks, Block]   a; if it is Int8, it counts in units of AScales
//	AScales  [Rows, Blocks]          float32, and only for an A of Int8
//	ASums    [Rows, Blocks]          float32: the sum of a over each block, for taking off the zeros
//	B        [Panels, words, Panel]  uint32, each with the codes of neighbouring depths: see FieldShift
//	BScales  [Panels, Blocks, Panel]
//	BZeros   [Panels, Blocks, Panel] if there is no ZeroType, all are MiddleCode
//
// Rows, Panels and Blocks are at least 1. A GPU has no such statement.
type BlockContract struct {
	BlockFormat
	Left, ScaleType, ZeroType dtype.Type
	Blocks                    int

	C, A, AScales, ASums, B, BScales, BZeros Address
	Rows, Panels, CRow                       dim.Expr
}

func (*BlockContract) stmt() {}

// BlockFormat says how weights are quantised: as codes of so many Bits, with a scale for each Block of them.
type BlockFormat struct{ Bits, Block int }

// HasKernel reports whether a BlockContract can have this format.
func (f BlockFormat) HasKernel() bool { return (f.Bits == 4 || f.Bits == 8) && f.Block%16 == 0 }

// PerWord is the number of codes in a word of B.
func (f BlockFormat) PerWord() int { return 32 / f.Bits }

// MiddleCode is the usual code of 0.
func (f BlockFormat) MiddleCode() int { return 1 << (f.Bits - 1) }

// FieldShift is the position of the lowest bit of a word's ith code. The first four codes start its
// four bytes, so that one mask makes them the operand of a dot product of bytes.
func (f BlockFormat) FieldShift(i int) int { return 8*(i%Quad) + f.Bits*(i/Quad) }

func (s *BlockContract) String() string {
	text := fmt.Sprintf("contract %d blocks of %d, rows %v, panels %v: %v row %v = %v %v", s.Blocks, s.Block, s.Rows, s.Panels, s.C, s.CRow, s.Left, s.A)
	if s.Left == dtype.Int8 {
		text += fmt.Sprintf(" scales %v", s.AScales)
	}
	text += fmt.Sprintf(" sums %v * uint%d %v scales %v %v", s.ASums, s.Bits, s.B, s.ScaleType, s.BScales)
	if s.ZeroType != dtype.Invalid {
		text += fmt.Sprintf(" zeros %v %v", s.ZeroType, s.BZeros)
	}
	return text
}
