// Package kernel is the kernel IR: a fused kernel as a scheduled loop nest.
//
// It is plain data that prints, and is never stored. lower decides everything in it: the order
// and blocking of loops, which loop is vectorised, and what is staged in scratch memory. A back
// end adds only what follows from its registers: how many lanes a vector has, and the register
// tile of a Contract.
//
// Index expressions count elements. Their symbols are the kernel's parameters, and the variables
// of the loops, Lets and Lookups in scope.
package kernel

import (
	"strconv"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// Kernel computes one task of a launch. Tasks are numbered from 0, write disjoint memory, and
// run in any order.
type Kernel struct {
	Buffers int // the number of pointers that a launch passes
	Params  int // the number of integers that a launch passes
	Body    []Stmt
	Library *Library // on a GPU, what may run in its place; or nil
}

// Task is the variable that holds the number of the task.
var Task = dim.Index("task")

// Param returns the symbol of a launch's nth integer.
func Param(n int) dim.Expr { return dim.Int("p" + strconv.Itoa(n)) }

// Reg holds one element in each lane. Outside a vector loop its lanes are all the same, unless it
// is an accumulator. It is assigned by one statement, and is in scope for the rest of that
// statement's body; only Accumulate changes it afterwards.
type Reg struct {
	ID   int // unique in the kernel
	Type dtype.Type
}

// Stmt is one of *Loop, *Let, *Compute, *Index, *Load, *Store, *Lookup, *Prefetch, *Accumulate, *Fold, *Contract,
// *BlockContract and *Routine.
type Stmt interface{ stmt() }

// Loop runs Body with Var going from From up to, but not including, To. It may run no times.
//
// A vector loop runs several iterations at once, one in each lane, and the last time perhaps in
// fewer lanes than there are. Its body may hold other loops, whose bounds do not use Var, but no
// vector loop, Fold, Contract, or Let that uses Var.
type Loop struct {
	Var      dim.Expr
	From, To dim.Expr
	Vector   bool
	Body     []Stmt
}

// Let names an index for the rest of the body.
type Let struct{ Var, Value dim.Expr }

// Compute applies a leaf, other than point.Arg, in every lane.
type Compute struct {
	Dst  Reg
	Leaf point.Leaf
	Args []Reg
	Bits uint64 // of a point.Const
}

// Index gives the value of an index expression, as an Int64.
type Index struct {
	Dst   Reg
	Value dim.Expr
}

// Load reads an element of Dst's type. Where a guard fails it reads nothing, and gives Else.
type Load struct {
	Dst    Reg
	From   Access
	Guards []Guard
	Else   Reg // only with Guards
}

// Guard holds where 0 <= Index < Extent. It uses no variable of a Lookup.
type Guard struct{ Index, Extent dim.Expr }

// Store writes an element of Src's type: from each active lane in a vector loop, else from one.
type Store struct {
	To  Access
	Src Reg
}

// Prefetch says that Count elements will soon be read, which need not exist. It has no effect, and
// stands outside vector loops.
type Prefetch struct {
	From  Address
	Type  dtype.Type
	Count int
	Once  bool // they are read at once, and then not for long
}

// Accumulate sets Acc to Leaf(Acc, Src) in the active lanes. Leaf is Add, Mul, Min, Max, And or
// Or. Acc was assigned by a Compute of a point.Const.
type Accumulate struct {
	Acc  Reg
	Leaf point.Leaf
	Src  Reg
}

// Fold combines the lanes of an accumulator, in an order that is fixed for the target.
type Fold struct {
	Dst  Reg
	Leaf point.Leaf
	Acc  Reg
}

// Panel is the number of columns that lie side by side in the right operand of a Contract, and
// so in a packed weight: one AVX-512 vector of float32, and one cache line.
const Panel = 16

// Contract multiplies two blocks of matrices. For r < Rows and c < Panels*Panel,
//
//	C[r*CRow + c] = sum over k < Depth of A[r*ARow + k] * B[c/Panel*BPanel + k*BDepth + c%Panel]
//
// counted from each address. The sum runs in the order of k. It starts from the old value of C if
// Resume is not 0, and else from zero. Rows and Panels are at least 1, and Depth may be 0.
//
// If Type is Uint8, that is the type of A alone: B is Int8, C is Int32, and the sum is exact until
// it wraps. Depth is then a multiple of Quad, and B's element is the one at
//
//	c/Panel*BPanel + k/Quad*BDepth + c%Panel*Quad + k%Quad
//
// If Type is BFloat16, A and B are of that and C is Float32. B lies in the same way, with 2 for Quad.
// The two products of a pair may be added in any order, and subnormal numbers may count as 0.
type Contract struct {
	Type                       dtype.Type // of all three: Float32, Float64, Int32 or Int64; or Uint8 or BFloat16
	C, A, B                    Address
	Rows, Panels, Depth        dim.Expr
	CRow, ARow, BPanel, BDepth dim.Expr
	Resume                     dim.Expr
	Small                      bool // promises that an Int8 B is from -64 to 64, which AVX2 does faster

	// Half is 1 if nothing reads the second half of the last panel of C, and else 0. A back end may
	// then leave anything there.
	Half dim.Expr
}

// Quad is the number of depths that lie side by side in a right operand of Int8, as the processors'
// dot products of bytes take them.
const Quad = 4

// Types returns the element types of C, A and B.
func (c *Contract) Types() (sum, left, right dtype.Type) {
	switch c.Type {
	case dtype.Uint8:
		return dtype.Int32, dtype.Uint8, dtype.Int8
	case dtype.BFloat16:
		return dtype.Float32, c.Type, c.Type
	}
	return c.Type, c.Type, c.Type
}

// Scratch is the Buffer of a worker's own memory, which starts on a cache line and holds nothing
// from one task to the next.
const Scratch = -1

// Address is the place of an element: Offset elements of the accessed type into a buffer.
type Address struct {
	Buffer int
	Offset dim.Expr
}

// Access is an address whose offset may use indices that come from data.
type Access struct {
	Address
	Lookups []Lookup
}

// Lookup takes an index from each active lane of a register, adds Extent if it is negative, and
// names it Var. If it is then not from 0 to Extent-1, the kernel stops with a Fault and does not
// make the access. The index is the same in all lanes if From was assigned outside the vector loop.
//
// It is also a statement outside vector loops, which names the index for the rest of the body.
type Lookup struct {
	Var    dim.Expr
	From   Reg // Int32 or Int64
	Extent dim.Expr
	Site   int // what the Fault reports, from 1 up
}

func (*Loop) stmt()       {}
func (*Let) stmt()        {}
func (*Compute) stmt()    {}
func (*Index) stmt()      {}
func (*Load) stmt()       {}
func (*Store) stmt()      {}
func (*Lookup) stmt()     {}
func (*Prefetch) stmt()   {}
func (*Accumulate) stmt() {}
func (*Fold) stmt()       {}
func (*Contract) stmt()   {}
