package onnxgo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/support/value"
)

// A program is the graph, compiled for the inputs and outputs that have been used so far.
type program struct {
	model   *smelt.Model
	inputs  map[string]*onnxpb.Type
	outputs []*slot
}

// Run computes the outputs. The first run compiles the graph. So does a later one that is the first
// to change some dim of an input, which from then on may have any size.
func (g *Graph) Run() error {
	if len(g.ops) == 0 {
		return errors.New("the backend holds no model: decode one into it first")
	}
	inputs := smelt.Values{}
	for _, n := range g.nodes {
		if n.exposed && n.read && !n.computed {
			v, err := valueOf(n.tensor)
			if err != nil {
				return fmt.Errorf("input %q %w", n.name, err)
			}
			inputs[n.name] = public(v)
		}
	}
	return g.run(inputs)
}

func (g *Graph) run(inputs smelt.Values) error {
	var outputs []*slot
	for _, op := range g.ops {
		for _, name := range op.Outputs {
			if s := g.slots[name]; name != "" && (s.exposed || s.declared && !s.read) {
				outputs, s.tensor = append(outputs, s), nil
			}
		}
	}
	g.fed = nil
	if err := g.prepare(inputs, outputs); err != nil {
		return err
	}
	p := g.program
	results, err := run(context.Background(), p.model, inputs)
	if err != nil {
		return err
	}
	for i, s := range p.outputs {
		s.tensor = results[i]
	}
	g.fed = inputs
	return nil
}

// prepare compiles a program that fits, unless the last one does.
func (g *Graph) prepare(inputs smelt.Values, outputs []*slot) error {
	old := cmp.Or(g.program, new(program))
	p, fits := &program{inputs: map[string]*onnxpb.Type{}, outputs: outputs}, old.model != nil && slices.Equal(outputs, old.outputs)
	for name, v := range inputs {
		p.inputs[name] = widened(old.inputs[name], (*value.Opaque)(v).Reveal())
		fits = fits && p.inputs[name] == old.inputs[name]
	}
	if fits {
		return nil
	}
	data, err := g.file(p)
	if err != nil {
		return err
	}
	if p.model, err = smelt.Compile(data, g.options...); err != nil {
		return err
	}
	if old.model != nil {
		old.model.Close()
	}
	g.program = p
	runtime.AddCleanup(p, func(m *smelt.Model) { m.Close() }, p.model)
	return nil
}

// widened returns t if v is of that type, and else a type that leaves open the dims where they differ.
func widened(t *onnxpb.Type, v *value.Value) *onnxpb.Type {
	alike := t != nil && t.Elem == v.Elem && len(t.Dims) == len(v.Shape)
	wide := &onnxpb.Type{Elem: v.Elem, HasShape: true, Dims: make([]onnxpb.Dim, len(v.Shape))}
	for axis, size := range v.Shape {
		if wide.Dims[axis].Size = int64(size); alike && t.Dims[axis].Size != int64(size) {
			wide.Dims[axis].Size = -1
		}
	}
	if alike && slices.Equal(wide.Dims, t.Dims) {
		return t
	}
	return wide
}
