package importer

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/fault"
)

// Attrs are the attributes for Emit. Each is an int, bool, float64, string, []int, []float64 or
// dtype.Type.
type Attrs map[string]any

// Emit builds a standard op of the latest opset, and returns its first output. An input may be nil.
func (n *Node) Emit(op string, attrs Attrs, inputs ...*graph.Value) *graph.Value {
	return n.EmitAll(op, 1, attrs, inputs...)[0]
}

// EmitAll is Emit for an op with several outputs.
func (n *Node) EmitAll(op string, outputs int, attrs Attrs, inputs ...*graph.Value) []*graph.Value {
	converted := map[string]attribute{}
	for name, a := range attrs {
		converted[name] = attributeOf(a)
	}
	return n.emit(op, outputs, converted, nil, inputs)
}

// As is Emit with the attributes of n itself.
func (n *Node) As(op string, inputs ...*graph.Value) *graph.Value {
	asked := func(what any) {
		if _, isAttribute := what.(string); isAttribute {
			n.ask(what)
		}
	}
	return n.emit(op, 1, n.attrs, asked, inputs)[0]
}

func (n *Node) emit(op string, outputs int, attrs map[string]attribute, asked func(any), inputs []*graph.Value) []*graph.Value {
	build := registry[specialise.OpName{Op: op}].at(LatestOpset)
	if build == nil {
		check(fault.Errorf(fault.ErrModel, "it needs the op %s, which is not supported", op))
	}
	inner := &Node{
		Builder: n.Builder, Name: op, Opset: LatestOpset, im: n.im, onAsk: asked,
		attrs: attrs, inputs: slices.Clone(inputs), outputs: slices.Repeat([]string{op}, outputs),
	}
	build(inner)
	return inner.results[:outputs]
}

func attributeOf(x any) attribute {
	a := &onnxpb.Attr{Kind: onnxpb.AttrInt}
	switch x := x.(type) {
	case int:
		a.Int = int64(x)
	case bool:
		if x {
			a.Int = 1
		}
	case dtype.Type:
		a.Int = int64(x)
	case float64:
		a.Kind, a.Float = onnxpb.AttrFloat, float32(x)
	case string:
		a.Kind, a.String = onnxpb.AttrString, x
	case []int:
		a.Kind, a.Ints = onnxpb.AttrInts, convert(x, func(n int) int64 { return int64(n) })
	case []float64:
		a.Kind, a.Floats = onnxpb.AttrFloats, convert(x, func(x float64) float32 { return float32(x) })
	default:
		graph.Failf("a %T cannot be an attribute", x)
	}
	return attribute{Attr: a}
}
