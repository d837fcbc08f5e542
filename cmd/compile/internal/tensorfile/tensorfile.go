// Package tensorfile reads a model's inputs from the files that people have, and writes its outputs.
//
// A file's extension names its format. What is read takes the element type of the input that it is
// for: text is rounded to the nearest float, and any other change must keep every value. Whether the
// shapes suit the model is for the model to say.
package tensorfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/smelt/smelt/internal/atomicfile"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/suggest"
	"github.com/smelt/smelt/internal/support/value"
)

// Named is a value and the name of its input or output.
type Named struct {
	Name string
	*value.Value
}

// An entry is one value in a file, which is decoded once it is known what type it must have.
type entry func(graph.Type) (*value.Value, error)

// contents are a file's entries by name. A file that is just one value has it under "".
type contents map[string]entry

// notes takes what a user should know of a file that could be read.
type notes = func(string)

type format struct {
	read  func(data []byte, ports []specialise.Port, note notes) (contents, error)
	write func(io.Writer, []Named) error
}

var formats = map[string]format{
	".npy":  {readNPY, single(writeNPY)},
	".npz":  {readNPZ, writeNPZ},
	".pb":   {readPB, single(writePB)},
	".json": {readJSON, WriteJSON},
	".csv":  {read: readCSV},
	".tsv":  {read: readCSV},
}

func formatOf(path string) format { return formats[strings.ToLower(filepath.Ext(path))] }

// Known reports whether path has the extension of a format.
func Known(path string) bool { return formatOf(path).read != nil }

// Read returns the values that a file holds for any of the ports, which is one at least. note hears
// of what was passed over, if that may be a surprise.
func Read(path string, ports []specialise.Port, note func(string)) ([]Named, error) {
	if !Known(path) {
		return nil, fmt.Errorf("%s: the name must end in one of %s", path, strings.Join(slices.Sorted(maps.Keys(formats)), " "))
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var values []Named
	c, err := formatOf(path).read(data, ports, func(text string) { note(path + ": " + text) })
	if err == nil {
		values, err = c.decode(ports)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return values, nil
}

// decode passes over the entries that no port wants, such as labels, unless one looks misspelt.
func (c contents) decode(ports []specialise.Port) (values []Named, err error) {
	names := slices.Sorted(maps.Keys(c))
	spare := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return portNamed(ports, name) != nil })
	if port := sole(ports); port != nil && len(names) == 1 && len(spare) == 1 {
		c, spare = contents{port.Name: c[names[0]]}, nil
	}
	var wanted []string
	for _, port := range ports {
		if c[port.Name] == nil {
			if near, ok := suggest.Nearest(port.Name, spare); ok && !port.HasDefault {
				return nil, fmt.Errorf("it holds %q, which is no input; did you mean %q?", near, port.Name)
			}
			wanted = append(wanted, port.Name)
			continue
		}
		v, err := c[port.Name](port.Type)
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", port.Name, err)
		}
		values = append(values, Named{port.Name, v})
	}
	switch {
	case len(values) > 0:
		return values, nil
	case c[""] != nil:
		return nil, fmt.Errorf("say which input it is, as NAME=FILE: the model takes %s", suggest.List(wanted))
	}
	return nil, fmt.Errorf("it holds %s, and not %s", suggest.List(names), suggest.List(wanted))
}

func portNamed(ports []specialise.Port, name string) *specialise.Port {
	if i := slices.IndexFunc(ports, func(p specialise.Port) bool { return p.Name == name }); i >= 0 {
		return &ports[i]
	}
	return nil
}

// sole returns the port that a value with no name is for, if there can be no doubt.
func sole(ports []specialise.Port) *specialise.Port {
	if len(ports) > 1 {
		ports = slices.DeleteFunc(slices.Clone(ports), func(p specialise.Port) bool { return p.HasDefault })
	}
	if len(ports) != 1 {
		return nil
	}
	return &ports[0]
}

// Write writes values to a file: whole, or not at all.
func Write(path string, values []Named) error {
	write := formatOf(path).write
	if write == nil {
		return fmt.Errorf("cannot write %s: outputs go to .npy, .npz, .pb or .json", path)
	}
	return atomicfile.Write(path, func(w io.Writer) error { return write(w, values) })
}

func single(write func(io.Writer, Named) error) func(io.Writer, []Named) error {
	return func(w io.Writer, values []Named) error {
		if len(values) != 1 {
			return fmt.Errorf("it holds one value, but there are %d outputs; pick one with --output, or write .npz or .json", len(values))
		}
		return write(w, values[0])
	}
}

func readPB(data []byte, _ []specialise.Port, _ notes) (contents, error) {
	return contents{"": func(t graph.Type) (*value.Value, error) {
		v, err := onnxpb.ParseValue(data, t.Kind)
		if err != nil {
			return nil, err
		}
		return convert(v.Clone(), t) // off its odd address within the file
	}}, nil
}

func writePB(w io.Writer, v Named) error {
	_, err := w.Write(onnxpb.EncodeValue(v.Value, v.Name))
	return err
}

// text drops the byte-order mark that Windows writes.
func text(data []byte) ([]byte, error) {
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it is not UTF-8 text; save it as that")
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), nil
}
