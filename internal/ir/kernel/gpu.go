package kernel

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/support/dtype"
)

// Routine calls a schedule that is written by hand in CUDA, such as a GEMM on tiles in shared memory.
// The routine knows how threads cooperate, and nothing of tensors: it reads and writes those through
// callbacks, which is how prologues, epilogues and any layout fuse with it. Only a GPU has routines.
// One is the last statement of its kernel.
type Routine struct {
	Name      string // of a function template in codegen/cudasrc, whose comment describes the rest
	Options   []any  // its template arguments
	Args      []dim.Expr
	Callbacks []*Callback

	// Threads is how many a task can use. The launch rounds that to a power of two, up to a block.
	Threads dim.Expr
	// Large says that a thread needs more than half of the registers that it can have.
	Large bool
	// Parts, unless it is 0, is how many neighbouring tasks share a result. They leave partial results
	// in their scratch memory, and the last to finish combines those. If it is more than 1, there are
	// at most MostShared such results.
	Parts dim.Expr
}

// MostShared bounds the results of a launch that several tasks share.
const MostShared = 4096

// Callback is straight code that one thread runs for a routine.
type Callback struct {
	Name         string
	Vars, Limits []dim.Expr // the indices that it is given, and what each is below
	Takes        []Reg      // the elements that it is given, of one type
	Body         []Stmt
	Gives        []Reg // of one type
}

func (*Routine) stmt() {}

func (r *Routine) print(b *strings.Builder, indent string) {
	fmt.Fprintf(b, "%s%v %v, on %v threads", r.Name, r.Options, r.Args, r.Threads)
	if (r.Parts != dim.Expr{}) {
		fmt.Fprintf(b, ", in %v parts", r.Parts)
	}
	for _, c := range r.Callbacks {
		fmt.Fprintf(b, "\n%s  %s %v below %v, takes %v, gives %v {\n", indent, c.Name, c.Vars, c.Limits, c.Takes, c.Gives)
		printBody(b, c.Body, indent+"    ")
		b.WriteString(indent + "  }")
	}
}

// Library says that all the tasks of a kernel together compute
//
//	Result = relu(Scale * Left × Right + Bias + Residual)
//
// or a part of that, which one of NVIDIA's libraries may then do instead. Each size is a constant or a
// parameter. With Windows, the product is a convolution of an image [Batch, height, width, Depth] by
// filters [Columns, height, width, Depth], and all tensors lie in such an order without gaps.
type Library struct {
	Factors                     dtype.Type // of Left and Right; all else is float32
	Batch, Rows, Depth, Columns dim.Expr
	Windows                     []Window // none, or the height's and the width's
	Left, Right, Result         Matrices
	Scale                       float32
	Bias, Residual              *Matrices // or nil; a bias is one contiguous row
	ReLU                        bool
}

// Matrices places a batch of them in a buffer, by strides that count elements.
type Matrices struct {
	Address
	Batch, Row, Column dim.Expr
}

// Window is a spatial axis of a convolution. Pad is on both sides.
type Window struct{ Size, Positions, Taps, Stride, Dilation, Pad dim.Expr }

// The names of the libraries.
const CuBLAS, CuDNN = "cuBLAS", "cuDNN"

// Evaluate returns a size of a Library, given the parameters of a launch.
func Evaluate(size dim.Expr, params []int64) int64 {
	if n, known := size.Const(); known {
		return n
	}
	n, _ := strconv.Atoi(size.Atom().Name[1:])
	return params[n]
}

// Name is that of the library.
func (l *Library) Name() string {
	if l.Windows != nil {
		return CuDNN
	}
	return CuBLAS
}

func (m Matrices) String() string {
	return fmt.Sprintf("%v{%v, %v, %v}", m.Address, m.Batch, m.Row, m.Column)
}

func (l *Library) String() string {
	text := fmt.Sprintf("%s %v, batch %v, rows %v, depth %v, columns %v, windows %v: %v = %g * %v * %v",
		l.Name(), l.Factors, l.Batch, l.Rows, l.Depth, l.Columns, l.Windows, l.Result, l.Scale, l.Left, l.Right)
	if l.Bias != nil {
		text += fmt.Sprint(" + bias ", l.Bias.Address)
	}
	if l.Residual != nil {
		text += fmt.Sprint(" + ", l.Residual)
	}
	if l.ReLU {
		text += ", relu"
	}
	return text
}
