// Package gotarget takes a model to an emitted Go package, and runs one as the target "go".
//
// An emitted package is one program. Where a model has several, because inputs decide its structure
// or contradict the names of their dims, it is the one for a sample of the inputs.
package gotarget

import (
	"context"
	"errors"
	"fmt"
	"slices"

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
	if deferred := g.Deferred(); deferred != nil {
		return nil, nil, fmt.Errorf("%s has a rank or axes that only a run can tell, so it is compiled during the run, which emitted source cannot do", deferred[0].Label())
	}
	p, err := lower.Lower(g, m)
	return p, spec.Values, err
}

// Pick returns the graph for a sample, and what it is specialised on.
func Pick(source specialise.Source, sample []*value.Value) (*graph.Graph, specialise.Spec, error) {
	if sample == nil {
		g, err := source.Graph(context.Background(), specialise.Spec{})
		if _, depends := errors.AsType[*specialise.Needs](err); depends {
			err = fmt.Errorf("%w; give the inputs with --data", err)
		}
		return g, specialise.Spec{}, err
	}
	in, err := specialise.NewInputs(Required(source), sample)
	if err != nil {
		return nil, specialise.Spec{}, err
	}
	return new(specialise.Needs).Pick(context.Background(), in, source.Graph)
}
