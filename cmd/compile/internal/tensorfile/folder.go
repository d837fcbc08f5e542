package tensorfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/smelt/smelt/internal/atomicfile"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/value"
)

// ReadNumbered reads input_K.pb, as ONNX lays out its test data. It changes no type.
func ReadNumbered(folder string, k int, port specialise.Port) (*value.Value, error) {
	path := filepath.Join(folder, fmt.Sprintf("input_%d.pb", k))
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("input %q is missing: there is no %s", port.Name, path)
	} else if err != nil {
		return nil, fmt.Errorf("input %q: %w", port.Name, err)
	}
	v, err := onnxpb.ParseValue(data, port.Type.Kind)
	if err != nil {
		return nil, fmt.Errorf("input %q: %s: %w", port.Name, path, err)
	}
	return v.Clone(), nil // off its odd address within the file
}

// WriteNumbered writes output_K.pb for the Kth value. It replaces none until all are written.
func WriteNumbered(folder string, values []Named) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	var files []*atomicfile.Staged
	for k, v := range values {
		file, err := atomicfile.Stage(filepath.Join(folder, fmt.Sprintf("output_%d.pb", k)), func(w io.Writer) error { return writePB(w, v) })
		if err != nil {
			return err
		}
		defer file.Discard()
		files = append(files, file)
	}
	return atomicfile.Commit(files...)
}
