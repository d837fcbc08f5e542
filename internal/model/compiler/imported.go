package compiler

import (
	"context"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
)

// Imported returns the source of the same graphs before any pass. defined is as in specialise.Options.
func (s *Source) Imported(defined func(name string, by graph.Origin, v *graph.Value)) specialise.Source {
	options := s.settings.Options
	options.Defined = defined
	return imported{s, options}
}

type imported struct {
	*Source
	options specialise.Options
}

func (s imported) Graph(ctx context.Context, spec specialise.Spec) (*graph.Graph, error) {
	return s.file.ImportContext(ctx, s.options, spec)
}
