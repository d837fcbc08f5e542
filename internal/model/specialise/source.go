package specialise

import (
	"context"

	"github.com/smelt/smelt/internal/ir/graph"
)

// Source is where a model's programs come from: an ONNX file and the passes, or an artifact.
type Source interface {
	// Ports lists the inputs and the outputs. The outputs' types may be hints until Graph has run.
	Ports() (inputs, outputs []Port)
	// Graph returns the graph for spec, ready to run or to lower, or an error that may be *Needs.
	// It stops soon after ctx is done.
	Graph(ctx context.Context, spec Spec) (*graph.Graph, error)
	// Close releases the files in which the graphs' weights lie.
	Close() error
}

// IsGeneral reports whether spec is the one that specialises on nothing.
func (spec Spec) IsGeneral() bool {
	return len(spec.Values)+len(spec.Shapes)+len(spec.Counts)+len(spec.Fed) == 0 && !spec.Parted
}
