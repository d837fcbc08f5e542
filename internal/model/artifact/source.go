package artifact

import (
	"context"
	"errors"
	"io"
	"runtime/debug"
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/passes"
)

// Load reads an artifact as s asks.
func Load(data []byte, s *settings.Settings) (_ *File, err error) {
	defer fault.Contain(&err, debug.SetPanicOnFault(true))
	if len(s.Dims)+len(s.Renames)+len(s.Outputs)+len(s.Skip)+s.WeightBits > 0 || s.LastLogits {
		return nil, errors.New("an artifact is compiled already: choose its dims, outputs, weights and passes when you compile the ONNX model")
	}
	return Read(data, s.CheckWeights)
}

// Source is a specialise.Source that takes an artifact's graphs through the target's passes.
type Source struct {
	io.Closer
	file        *File
	optimizer   passes.Optimizer
	isReference bool
	ready       map[bool]*graph.Graph // by whether it is the parted one
}

// Source returns the source of f's programs. Closing it closes memory.
func (f *File) Source(memory io.Closer, s *settings.Settings) *Source {
	optimizer := passes.Optimizer{Skip: f.skip, Machine: s.Machine(), Weights: f.weights}
	return &Source{memory, f, optimizer, s.Target == settings.Reference, map[bool]*graph.Graph{}}
}

func (s *Source) Ports() (inputs, outputs []specialise.Port) {
	return specialise.Only(s.file.graph).Ports()
}

// Metadata is that of the model from which the artifact was made.
func (s *Source) Metadata() specialise.Metadata { return s.file.metadata }

// Neutral returns the stored graphs with all their weights.
func (s *Source) Neutral() (graphs Graphs, err error) {
	graphs = Graphs{General: s.file.graph, Skip: s.optimizer.Skip, Metadata: s.file.metadata}
	if s.optimizer.Weights.Restore(graphs.General); s.file.parted != "" {
		if graphs.Parted, err = s.parted(); err == nil {
			s.optimizer.Weights.Restore(graphs.Parted)
		}
	}
	return graphs, err
}

// parted reads the graph in which no two dims of the inputs share a symbol.
func (s *Source) parted() (*graph.Graph, error) {
	general := s.file.graph
	g, err := graph.Parse(s.file.parted, s.file.plain)
	if err == nil && !(slices.Equal(g.InputNames, general.InputNames) && slices.Equal(g.OutputNames, general.OutputNames)) {
		err = errors.New("its two graphs have different inputs or outputs")
	}
	if err != nil {
		return nil, fault.Errorf(fault.ErrModel, "the artifact is not valid: %w", err)
	}
	s.optimizer.Weights.Empty(g)
	return g, nil
}

func (s *Source) Graph(ctx context.Context, spec specialise.Spec) (_ *graph.Graph, err error) {
	g, isParted := s.file.graph, spec.Parted && s.file.parted != ""
	if s.ready[isParted] == nil {
		if isParted {
			if g, err = s.parted(); err != nil {
				return nil, err
			}
		}
		if s.optimizer.Stopped = ctx.Err; s.isReference {
			s.optimizer.Weights.Restore(g)
		} else if g, err = s.optimizer.ForTarget(g); err != nil {
			return nil, err
		}
		s.ready[isParted] = g
	}
	spec.Parted = spec.Parted && !isParted
	return specialise.Only(s.ready[isParted]).Graph(ctx, spec)
}
