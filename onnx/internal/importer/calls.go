package importer

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Call calls a function of the library that has one result. A dim of it that only the call can
// tell is graph.AnySize, or a Fresh symbol if it stands in several places.
func (n *Node) Call(name string, result graph.Type, operands ...*graph.Value) *graph.Value {
	if slices.Contains(reshapingCalls, name) && n.isComputed(operands[0]) {
		result.Elem = dtype.Float32
		return n.Cast(n.Call(name, result, graph.With(operands, 0, n.unrounded(operands[0]))...), operands[0].Elem)
	}
	return n.CallAll(graph.Call{Name: name, Results: []graph.Type{result}}, operands...)[0]
}

// CallAll is Call for a function that has several results or is impure.
func (n *Node) CallAll(call graph.Call, operands ...*graph.Value) []*graph.Value {
	call.Results = n.im.declareAll(call.Results, operands)
	results := slices.Clone(n.Node(call, operands...))
	for i, v := range results {
		// Nothing folds through a symbol, so a constant takes its real shape.
		if _, static := v.Static(); !static && v.Kind == value.Tensor {
			if constant, ok := n.Known(v); ok {
				results[i] = n.Const(constant)
			}
		}
	}
	return results
}

func (n *Node) custom(name specialise.OpName, op specialise.Custom) {
	operands := n.AnyFrom(0)
	for _, attribute := range op.Attributes {
		operands = append(operands, n.Const(n.Tensor(attribute)))
	}
	if op.Point != nil {
		for i, v := range operands {
			if operands[i] = n.Ranked(v); i >= len(n.inputs) {
				operands[i] = n.Cast(v, operands[0].Elem)
			}
		}
		apply := func(in []*graph.Value) *graph.Value {
			return n.Op(graph.Pointwise{Op: op.Point}, n.BroadcastAll(in...)...)
		}
		if op.Point.PointOp() == "" { // a Go function takes the types that the model names
			n.Return(apply(operands))
		} else {
			n.Return(n.inFloat32(convert(operands, func(v *graph.Value) Term { return v }), apply))
		}
		return
	}
	call := graph.Call{Name: name.String(), Impure: true} // a user's function runs when the model does, and only then
	if op.Results != nil {
		var err error
		call.Results, err = op.Results(graph.Types(operands))
		check(err)
	} else if len(operands) > 0 {
		call.Results = slices.Repeat([]graph.Type{operands[0].Type}, len(n.outputs))
	}
	n.Return(n.CallAll(call, operands...)...)
}
