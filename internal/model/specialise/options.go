package specialise

import (
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/library/catalog"
	"github.com/smelt/smelt/internal/support/value"
)

// Options are what a user says about a model. They hold for all its programs.
type Options struct {
	Dims    map[string]int    // symbols to fix, by their names after Renames
	Renames map[Axis]string   // the symbol of an input's dim, in place of what the file declares
	Outputs []string          // values of the main graph to give, in place of its outputs
	Custom  map[OpName]Custom // ops to add, or to use in place of the importer's

	LastLogits bool // the logits are those of the last position only
	WeightBits int  // to which float weights are quantised, or 0

	// Deferred holds, by name, what compiles and runs each deferred call of one program.
	Deferred map[string]library.Func

	// Defined, if set, is told what each named output of a node was imported as.
	Defined func(name string, by graph.Origin, v *graph.Value)

	// Asked, if set, is told whenever an op asks for an attribute, by its name, or for an input, by its
	// number. The node need not have it.
	Asked func(op OpName, what any)

	MaxNodes   int   // with every function inlined; by default DefaultMaxNodes
	MaxNesting int   // of subgraphs and functions; by default DefaultMaxNesting
	MaxRank    int   // of an input or a node's output; by default DefaultMaxRank
	MaxFolded  int64 // the bytes of a constant that the importer computes; by default fold.DefaultMaxBytes
}

// The largest published models have some 100,000 nodes, nest about ten deep, and have under ten axes.
const (
	DefaultMaxNodes   = 1_000_000
	DefaultMaxNesting = 64
	DefaultMaxRank    = 32
)

// Axis is one dim of an input.
type Axis struct {
	Input string
	Axis  int
}

// OpName identifies an ONNX op. The standard ops have the domain "".
type OpName struct{ Domain, Op string }

// String is "domain.Op", which is also the Name of the graph.Call of a custom op.
func (n OpName) String() string {
	if n.Domain == "" {
		return "ai.onnx." + n.Op
	}
	return n.Domain + "." + n.Op
}

// Custom is a user's op: either Point or Func.
type Custom struct {
	Point *point.Op // its operands broadcast to one shape
	Func  func(args []*value.Value) ([]*value.Value, error)

	// Results gives the types of Func's results, with graph.AnySize for a dim that only a run can
	// tell. If it is nil, each has the type of the first operand.
	Results func(operands []graph.Type) ([]graph.Type, error)

	// Attributes names those of a node's attributes that follow its inputs as constant operands.
	Attributes []string
}

// Calls finds the function that a graph.Call names: a deferred call's, a custom op's, or the library's.
func (o Options) Calls(name string) (library.Func, bool) {
	if f, ok := o.Deferred[name]; ok {
		return f, true
	}
	for op, custom := range o.Custom {
		if custom.Func != nil && op.String() == name {
			return library.Adapt(custom.Func), true
		}
	}
	return catalog.Lookup(name)
}
