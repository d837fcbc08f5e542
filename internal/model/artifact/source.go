package artifact

import (
	"errors"
	"io"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/passes"
)

// Load reads an artifact as s asks.
func Load(data []byte, s *settings.Settings) (*File, error) {
	if len(s.Dims)+len(s.Renames)+len(s.Outputs)+len(s.Skip) > 0 {
		return nil, errors.New("an artifact is compiled already: choose its dims, outputs and passes when you compile the ONNX model")
	}
	return Read(data, s.CheckWeights)
}

// Source is a specialise.Source that takes an artifact's graph through the target's passes.
type Source struct {
	io.Closer
	neutral     *graph.Graph
	optimizer   passes.Optimizer
	isReference bool
	ready       *graph.Graph
}

// Source returns the source of f's one program. Closing it closes memory.
func (f *File) Source(memory io.Closer, s *settings.Settings) *Source {
	optimizer := passes.Optimizer{Skip: f.skip, Machine: s.Machine(), Weights: f.weights}
	return &Source{Closer: memory, neutral: f.graph, optimizer: optimizer, isReference: s.Target == settings.Reference}
}

func (s *Source) Ports() (inputs, outputs []specialise.Port) {
	return specialise.Only(s.neutral).Ports()
}

// Neutral returns the stored graph with all its weights, and the passes that it is to skip.
func (s *Source) Neutral() (_ *graph.Graph, skip []string, _ error) {
	s.optimizer.Weights.Restore(s.neutral)
	return s.neutral, s.optimizer.Skip, nil
}

func (s *Source) Graph(spec specialise.Spec) (_ *graph.Graph, err error) {
	switch {
	case s.ready != nil:
	case s.isReference:
		s.ready, _, err = s.Neutral()
	default:
		s.ready, err = s.optimizer.ForTarget(s.neutral)
	}
	if err != nil {
		return nil, err
	}
	return specialise.Only(s.ready).Graph(spec)
}
