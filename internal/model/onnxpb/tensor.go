package onnxpb

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// TensorOf returns the tensor v as a file holds it.
func TensorOf(name string, v *value.Value) *Tensor {
	return &Tensor{Name: name, Elem: v.Elem, Shape: v.Shape, Raw: pack(v.Elem, v.Data), Strings: v.Strings}
}

// Decode checks t and returns its value, which shares memory with the file wherever the two have
// one layout. external gives the whole of a file, and is never asked for a path that leaves the
// model's folder. It is nil if the model has no folder.
func (t *Tensor) Decode(external func(location string) ([]byte, error)) (*value.Value, error) {
	v, err := t.decode(external)
	if err != nil {
		return nil, t.blame(err)
	}
	return v, nil
}

func (t *Tensor) blame(err error) error {
	if t.Name == "" {
		return fmt.Errorf("unnamed tensor: %w", err)
	}
	return fmt.Errorf("tensor %q: %w", t.Name, err)
}

type opener = func(location string) ([]byte, error)

func (t *Tensor) decode(external opener) (*value.Value, error) {
	n, err := value.Count(t.Shape)
	if err != nil {
		return nil, err
	}
	if t.Sparse != nil {
		return t.densify(n, external)
	}
	v := &value.Value{Elem: t.Elem, Shape: slices.Clone(t.Shape)}
	if t.Elem == dtype.String {
		if len(t.Strings) != n {
			return nil, fmt.Errorf("it has %d strings, but shape %v needs %d", len(t.Strings), t.Shape, n)
		}
		v.Strings = t.Strings
		return v, nil
	}
	raw, size := t.Raw, packedSize(t.Elem, n)
	if t.External != nil {
		if raw, err = t.External.read(size, external); err != nil {
			return nil, err
		}
	}
	if len(raw) != size {
		return nil, fmt.Errorf("it has %d bytes of data, but %v%v needs %d", len(raw), t.Elem, t.Shape, size)
	}
	v.Data = unpack(t.Elem, raw, n)
	return v, nil
}

func (e *External) read(size int, open opener) ([]byte, error) {
	switch {
	case !filepath.IsLocal(filepath.FromSlash(e.Location)):
		return nil, fmt.Errorf("its data is in %q, which is not a file inside the model's folder", e.Location)
	case e.Length != 0 && e.Length != int64(size):
		return nil, fmt.Errorf("it is given %d bytes of %q, but its shape needs %d", e.Length, e.Location, size)
	case open == nil:
		return nil, fmt.Errorf("its data is in %q, but there is no folder to find that in", e.Location)
	}
	file, err := open(e.Location)
	if err != nil {
		return nil, fmt.Errorf("its data is in %q: %w", e.Location, err)
	}
	if e.Offset < 0 || e.Offset > int64(len(file)-size) {
		return nil, fmt.Errorf("it needs %d bytes at offset %d of %q, which has only %d", size, e.Offset, e.Location, len(file))
	}
	return file[e.Offset:][:size:size], nil
}

// perByte is the number of elements that share a byte in a file, from its low bits up.
func perByte(elem dtype.Type) int {
	if bits := elem.Bits(); 0 < bits && bits < 8 {
		return 8 / bits
	}
	return 1
}

func packedSize(elem dtype.Type, n int) int {
	return (n + perByte(elem) - 1) / perByte(elem) * elem.Size()
}

// unpack turns the raw data of n elements into the layout of package dtype.
func unpack(elem dtype.Type, raw []byte, n int) []byte {
	per, bits := perByte(elem), elem.Bits()
	switch {
	case per > 1:
		data := memory.Aligned(n)
		for i := range data {
			top := raw[i/per] << (8 - bits - i%per*bits)
			if elem.IsSigned() {
				data[i] = byte(int8(top) >> (8 - bits))
			} else {
				data[i] = top >> (8 - bits)
			}
		}
		return data
	case elem == dtype.Bool && n > 0 && slices.Max(raw) > 1:
		data := memory.Aligned(n)
		for i, b := range raw {
			data[i] = min(b, 1)
		}
		return data
	}
	return raw
}

func pack(elem dtype.Type, data []byte) []byte {
	per, bits := perByte(elem), elem.Bits()
	if per == 1 || len(data) == 0 {
		return data
	}
	raw := make([]byte, packedSize(elem, len(data)))
	for i, b := range data {
		raw[i/per] |= b & (1<<bits - 1) << (i % per * bits)
	}
	return raw
}
