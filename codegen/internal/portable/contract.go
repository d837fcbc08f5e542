package portable

import (
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/gemm"
)

var contractSteps = map[dtype.Type]func(*compiler, *kernel.Contract) step{
	dtype.Float32: contractBy(gemm.Contract[float32]), dtype.Float64: contractBy(gemm.Contract[float64]),
	dtype.Int32: contractBy(gemm.Contract[int32]), dtype.Int64: contractBy(gemm.Contract[int64]),
	dtype.Uint8: contractBy(gemm.ContractBytes), dtype.BFloat16: contractBy(gemm.ContractPairs),
}

func (c *compiler) contract(s *kernel.Contract) {
	if contractSteps[s.Type] == nil {
		c.fail("matrices of %v cannot be multiplied", s.Type)
		return
	}
	c.emit(contractSteps[s.Type](c, s))
}

func contractBy[C, A, B any](multiply func(*C, *A, *B, gemm.Shape)) func(*compiler, *kernel.Contract) step {
	return func(c *compiler, s *kernel.Contract) step { return contractStep(c, s, multiply) }
}

func matrix[T any](c *compiler, a kernel.Address) func(*frame) *T {
	buffer, offset := c.buffer(a), c.uniform(a.Offset)
	return func(f *frame) *T { return element[T](f.buffer(buffer), f.ints[offset]) }
}

func contractStep[C, A, B any](c *compiler, s *kernel.Contract, multiply func(*C, *A, *B, gemm.Shape)) step {
	dst, left, right := matrix[C](c, s.C), matrix[A](c, s.A), matrix[B](c, s.B)
	rows, panels, depth, resume := c.uniform(s.Rows), c.uniform(s.Panels), c.uniform(s.Depth), c.uniform(s.Resume)
	cRow, aRow, bPanel, bDepth := c.uniform(s.CRow), c.uniform(s.ARow), c.uniform(s.BPanel), c.uniform(s.BDepth)
	return func(f *frame) {
		n := f.ints
		var a *A
		var b *B
		if n[depth] > 0 { // An empty operand has no element to point at.
			a, b = left(f), right(f)
		}
		multiply(dst(f), a, b, gemm.Shape{
			Rows: int(n[rows]), Panels: int(n[panels]), Depth: int(n[depth]), Resume: n[resume] != 0,
			CRow: int(n[cRow]), ARow: int(n[aRow]), BPanel: int(n[bPanel]), BDepth: int(n[bDepth]),
		})
	}
}

func (c *compiler) blockContract(s *kernel.BlockContract) {
	if s.Left == dtype.Int8 {
		c.emit(blockStep[int8](c, s))
	} else {
		c.emit(blockStep[float32](c, s))
	}
}

func blockStep[A int8 | float32](c *compiler, s *kernel.BlockContract) step {
	// numbers gives the first of an operand's elements, or nil if they have no type.
	numbers := func(a kernel.Address, t dtype.Type) func(*frame) *byte {
		if t == dtype.Invalid {
			return func(*frame) *byte { return nil }
		}
		return matrix[byte](c, kernel.Address{Buffer: a.Buffer, Offset: a.Offset.Times(t.Size())})
	}
	dst, left, words := matrix[float32](c, s.C), matrix[A](c, s.A), matrix[uint32](c, s.B)
	units, scales, zeros := func(*frame) *float32 { return nil }, numbers(s.BScales, s.ScaleType), numbers(s.BZeros, s.ZeroType)
	if s.Left == dtype.Int8 {
		units = matrix[float32](c, s.AScales)
	}
	rows, panels, cRow := c.uniform(s.Rows), c.uniform(s.Panels), c.uniform(s.CRow)
	return func(f *frame) {
		gemm.ContractBlocks(dst(f), left(f), units(f), words(f), scales(f), zeros(f), gemm.Blocks{
			Rows: int(f.ints[rows]), Panels: int(f.ints[panels]), CRow: int(f.ints[cRow]),
			Bits: s.Bits, Block: s.Block, Blocks: s.Blocks, Scale: s.ScaleType, Zero: s.ZeroType,
		})
	}
}
