// Package onnx is the compiler's first stage: it reads a model, and turns each of its ops into
// primitives. Most programs reach it through package smelt.
//
// Every opset is taken as it is, with no conversion. Weights stay where they lie in the file, so a
// Model must outlive the graphs that were imported from it.
package onnx

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/mapfile"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/onnx/internal/importer"
)

// Model is an ONNX file. It is safe for many goroutines, until it is closed.
type Model struct {
	model importer.Model
	data  []byte
	files *mapfile.Set
}

// Open maps the model at path. Its external data must lie in the same folder or below it.
func Open(path string) (*Model, error) { return OpenIn(new(mapfile.Set), path) }

// OpenIn is Open through a set of files, which the model takes over.
func OpenIn(files *mapfile.Set, path string) (*Model, error) {
	m := &Model{files: files}
	absolute, err := filepath.Abs(path) // weights are found later, perhaps from another directory
	if err != nil {
		return nil, err
	}
	data, err := m.files.Open(path)
	if err != nil {
		return nil, err
	}
	m.model.External = remembered(func(location string) ([]byte, error) {
		file, err := onnxpb.Locate(absolute, location)
		if err != nil {
			return nil, err
		}
		return m.files.Open(file)
	})
	if err := m.parse(data); err != nil {
		m.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// OpenFS reads the model called name, and any external data beside it, from fsys.
func OpenFS(fsys fs.FS, name string) (*Model, error) {
	data, err := mapfile.ReadFS(fsys, name)
	if err != nil {
		return nil, err
	}
	m := &Model{files: new(mapfile.Set)}
	m.model.External = remembered(func(location string) ([]byte, error) {
		return mapfile.ReadFS(fsys, path.Join(path.Dir(name), location))
	})
	if err := m.parse(data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return m, nil
}

// Parse reads a model that has no external data. It keeps data, which must not change.
func Parse(data []byte) (*Model, error) {
	m := &Model{files: new(mapfile.Set)}
	if err := m.parse(data); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Model) parse(data []byte) (err error) {
	defer fault.Contain(&err, debug.SetPanicOnFault(true))
	m.data = data
	m.model.Model, err = onnxpb.ParseModel(data)
	return err
}

// Ports lists the inputs and outputs as the file declares them. The inputs include those that have
// a default. The types of the outputs are only hints: an imported graph has the true ones.
func (m *Model) Ports(options specialise.Options) (inputs, outputs []specialise.Port, err error) {
	return m.model.Ports(options)
}

// Metadata is what the file says about itself. Bytes that are not UTF-8 become U+FFFD.
func (m *Model) Metadata() specialise.Metadata {
	file, text := m.model.Model, func(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
	about := specialise.Metadata{
		Producer: text(file.Producer), ProducerVersion: text(file.ProducerVersion), Domain: text(file.Domain), Version: file.Version,
		Doc: text(file.Doc), GraphName: text(file.Graph.Name), Opsets: map[string]int{},
	}
	for domain, version := range file.Opsets {
		about.Opsets[text(domain)] = version
	}
	for _, p := range file.Properties {
		if about.Properties == nil {
			about.Properties = map[string]string{}
		}
		about.Properties[text(p.Key)] = text(p.Value)
	}
	return about
}

// Import builds the graph that spec picks. Where inputs decide the graph's structure and spec does
// not fix them, the error is a *specialise.Needs that lists them.
func (m *Model) Import(options specialise.Options, spec specialise.Spec) (*graph.Graph, error) {
	return m.ImportContext(context.Background(), options, spec)
}

// ImportContext is Import, and stops soon after ctx is done.
func (m *Model) ImportContext(ctx context.Context, options specialise.Options, spec specialise.Spec) (*graph.Graph, error) {
	return m.model.Import(ctx, options, spec)
}

// Bytes returns the model as one file, with any external data inside it.
func (m *Model) Bytes() ([]byte, error) {
	whole, err := onnxpb.ParseModel(m.data) // a copy of its own to change
	if err != nil {
		return nil, err
	}
	if err := whole.Inline(m.model.External); err != nil {
		return nil, err
	}
	return whole.Encode(), nil
}

// Close unmaps the model's files. No graph imported from it may be used afterwards.
func (m *Model) Close() error { return m.files.Close() }
