// Package plan says in which order a program's kernels run, and on what memory.
//
// A plan is plain data over symbolic dims, made by lower and never stored. Package numbered
// makes of it the form that package runner runs, in this process or in an emitted package.
package plan

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/value"
)

// Program is a lowered graph.
type Program struct {
	Graph   *graph.Graph
	Kernels []*kernel.Kernel // each distinct one once
	Main    *Block
}

// Block is a lowered graph or subgraph. It takes row-major values, and fills values that its
// caller lends it, so that their memory is used again from one call to the next.
type Block struct {
	Buffers  []*Buffer // by ID
	Inputs   []*Buffer
	Segments []*Segment
	Outputs  []Operand // each is copied out at the end, unless its buffer is that output already
}

// Segment is a run of steps in which no symbol gets a value, except by the last. On entry all its
// sizes can be computed: Lets, then Checks, then memory.
type Segment struct {
	Lets    []graph.Let
	Checks  []Check
	Regions []dim.Expr // sizes in bytes; they lie one after the other in an arena, each on a cache line
	Buffers []*Buffer  // the temporaries and outputs that are first written here
	Steps   []Step
}

// Check is a shape constraint, and the node that has it.
type Check struct {
	graph.Constraint
	Label string
	Input string // the name of an input that the message blames, or ""
}

// Buffer holds one value.
type Buffer struct {
	ID   int
	Home Home
	Type graph.Type

	Constant *value.Value // if Home is Constant
	Place    int          // the region of a Temporary, or the number of an Output
}

// Home says who owns a buffer's memory.
type Home uint8

const (
	Temporary Home = iota // the arena of a segment
	Output                // the block's caller
	Constant              // the model
	// Incoming is an input of the block, or a result of a Call, If or Loop. When it comes in, each
	// dim of its type that is a new symbol takes its size, and the others are checked.
	Incoming
)

// Operand is a buffer's contents as a row-major value of a type. If that IsPlain, its elements are
// the first in the buffer; otherwise it is the buffer's own value.
type Operand struct {
	Buffer *Buffer
	Type   graph.Type
}

// Step is one of *Launch, *Fill, *Bind, *Transfer, *Call, *If and *Loop.
type Step interface {
	// Source is the node that the step runs.
	Source() *graph.Node
}

// From is embedded in each step.
type From struct{ Node *graph.Node }

func (f From) Source() *graph.Node { return f.Node }

// Launch runs all the tasks of a kernel.
type Launch struct {
	From
	Kernel  int
	Buffers []*Buffer // those that it reads, then those that it writes
	Writes  int       // how many it writes
	Params  []dim.Expr
	Tasks   dim.Expr
	Scratch dim.Expr // in bytes, for each worker
	Work    dim.Expr // roughly how many scalar operations one task takes
	Sites   []Site   // a Fault's site n is Sites[n-1]

	// Variants are schedules for particular sizes. Binding takes the first whose condition holds, and
	// if none does, this launch as it stands. The choice depends on nothing but sizes.
	Variants []Variant
}

// Variant is launches that do what another one does.
type Variant struct {
	Name     string   // such as "few rows"
	When     dim.Expr // 1 for the sizes that it is for, and else 0
	Launches []*Launch
}

// Forms returns l, and the launches of all its variants.
func (l *Launch) Forms() []*Launch {
	forms := []*Launch{l}
	for _, v := range l.Variants {
		forms = append(forms, v.Launches...)
	}
	return forms
}

// Site is a place where a kernel takes an index from data.
type Site struct {
	Label  string
	Extent dim.Expr
}

// Fill writes the values of expressions into an int64 buffer.
type Fill struct {
	From
	To     *Buffer
	Values []dim.Expr
}

// Bind gives symbols the values of an int64 operand's elements.
type Bind struct {
	From
	Values  Operand
	Symbols []dim.Expr
}

// Exchange is what a step gives to other code, and what it gets back.
type Exchange struct {
	Args    []Operand
	Results []*Buffer
}

// Call runs the function of a graph.Call, or of a pointwise op that has no template.
type Call struct {
	From
	Exchange
	Name string
}

// If is a graph.If.
type If struct {
	From
	Exchange
	Then, Else *Block
}

// Loop is a graph.Loop.
type Loop struct {
	From
	Exchange
	Carried int
	Body    *Block
}

// Walk visits the steps of b and of the blocks within it, in order.
func (b *Block) Walk(visit func(Step)) {
	for _, segment := range b.Segments {
		for _, step := range segment.Steps {
			visit(step)
			switch step := step.(type) {
			case *If:
				step.Then.Walk(visit)
				step.Else.Walk(visit)
			case *Loop:
				step.Body.Walk(visit)
			}
		}
	}
}

// Launches returns every launch of p in order, with those of variants.
func (p *Program) Launches() (launches []*Launch) {
	p.Main.Walk(func(step Step) {
		if l, ok := step.(*Launch); ok {
			launches = append(launches, l.Forms()...)
		}
	})
	return launches
}

// GeneralKernels lists the kernels that are launched outside variants. The others can wait until a
// run needs them.
func (p *Program) GeneralKernels() (kernels []int) {
	p.Main.Walk(func(step Step) {
		if l, ok := step.(*Launch); ok {
			kernels = append(kernels, l.Kernel)
		}
	})
	return kernels
}
