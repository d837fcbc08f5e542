// Package runner runs a plan, for package runtime and for emitted packages alike.
//
// In comes a Program: plain data in which each size is a slot of a table, each tensor a numbered
// buffer, and each kernel a number. An Engine holds what the runs of one model share. A Runner
// belongs to one goroutine, and holds what changes: the values of the slots, and memory. It
// computes them again only when a symbol has changed, and once warm it allocates nothing.
//
// It imports only the standard library and its neighbours, since emitted packages carry a copy.
package runner

import (
	"github.com/smelt/smelt/internal/support/abi"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/sizes"
	"github.com/smelt/smelt/internal/support/value"
)

// Program is a plan, and the code and constants that it refers to by number.
type Program struct {
	Main      *Block
	Constants []*value.Value
	Functions []library.Func
	// Kernel returns a kernel for the CPU. It may generate the code when it is first asked.
	Kernel func(number int) (abi.Func, error)
}

// Buffer is the number of a value within its block.
type Buffer int32

// Block is a graph or a subgraph. It takes row-major values, and fills values that its caller lends it.
type Block struct {
	Sizes     []sizes.Formula
	Imports   []Import
	Buffers   int // how many it has
	Exchanges int // and how many of its steps are calls, branches or loops
	Params    int // and how many parameters its launches have
	Constants []Constant
	Inputs    []Incoming
	Segments  []Segment
	Outputs   []Operand
}

// Import gives a symbol the value that it has in the block around this one.
type Import struct{ From, To sizes.Slot }

// Constant puts one of the program's constants in a buffer.
type Constant struct {
	Buffer Buffer
	Number int
}

// Segment is steps whose sizes are all known on entry. It ends where a size comes from data.
type Segment struct {
	SizesEnd    int // the block's slots up to here can be computed on entry
	Checks      []Check
	Regions     []sizes.Slot // sizes in bytes; they lie one after the other in an arena
	Temporaries []Placed     // in those regions
	Outputs     []Placed     // in the memory of the block's outputs
	Steps       []Step
}

// Check is a shape constraint.
type Check struct {
	Violation sizes.Slot // 0 where it holds
	Label     string
	Message   string // with a {} for each of Args
	Args      []sizes.Slot
	Input     string // the name of an input that it blames, or ""
}

// Placed says in which region, or in which output, a buffer lies.
type Placed struct {
	Buffer Buffer
	Place  int
	Bytes  sizes.Slot
}

// Operand is a buffer's contents as a value for other code. If it has an Elem, it is a tensor of
// the first elements in the buffer. If not, it is the value that came into the buffer.
type Operand struct {
	Buffer Buffer
	Elem   dtype.Type
	Shape  []sizes.Slot
	Bytes  sizes.Slot
}

// Incoming is a buffer that takes a value from other code: an input, or the result of an Exchange.
type Incoming struct {
	Buffer Buffer
	Label  string
	Type   *value.Type // nil if the caller has checked it
	Binds  []Axis      // the symbols that take their values from its shape
}

// Axis ties a symbol to one dim of a value.
type Axis struct {
	Axis   int
	Symbol sizes.Slot
}

// Step is one of *Launch, *Fill, *Bind, *CheckShape, *Upload, *Download, *Call, *If and *Loop.
type Step interface{ run(*Frame) error }

// Launch runs all the tasks of a kernel.
type Launch struct {
	Label   string
	Kernel  int
	Reads   []Buffer
	Writes  []Buffer
	Params  []sizes.Slot
	At      int // where those start among the Params of all its block's launches
	Tasks   sizes.Slot
	Work    sizes.Slot // roughly how many scalar operations one task takes
	Scratch sizes.Slot // in bytes, for each worker
	Sites   []Site     // a fault's site n is Sites[n-1]

	// Variants are for particular sizes. The first whose condition is not 0 runs in place of the launch.
	Variants []Variant
}

// Variant is launches that do what another one does.
type Variant struct {
	Name     string
	When     sizes.Slot
	Launches []*Launch
}

// Site is a place where a kernel takes an index from data.
type Site struct {
	Label  string
	Extent sizes.Slot
}

// Fill writes sizes into an int64 buffer, on the host.
type Fill struct {
	To     Buffer
	Values []sizes.Slot
}

// Bind gives symbols the values of an int64 buffer's elements.
type Bind struct {
	From    Buffer
	Symbols []sizes.Slot
}

// CheckShape compares the shape of an incoming value with the one that its type has in this run.
type CheckShape struct {
	Buffer      Buffer
	Label, Type string
	Shape       []sizes.Slot
}

// Upload copies a buffer to the GPU, unless it is there.
type Upload struct{ Buffer Buffer }

// Download copies a buffer to the host, unless it is there.
type Download struct{ Buffer Buffer }

// Exchange is what a step gives to other code, and what it gets back.
type Exchange struct {
	Number  int // within its block
	Label   string
	Args    []Operand
	Results []Incoming
}

// Call runs one of the program's functions.
type Call struct {
	Function int
	Custom   bool // it is not the library's, and so may wait for anything, even for another run
	Exchange Exchange
}

// If takes a condition and the inputs of two blocks, and runs one of them.
type If struct {
	Then, Else *Block
	Exchange   Exchange
}

// Loop takes a limit, a condition, the carried values and the body's other inputs. Its body takes a
// count and those values, and gives a condition, the next carried values and an item for each stack.
type Loop struct {
	Body     *Block
	Carried  int
	Stacks   [][]sizes.Slot // the shape of each if the body never runs
	Exchange Exchange
}
