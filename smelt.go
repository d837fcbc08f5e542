// Package smelt compiles ONNX models and runs them, with no cgo and no toolchain.
//
//	model, err := smelt.Open("digits.onnx")
//	...
//	defer model.Close()
//	outputs, err := model.Run(ctx, smelt.Values{"pixels": smelt.Tensor(pixels, 1, 1, 8, 8)})
//	...
//	probabilities, err := smelt.Data[float32](outputs["probabilities"])
//
// One compiled program serves every batch size and length, and one Model serves many goroutines.
// For the least cost per call, give each goroutine a Session.
package smelt

import (
	"io/fs"
	"runtime/debug"

	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/runtime"
)

// Open compiles the ONNX model at path, or loads the artifact there. The file is mapped, and must
// not change until Close, unless CopyWeights is given.
func Open(path string, options ...Option) (*Model, error) {
	return open(path, settings.NamedAfter(path, options), func(s *settings.Settings) (specialise.Source, error) { return compiler.Open(path, s) })
}

// OpenFS is Open for the file called name in fsys, which also holds any external data.
func OpenFS(fsys fs.FS, name string, options ...Option) (*Model, error) {
	return open(name, settings.NamedAfter(name, options), func(s *settings.Settings) (specialise.Source, error) { return compiler.OpenFS(fsys, name, s) })
}

// Compile is Open for a file in memory that has no external data. It keeps data, which must not change.
func Compile(data []byte, options ...Option) (*Model, error) {
	return open("the model", options, func(s *settings.Settings) (specialise.Source, error) { return compiler.Parse(data, s) })
}

func open(name string, options []Option, read func(*settings.Settings) (specialise.Source, error)) (_ *Model, err error) {
	defer fault.Contain(&err, debug.SetPanicOnFault(true))
	s, err := settings.New(options)
	if err != nil {
		return nil, err
	}
	source, err := read(s)
	if err != nil {
		return nil, fault.Default(ErrModel, err)
	}
	model, err := runtime.New(source, options...)
	return model, compiler.Named(name, err)
}

// Build compiles the ONNX model at path, and writes its artifact to out: whole, or not at all.
func Build(path, out string, options ...Option) error {
	s, err := settings.New(options)
	if err != nil {
		return err
	}
	s.CheckWeights = true // an artifact that is written again gets new checksums
	source, err := compiler.Open(path, s)
	if err != nil {
		return fault.Default(ErrModel, err)
	}
	defer source.Close()
	return fault.Default(ErrModel, compiler.Named(path, compiler.WriteArtifact(out, source)))
}
