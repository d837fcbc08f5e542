package compiler

import (
	"errors"
	"io"
	"runtime/debug"

	"github.com/smelt/smelt/internal/atomicfile"
	"github.com/smelt/smelt/internal/model/artifact"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/fault"
)

// storable is what Open, OpenFS and Parse return.
type storable interface {
	Neutral() (artifact.Graphs, error)
}

// WriteArtifact writes the artifact of source to path. If it must be compiled for its inputs, or during
// a run, the artifact carries the model.
func WriteArtifact(path string, source specialise.Source) (err error) {
	defer fault.Contain(&err, debug.SetPanicOnFault(true))
	graphs, err := source.(storable).Neutral()
	if _, depends := errors.AsType[*specialise.Needs](err); depends || errors.Is(err, errDeferred) {
		from := source.(*Source)
		model, err := from.file.Bytes()
		if err != nil {
			return err
		}
		carried := artifact.Carried{Model: model, Options: from.settings.Options, Skip: from.settings.Skip}
		return atomicfile.Write(path, func(w io.Writer) error { return artifact.WriteCarried(w, carried) })
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { return artifact.WriteGraphs(w, graphs) })
}
