// Package gotarget takes a model to an emitted Go package, and runs one as the target "go".
//
// An emitted package is one program. Where a model has several, because inputs decide its structure
// or contradict the names of their dims, it is the one for a sample of the inputs.
package gotarget

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/lower"
)

// Required lists the inputs that have no default. An emitted package takes no others.
func Required(source specialise.Source) []specialise.Port {
	inputs, _ := source.Ports()
	return slices.DeleteFunc(slices.Clone(inputs), func(p specialise.Port) bool { return p.HasDefault })
}

// Specialise lowers the program for a sample, which has a value for each required input or is nil.
// It also returns the inputs that the program takes for constants.
func Specialise(source specialise.Source, sample []*value.Value, m plan.Machine) (*plan.Program, map[string]*value.Value, error) {
	g, spec, err := Pick(source, sample)
	if err != nil {
		return nil, nil, err
	}
	p, err := lower.Lower(g, m)
	return p, spec.Values, err
}

// Pick returns the graph for a sample, and what it is specialised on.
func Pick(source specialise.Source, sample []*value.Value) (*graph.Graph, specialise.Spec, error) {
	ports, byName := Required(source), map[string]*value.Value{}
	spec := specialise.Spec{Values: map[string]*value.Value{}, Shapes: map[string][]int{}}
	if sample != nil {
		if err := admit(ports, sample); err != nil {
			return nil, spec, err
		}
		for i, port := range ports {
			byName[port.Name] = sample[i]
		}
		spec.Parted = contradicts(ports, sample)
	}
	for {
		g, err := source.Graph(spec)
		needs, ok := errors.AsType[*specialise.Needs](err)
		switch {
		case !ok:
			return g, spec, err
		case sample == nil:
			return nil, spec, fmt.Errorf("%w; give the inputs with --data", err)
		}
		known := len(spec.Values) + len(spec.Shapes)
		for name, v := range byName {
			if slices.Contains(needs.Values, name) {
				spec.Values[name] = v
			}
			if slices.Contains(needs.Shapes, name) {
				spec.Shapes[name] = v.Shape
			}
		}
		if len(spec.Values)+len(spec.Shapes) == known {
			return nil, spec, err
		}
	}
}

func admit(ports []specialise.Port, inputs []*value.Value) error {
	for i, port := range ports {
		if i >= len(inputs) || inputs[i] == nil {
			return fmt.Errorf("input %q is missing; it must be %v", port.Name, port.Type)
		}
		if err := port.Type.Admits(inputs[i]); err != nil {
			return fmt.Errorf("input %q %w", port.Name, err)
		}
	}
	return nil
}

// contradicts reports whether two dims that share a name differ in size.
func contradicts(ports []specialise.Port, inputs []*value.Value) bool {
	sizes := map[dim.Expr]int{}
	for i, port := range ports {
		for axis, d := range port.Type.Shape {
			if size, seen := sizes[d]; seen && size != inputs[i].Shape[axis] {
				return true
			}
			sizes[d] = inputs[i].Shape[axis]
		}
	}
	return false
}
