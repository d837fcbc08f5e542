package smelt

import (
	"context"
	"fmt"
	"math"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
)

// CompileContext makes opening or building a model stop soon after ctx is done. What is compiled later,
// for the inputs of a run, stops with the context of that run.
func CompileContext(ctx context.Context) Option {
	return func(s *settings.Settings) { s.Until = ctx }
}

// FixDim gives the dims called name one size, for smaller and faster code.
func FixDim(name string, size int) Option {
	return func(s *settings.Settings) {
		if s.Dims == nil {
			s.Dims = map[string]int{}
		}
		s.Dims[name] = size
	}
}

// RenameDim gives one dim of an input another name than the file does. Dims of one name have one
// size, so a new name lets this dim vary on its own, and the name of another dim ties it to that one.
func RenameDim(input string, axis int, name string) Option {
	return func(s *settings.Settings) {
		if s.Renames == nil {
			s.Renames = map[specialise.Axis]string{}
		}
		s.Renames[specialise.Axis{Input: input, Axis: axis}] = name
	}
}

// Outputs makes the named values of the graph its outputs. What they do not need is left out.
func Outputs(names ...string) Option {
	return func(s *settings.Settings) { s.Outputs = append(s.Outputs, names...) }
}

// LastLogits makes a language model compute its logits for the last position only, as [batch, 1, vocabulary].
// They are the output "logits", or else the first one. A batch must then be padded on the left.
func LastLogits() Option { return func(s *settings.Settings) { s.LastLogits = true } }

// Weights quantises the float weights of matmuls and embeddings to "int8" or "int4", with a scale for each 32.
// Such a matmul rounds its other operand to bytes as well. `compile verify --weights` shows what that costs in
// accuracy. It takes some seconds for a large model, so it is best done once, by Build.
func Weights(format string) Option {
	return func(s *settings.Settings) {
		if s.WeightBits = map[string]int{"int8": 8, "int4": 4}[format]; s.WeightBits == 0 {
			s.Err = fmt.Errorf(`weights can be "int8" or "int4", but not %q`, format)
		}
	}
}

// SkipPasses switches passes off by name, to find the cause of a fault. `compile inspect --help`
// lists the names, which may change with any release.
func SkipPasses(names ...string) Option {
	return func(s *settings.Settings) { s.Skip = append(s.Skip, names...) }
}

// Limits bound what a model may ask of the compiler; MemoryLimit bounds a run. A field that is 0
// keeps its default, which is above what real models need.
type Limits struct {
	Nodes   int // with every function inlined: 1,000,000
	Nesting int // of subgraphs and functions: 64
	Rank    int // of a tensor: 32, and at most 64

	// FoldedBytes is the size of the largest tensor that is computed from constants while the model
	// is read, where an op needs its elements: 16 MiB. Larger ones are left to each run.
	FoldedBytes int64
}

// Limit changes the limits for an ONNX model.
func Limit(l Limits) Option {
	return func(s *settings.Settings) {
		s.MaxNodes, s.MaxNesting, s.MaxRank, s.MaxFolded = min(l.Nodes, math.MaxInt/4), l.Nesting, l.Rank, l.FoldedBytes
		if min(l.Nodes, l.Nesting, l.Rank) < 0 || l.FoldedBytes < 0 || l.Rank > graph.MaxRank {
			s.Err = fmt.Errorf("the limits are %+v, but none may be negative, nor the rank above %d", l, graph.MaxRank)
		}
	}
}

// PointOp adds a pointwise op by its point_op template, such as "${0} * ${function:sigmoid}(${1})".
// It fuses and runs on every target, and an artifact holds its definition. The operands are a node's
// inputs and then the attributes named, and they broadcast to one shape. A template has C's
// operators, and docs/ir.md says which functions it may call.
//
// With the domain "" it can replace one of ONNX's ops. It does nothing to a model that has no such
// node, or to an artifact, which is compiled already.
func PointOp(domain, name, template string, attributes ...string) Option {
	return func(s *settings.Settings) {
		var op *point.Op
		id := specialise.OpName{Domain: domain, Op: name}
		op, s.Err = point.Define(id.String(), template)
		s.Define(id, specialise.Custom{Point: op, Attributes: attributes})
	}
}
