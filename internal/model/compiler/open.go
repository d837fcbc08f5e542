package compiler

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime/debug"
	"slices"

	"github.com/smelt/smelt/internal/mapfile"
	"github.com/smelt/smelt/internal/model/artifact"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/passes"
)

// Open maps the ONNX model or artifact at path, or copies it if s says so.
func Open(path string, s *settings.Settings) (source specialise.Source, err error) {
	files := &mapfile.Set{Copy: s.CopyWeights}
	defer func() {
		if err != nil {
			err = errors.Join(err, files.Close())
		}
	}()
	defer fault.Contain(&err, debug.SetPanicOnFault(true))
	data, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	if artifact.Is(data) {
		source, err = fromArtifact(data, files, s)
		return source, Named(path, err)
	}
	file, err := onnx.OpenIn(files, path)
	if err != nil {
		return nil, err
	}
	source, err = fromONNX(file, file, s)
	return source, Named(path, err)
}

// OpenFS reads the ONNX model or artifact called name.
func OpenFS(fsys fs.FS, name string, s *settings.Settings) (specialise.Source, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	head, err := io.ReadAll(io.LimitReader(f, artifact.SniffLength))
	if err != nil {
		return nil, err
	}
	if artifact.Is(head) {
		data, err := mapfile.ReadFS(fsys, name)
		if err != nil {
			return nil, err
		}
		source, err := Parse(data, s)
		return source, Named(name, err)
	}
	file, err := onnx.OpenFS(fsys, name)
	if err != nil {
		return nil, err
	}
	source, err := fromONNX(file, file, s)
	return source, Named(name, err)
}

// Parse reads an ONNX model or an artifact, and keeps data.
func Parse(data []byte, s *settings.Settings) (specialise.Source, error) {
	if artifact.Is(data) {
		return fromArtifact(data, new(mapfile.Set), s)
	}
	file, err := onnx.Parse(data)
	if err != nil {
		return nil, err
	}
	return fromONNX(file, file, s)
}

func fromArtifact(data []byte, files *mapfile.Set, s *settings.Settings) (specialise.Source, error) {
	f, err := artifact.Load(data, s)
	if err != nil {
		return nil, errors.Join(err, files.Close())
	}
	if f.Carried == nil {
		return f.Source(files, s), nil
	}
	file, err := onnx.Parse(f.Carried.Model)
	if err != nil {
		return nil, errors.Join(err, files.Close())
	}
	stored := *s
	stored.Dims, stored.Renames, stored.Outputs = f.Carried.Options.Dims, f.Carried.Options.Renames, f.Carried.Options.Outputs
	stored.LastLogits, stored.WeightBits = f.Carried.Options.LastLogits, f.Carried.Options.WeightBits
	// A pass that an earlier release could skip may be gone.
	stored.Skip = slices.DeleteFunc(f.Carried.Skip, func(name string) bool { return !slices.Contains(passes.Names(), name) })
	return fromONNX(file, files, &stored)
}

// Named puts the name of a file before an error, if there is one.
func Named(file string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}
