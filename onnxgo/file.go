package onnxgo

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"gorgonia.org/tensor"

	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/onnx"
)

// file puts together again the model that the decoder took apart, with the ports of p.
func (g *Graph) file(p *program) ([]byte, error) {
	graph := &onnxpb.Graph{Name: "main", Nodes: g.ops}
	for _, name := range slices.Sorted(maps.Keys(g.slots)) {
		if s := g.slots[name]; p.inputs[name] != nil {
			graph.Inputs = append(graph.Inputs, onnxpb.ValueInfo{Name: name, Type: p.inputs[name]})
		} else if s.read && !s.computed && s.tensor != nil {
			v, err := valueOf(s.tensor)
			if err != nil {
				return nil, fmt.Errorf("the initializer %q %w", name, err)
			}
			graph.Initializers = append(graph.Initializers, onnxpb.TensorOf(name, v))
		}
	}
	for _, s := range p.outputs {
		graph.Outputs = append(graph.Outputs, onnxpb.ValueInfo{Name: s.name})
	}
	settings, err := settings.New(g.options)
	if err != nil {
		return nil, err
	}
	known := onnx.Ops()
	for name := range settings.Custom {
		known[name] = 1
	}
	opsets, err := placeOps(g.ops, known)
	if err != nil {
		return nil, err
	}
	file := (&onnxpb.Model{IRVersion: 10, Opsets: opsets, Graph: graph}).Encode()
	if opsets[""] < softmaxChange && !g.isOld() {
		err = checkSoftmaxes(file, g.ops, settings.Options)
	}
	return file, err
}

func attributeOf(name string, x any) (*onnxpb.Attr, error) {
	a := &onnxpb.Attr{Name: name}
	switch x := x.(type) {
	case float32:
		a.Kind, a.Float = onnxpb.AttrFloat, x
	case int64:
		a.Kind, a.Int = onnxpb.AttrInt, x
	case string:
		a.Kind, a.String = onnxpb.AttrString, x
	case []float32:
		a.Kind, a.Floats = onnxpb.AttrFloats, x
	case []int64:
		a.Kind, a.Ints = onnxpb.AttrInts, x
	case []string:
		a.Kind, a.Strings = onnxpb.AttrStrings, x
	case tensor.Tensor:
		v, err := valueOf(x)
		if err != nil {
			return nil, err
		}
		a.Kind, a.Tensor = onnxpb.AttrTensor, onnxpb.TensorOf("", v)
	default:
		return nil, errors.New("has no type, so the decoder dropped its value")
	}
	return a, nil
}
