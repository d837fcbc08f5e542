// Package compiler opens ONNX files and artifacts as the source of a model's programs, by joining the
// importer and the passes. It also writes artifacts.
package compiler

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/artifact"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/passes"
)

// Source is a specialise.Source that compiles an ONNX file. It is not safe for many goroutines.
type Source struct {
	Optimizer passes.Optimizer
	Quantiser passes.Quantiser
	io.Closer

	file            *onnx.Model
	settings        *settings.Settings
	inputs, outputs []specialise.Port
}

// fromONNX takes over the memory in which file lies, even if it fails.
func fromONNX(file *onnx.Model, memory io.Closer, s *settings.Settings) (specialise.Source, error) {
	inputs, outputs, err := file.Ports(s.Options)
	if err != nil {
		return nil, errors.Join(err, memory.Close())
	}
	return &Source{passes.Optimizer{Skip: s.Skip, Machine: s.Machine()}, passes.Quantiser{}, memory, file, s, inputs, outputs}, nil
}

// Ports gives the outputs the types that the file declares, until the general graph has shown the
// true ones.
func (s *Source) Ports() (inputs, outputs []specialise.Port) { return s.inputs, s.outputs }

// Metadata is what the file says about itself.
func (s *Source) Metadata() specialise.Metadata { return s.file.Metadata() }

// Import returns the graph for spec with the changes that the user has asked for, before any pass.
func (s *Source) Import(ctx context.Context, spec specialise.Spec) (*graph.Graph, error) {
	g, err := s.file.ImportContext(ctx, s.settings.Options, spec)
	if err == nil && s.settings.LastLogits {
		g, err = passes.LastLogits(g)
	}
	if s.Quantiser.Bits = s.settings.WeightBits; err == nil && s.Quantiser.Bits != 0 {
		if g, err = s.Quantiser.Run(g, ctx.Err); err == nil && s.Quantiser.Weights == 0 {
			return nil, errors.New("no matmul or embedding of the model has float weights to quantise: they are quantised already, or too small")
		}
	}
	return g, err
}

// Graph imports the graph for spec, and optimises it for any target but the reference.
func (s *Source) Graph(ctx context.Context, spec specialise.Spec) (*graph.Graph, error) {
	g, err := s.Import(ctx, spec)
	if err != nil {
		return nil, err
	}
	if spec.IsGeneral() {
		s.outputs = slices.Clone(s.outputs)
		for i, v := range g.Outputs {
			s.outputs[i].Type = v.Dense()
		}
	}
	if s.settings.Target == settings.Reference {
		return g, nil
	}
	s.Optimizer.Stopped = ctx.Err
	return s.Optimizer.Run(g)
}

// Neutral returns what an artifact stores: the graphs after the neutral passes.
func (s *Source) Neutral() (stored artifact.Graphs, err error) {
	ctx := s.settings.Context()
	neutral := func(spec specialise.Spec) (*graph.Graph, error) {
		g, err := s.Import(ctx, spec)
		if err != nil {
			return nil, err
		}
		s.Optimizer.Stopped = ctx.Err
		if g, err = s.Optimizer.Neutral(g); err == nil && g.Deferred() != nil {
			return nil, errDeferred
		}
		return g, err
	}
	stored.Skip, stored.Metadata = s.settings.Skip, s.Metadata()
	if stored.General, err = neutral(specialise.Spec{}); err != nil || !specialise.SharesDims(s.inputs) {
		return stored, err
	}
	// A model may compile only with its dims shared, and is still worth storing.
	stored.Parted, _ = neutral(specialise.Spec{Parted: true})
	return stored, ctx.Err()
}

var errDeferred = errors.New("a node of the model is compiled during a run")
