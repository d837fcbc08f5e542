package plan

import "github.com/smelt/smelt/internal/ir/dim"

// GPU serves every CUDA device. Its numbers follow from the limits of the hardware, and have not
// been tuned on any.
var GPU = Machine{
	TaskElements:   1024, // four for each thread of a block
	OwnMemory:      true,
	RowTasks:       true,
	TileRows:       64, // the tile of contract.cuh
	TileColumns:    64,
	TileDepth:      48, // the sums and two staged operands then fit in shared memory
	RowStep:        4,
	ColumnStep:     64,
	Tasks:          1,
	AttentionWidth: 256, // four tiles, each of which computes the scores
	// About as many multiplications as a GPU does in the time of the launches that a split adds.
	LibraryWork: 1 << 22,
}

// Product says that a launch is a bare batch of float32 matrix products, which a library may compute
// in place of its kernel. Its buffers are the left operand, the right one and the result.
type Product struct {
	Batch, Rows, Depth, Columns dim.Expr
	Matrices                    [3]Matrices
}

// Matrices places a batch of them in a buffer, counting in elements.
type Matrices struct{ Offset, Batch, Row, Column dim.Expr }

// IsSmall is 1 where m's own kernel is better for p than a call of cuBLAS, and else 0.
func (p *Product) IsSmall(m Machine) dim.Expr {
	// A product of fewer rows takes as long as one of these, since it must still read its weights.
	const leastRows = 16
	work := dim.Product(p.Batch, dim.Max(p.Rows, dim.Const(leastRows)), p.Depth, p.Columns)
	return dim.Positive(dim.Const(int(m.LibraryWork)).Sub(work))
}
