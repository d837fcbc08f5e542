package specialise

import (
	"context"
	"errors"

	"github.com/smelt/smelt/internal/ir/graph"
)

// Only returns the source of one graph that is ready to lower.
func Only(g *graph.Graph) Source { return only{g} }

type only struct{ graph *graph.Graph }

func (o only) Ports() (inputs, outputs []Port) {
	return ports(o.graph.InputNames, o.graph.Inputs), ports(o.graph.OutputNames, o.graph.Outputs)
}

func ports(names []string, values []*graph.Value) []Port {
	ports := make([]Port, len(values))
	for i, v := range values {
		ports[i] = Port{Name: names[i], Type: v.Dense()}
	}
	return ports
}

func (o only) Graph(_ context.Context, spec Spec) (*graph.Graph, error) {
	if !spec.IsGeneral() {
		return nil, errors.New("this artifact needs dims of one name to have one size; compile it again, or give them a name each with --dim INPUT:AXIS=NAME")
	}
	return o.graph, nil
}

func (only) Close() error { return nil }
