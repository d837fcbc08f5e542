package importer

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// declareInputs adds the inputs of the main graph to it and to its scope, and returns their names.
func (im *importer) declareInputs(s *scope, spec specialise.Spec) (inputNames []string) {
	var all []specialise.Port
	all, im.names = im.model.inputPorts(im.options, spec.Parted)
	ports := slices.DeleteFunc(slices.Clone(all), func(p specialise.Port) bool { return p.HasDefault })
	for _, name := range spec.Fed {
		i := slices.IndexFunc(all, func(p specialise.Port) bool { return p.Name == name && p.HasDefault })
		if i < 0 {
			graph.Failf("the model has no input %q with a default to override", name)
		}
		ports = append(ports, all[i])
	}
	im.countSymbols(ports, spec)
	for _, port := range ports {
		if b, defined := s.values[port.Name]; defined && b.initializer == nil || port.Name == "" {
			graph.Failf("the input %q is declared twice, or has no name", port.Name)
		}
		if err := try(func() { s.values[port.Name] = im.declareInput(port, spec) }); err != nil {
			graph.Failf("input %q %w", port.Name, err)
		}
		inputNames = append(inputNames, port.Name)
	}
	im.requireMany()
	return inputNames
}

func (im *importer) declareInput(port specialise.Port, spec specialise.Spec) binding {
	t, known := port.Type, spec.Values[port.Name]
	leaf := t
	for leaf.Item != nil {
		leaf = *leaf.Item
	}
	if leaf.Elem == dtype.Invalid {
		graph.Failf("has no declared element type")
	}
	if shape, fixed := spec.Shapes[port.Name]; known != nil {
		check(t.Admits(known))
		t = graph.Tensor(t.Elem, dim.Consts(known.Shape...)...)
	} else if fixed && t.Kind != value.Tensor {
		t = withItemRank(t, shape)
	} else if fixed {
		check(t.Admits(&value.Value{Elem: t.Elem, Shape: shape}))
		t = graph.Tensor(t.Elem, dim.Consts(shape...)...)
	}
	t.Shape = convert(t.Shape, func(d dim.Expr) dim.Expr {
		if count, ok := im.counted[d]; ok && count < specialise.Many {
			return dim.Const(count)
		}
		return d
	})
	if t.Rank() > im.options.MaxRank || t.Bytes() == dim.Overflow {
		graph.FailPastLimit("is %v, which is too large or has more axes than the limit of %d", t, im.options.MaxRank)
	}
	if _, fixed := spec.Shapes[port.Name]; leaf.AnyRank && t.Kind != value.Tensor && !fixed {
		im.openContainers = append(im.openContainers, port.Name)
	}
	v := im.frame.Input(t)
	for _, d := range graph.BareSymbols([]*graph.Value{v}) {
		im.sources[d] = source{frame: im.frame, inputs: append(im.sources[d].inputs, port.Name)}
	}
	switch {
	case t.AnyRank:
		im.needs.Add(specialise.Needs{Shapes: []string{port.Name}})
		return binding{blocked: true}
	case known == nil:
		im.inputs[v] = port.Name
	default:
		v = im.frame.Const(known)
	}
	return binding{value: v}
}

// withItemRank returns the type of a container whose tensors have the rank that a Spec gives.
func withItemRank(t graph.Type, rank []int) graph.Type {
	if t.Item != nil {
		t.Item = new(withItemRank(*t.Item, rank))
	} else if t.AnyRank && len(rank) == 1 {
		t = graph.Tensor(t.Elem, slices.Repeat([]dim.Expr{graph.AnySize}, rank[0])...)
	}
	return t
}
