package runtime

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/smelt/smelt/internal/mapfile"
	"github.com/smelt/smelt/internal/model/artifact"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/support/fault"
)

// Open loads the artifact at path. The file is mapped, and must not change until Close, unless
// CopyWeights is given.
func Open(path string, options ...Option) (*Model, error) {
	s, err := settings.New(options)
	if err != nil {
		return nil, err
	}
	files := &mapfile.Set{Copy: s.CopyWeights}
	data, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	m, err := load(data, files, settings.NamedAfter(path, options))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), files.Close())
	}
	return m, nil
}

// OpenFS loads the artifact called name in fsys, into memory of its own.
func OpenFS(fsys fs.FS, name string, options ...Option) (*Model, error) {
	data, err := mapfile.ReadFS(fsys, name)
	if err != nil {
		return nil, err
	}
	m, err := Load(data, settings.NamedAfter(name, options)...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return m, nil
}

// Load loads an artifact from memory, such as that of a go:embed variable. The weights stay in data,
// which must not change.
func Load(data []byte, options ...Option) (*Model, error) {
	return load(data, new(mapfile.Set), options)
}

func load(data []byte, files *mapfile.Set, options []Option) (*Model, error) {
	s, err := settings.New(options)
	if err != nil {
		return nil, err
	}
	f, err := artifact.Load(data, s)
	if err != nil {
		return nil, fault.Default(ErrModel, err)
	}
	if f.Carried != nil {
		return nil, fault.Errorf(ErrModel, "this artifact is compiled when it runs, since its ranks or axes depend on its inputs: open it with smelt.Open")
	}
	return New(f.Source(files, s), options...)
}

// CheckWeights makes loading an artifact read all its weights, and compare their checksum.
func CheckWeights() Option { return func(s *settings.Settings) { s.CheckWeights = true } }

// CopyWeights makes Open read a model's files into memory in place of mapping them, so that they
// may be overwritten, or on Windows replaced, while the model is open. A model that is compiled for
// its inputs reads a file of external data when it first needs that.
func CopyWeights() Option { return func(s *settings.Settings) { s.CopyWeights = true } }
