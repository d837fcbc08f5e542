package compiler

import (
	"errors"
	"io"

	"github.com/smelt/smelt/internal/atomicfile"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/artifact"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/lower"
)

// WriteArtifact writes the artifact of source to path. If its structure depends on its inputs, the
// artifact carries the model.
func WriteArtifact(path string, source specialise.Source) error {
	g, err := source.Graph(specialise.Spec{})
	if _, depends := errors.AsType[*specialise.Needs](err); depends {
		from := source.(*Source)
		model, err := from.file.Bytes()
		if err != nil {
			return err
		}
		carried := artifact.Carried{Model: model, Options: from.settings.Options, Skip: from.settings.Skip}
		return atomicfile.Write(path, func(w io.Writer) error { return artifact.WriteCarried(w, carried) })
	}
	if err == nil {
		_, err = lower.Lower(g, plan.CPU) // a file that could not be loaded is better not written
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { return artifact.WriteGraph(w, g) })
}
