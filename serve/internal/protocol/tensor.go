package protocol

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

var datatypes = map[dtype.Type]string{
	dtype.Bool: "BOOL", dtype.String: "BYTES",
	dtype.Uint8: "UINT8", dtype.Uint16: "UINT16", dtype.Uint32: "UINT32", dtype.Uint64: "UINT64",
	dtype.Int8: "INT8", dtype.Int16: "INT16", dtype.Int32: "INT32", dtype.Int64: "INT64",
	dtype.Float16: "FP16", dtype.BFloat16: "BF16", dtype.Float32: "FP32", dtype.Float64: "FP64",
}

// Datatype returns the protocol's name for t, or "" if it has none.
func Datatype(t dtype.Type) string { return datatypes[t] }

func elemOf(datatype string) (dtype.Type, bool) {
	for t, name := range datatypes {
		if name == datatype {
			return t, true
		}
	}
	return dtype.Invalid, false
}

// elemSize is the memory that an element takes, apart from the text of a string.
func elemSize(t dtype.Type) int {
	if t == dtype.String {
		return int(unsafe.Sizeof(""))
	}
	return t.Size()
}

// Size is the memory that t's elements take, apart from the text of strings.
func (t Tensor) Size() int { return t.Len() * elemSize(t.Elem) }

// A declaration is what a request says of an input, apart from its elements.
type declaration struct {
	name, datatype string
	shape          []int64
}

// An allowance is how many bytes the inputs of one request may take.
type allowance struct{ limit, taken int64 }

// admit checks d and counts its size. The tensor that it returns has no elements yet.
func (a *allowance) admit(d declaration) (Tensor, error) {
	elem, known := elemOf(d.datatype)
	if d.name == "" {
		return Tensor{}, Invalidf("an input has no name")
	} else if !known {
		return Tensor{}, Invalidf("input %q has the datatype %q, which is none of %s",
			d.name, d.datatype, strings.Join(slices.Sorted(maps.Values(datatypes)), ", "))
	}
	// An empty axis counts as 1, or else a few bytes could ask for an output of a billion rows.
	size, shape := int64(elemSize(elem)), make([]int, len(d.shape))
	room := a.limit - a.taken
	for i, n := range d.shape {
		if n < 0 {
			return Tensor{}, Invalidf("input %q has shape %v, with a negative dim", d.name, d.shape)
		} else if n > room/size && n > 1 {
			room = 0
			break
		}
		size, shape[i] = size*max(n, 1), int(n)
	}
	if size > room {
		return Tensor{}, Invalidf("input %q has shape %v, which takes the inputs past the limit of %d bytes", d.name, d.shape, a.limit)
	}
	a.taken += size
	return Tensor{Name: d.name, Value: &value.Value{Elem: elem, Shape: shape}}, nil
}

// allocate gives t its elements once the request is known to hold just that many.
func (t Tensor) allocate(count int) error {
	if count != t.Len() {
		return Invalidf("input %q has %d elements, but its shape %v takes %d", t.Name, count, t.Shape, t.Len())
	}
	*t.Value = *value.New(t.Elem, t.Shape...)
	return nil
}

// setRaw takes t's elements from their binary form, and keeps raw.
func (t Tensor) setRaw(raw []byte) error {
	if t.Elem == dtype.String {
		return t.setRawStrings(string(raw))
	}
	if len(raw) != t.Size() {
		return Invalidf("input %q has %d bytes, but %s of shape %v takes %d", t.Name, len(raw), Datatype(t.Elem), t.Shape, t.Size())
	}
	if t.Elem == dtype.Bool && len(raw) > 0 && slices.Max(raw) > 1 {
		return Invalidf("input %q has the byte %d, but a BOOL is 0 or 1", t.Name, slices.Max(raw))
	}
	t.Data = slices.Clip(raw)
	return nil
}

// lengthSize is that of the count of bytes that stands before each string.
const lengthSize = 4

func (t Tensor) setRawStrings(raw string) error {
	for range t.Len() {
		if len(raw) < lengthSize {
			return Invalidf("input %q has %d strings, but its shape %v takes %d", t.Name, len(t.Strings), t.Shape, t.Len())
		}
		n, rest := binary.LittleEndian.Uint32([]byte(raw[:lengthSize])), raw[lengthSize:]
		if int64(n) > int64(len(rest)) {
			return Invalidf("input %q ends within string %d, whose length is given as %d", t.Name, len(t.Strings), n)
		}
		t.Strings, raw = append(t.Strings, rest[:n]), rest[n:]
	}
	if raw != "" {
		return Invalidf("input %q has %d bytes after the %d strings that its shape %v takes", t.Name, len(raw), t.Len(), t.Shape)
	}
	return nil
}

// raw returns the binary form of t's elements.
func (t Tensor) raw() []byte {
	raw := t.Data
	for _, s := range t.Strings {
		raw = append(binary.LittleEndian.AppendUint32(raw, uint32(len(s))), s...)
	}
	return raw
}

// Bare returns the tensor that a request with no JSON stands for. The first free dim of shape, a
// -1, is 1 if there are two. The other takes what size the bytes need, and a string is all of them.
func Bare(name string, elem dtype.Type, shape []int, raw []byte) (Tensor, error) {
	t := Tensor{Name: name, Value: &value.Value{Elem: elem, Shape: slices.Clone(shape)}}
	var free []int
	for axis, n := range shape {
		if n < 0 {
			free, t.Shape[axis] = append(free, axis), 1
		}
	}
	switch {
	case len(free) > 2 || len(free) == 2 && free[0] != 0 || elem == dtype.String && t.Len() != 1:
		return t, Invalidf("input %q has shape %v, which its bytes alone cannot settle: send the JSON too", name, shape)
	case elem == dtype.String:
		t.Strings = []string{string(raw)}
		return t, nil
	case len(free) > 0 && t.Size() > 0:
		t.Shape[free[len(free)-1]] = len(raw) / t.Size()
	}
	return t, t.setRaw(raw)
}
