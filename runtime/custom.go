package runtime

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Op is an ONNX op that a Go function computes.
type Op struct {
	Domain, Name string

	// Func gets a node's inputs. It must not change or keep them, and may be called from many
	// goroutines at once.
	Func func(args []*Value) ([]*Value, error)

	// Results gives the Elem and Shape of each of a node's outputs, from those of its inputs. A dim
	// with Size -1 and a Symbol that no input has is left to each run. If Results is nil, every
	// output has the type of the first input. An artifact has the types already.
	Results func(args []Port) ([]Port, error)

	// Attributes names those of a node's attributes that Func gets as tensors, after the inputs.
	Attributes []string
}

// CustomOp adds an op, or replaces the one of its name.
func CustomOp(op Op) Option {
	return func(s *settings.Settings) {
		name := specialise.OpName{Domain: op.Domain, Op: op.Name}
		if op.Func == nil {
			s.Err = fmt.Errorf("the custom op %v has no Func", name)
		}
		custom := specialise.Custom{Func: op.call, Attributes: op.Attributes}
		if op.Results != nil {
			custom.Results = op.types
		}
		s.Define(name, custom)
	}
}

func (op Op) call(in []*value.Value) ([]*value.Value, error) {
	args := make([]*Value, len(in))
	for i, v := range in {
		args[i] = wrap(v)
	}
	results, err := op.Func(args)
	if err != nil {
		return nil, err
	}
	return value.Adopt(container(value.Sequence, results...).inner().Items...)
}

func (op Op) types(operands []graph.Type) ([]graph.Type, error) {
	ports := make([]specialise.Port, len(operands))
	for i, t := range operands {
		ports[i].Type = t
	}
	args, known := describe(ports), map[Dim]dim.Expr{}
	for i, arg := range args {
		for axis, d := range arg.Shape {
			known[d] = operands[i].Shape[axis]
		}
	}
	results, err := op.Results(slices.Clone(args))
	types := make([]graph.Type, len(results))
	for i, result := range results {
		elem, ok := dtype.Named(result.Elem)
		if !ok && err == nil {
			err = fmt.Errorf("result %d has the element type %q, which is not known", i, result.Elem)
		}
		types[i].Elem = elem
		for _, d := range result.Shape {
			size, ok := known[d]
			if !ok {
				size = dim.Const(max(d.Size, -1))
			}
			types[i].Shape = append(types[i].Shape, size)
		}
	}
	return types, err
}
