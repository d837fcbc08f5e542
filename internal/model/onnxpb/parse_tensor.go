package onnxpb

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/smelt/smelt/internal/support/dtype"
)

func (f field) tensor() *Tensor {
	var (
		t          = new(Tensor)
		code       int64
		dims       []int64
		typed      typedData
		entries    = map[string]string{}
		isExternal bool
	)
	for f := range f.fields() {
		switch f.number {
		case tensorName:
			t.Name = f.text()
		case tensorElem:
			code = f.int()
		case tensorDims:
			dims = f.appendInts(dims)
		case tensorRaw:
			t.Raw = f.bytes()
		case tensorStrings:
			t.Strings = append(t.Strings, f.text())
		case tensorFloats:
			typed.floats = join(typed.floats, f.repeated(protowire.Fixed32Type))
		case tensorDoubles:
			typed.doubles = join(typed.doubles, f.repeated(protowire.Fixed64Type))
		case tensorInt32s, tensorInt64s, tensorUint64s:
			typed.ints = f.appendInts(typed.ints)
		case tensorLocation:
			isExternal = f.int() == locationExternal
		case tensorExternal:
			f.entry(entries)
		case tensorSegment:
			f.failf("tensors stored in segments are not supported")
		}
	}
	var err error
	if t.Elem, err = dtype.FromONNX(code); err != nil {
		f.fail(t.blame(err))
	}
	t.Shape = f.shape(t, dims)
	if len(t.Raw) == 0 {
		t.Raw = typed.raw(t.Elem)
	}
	if isExternal {
		t.External = &External{entries["location"], f.byteCount(t, entries, "offset"), f.byteCount(t, entries, "length")}
	}
	return t
}

// typedData holds elements that came in a field other than raw_data.
type typedData struct {
	floats, doubles []byte
	ints            []int64 // each is the bits of an element, or a byte of packed ones
}

// join does not copy a field that comes in one piece.
func join(head, tail []byte) []byte {
	if len(head) == 0 {
		return tail
	}
	return append(head, tail...)
}

func (d typedData) raw(elem dtype.Type) []byte {
	switch elem {
	case dtype.Float32, dtype.Complex64:
		return d.floats
	case dtype.Float64, dtype.Complex128:
		return d.doubles
	case dtype.Bool:
		for i, n := range d.ints {
			d.ints[i] = int64(min(uint64(n), 1))
		}
	}
	return narrow(d.ints, elem.Size())
}

// narrow keeps the low size bytes of each integer.
func narrow(ns []int64, size int) (raw []byte) {
	for _, n := range ns {
		raw = binary.LittleEndian.AppendUint64(raw, uint64(n))[:len(raw)+size]
	}
	return raw
}

func (f field) shape(t *Tensor, dims []int64) (shape []int) {
	for _, d := range dims {
		if int64(int(d)) != d {
			f.fail(t.blame(fmt.Errorf("shape %v is too large", dims)))
		}
		shape = append(shape, int(d))
	}
	return shape
}

func (f field) entry(entries map[string]string) {
	var key, text string
	for f := range f.fields() {
		switch f.number {
		case entryKey:
			key = f.text()
		case entryValue:
			text = f.text()
		}
	}
	entries[key] = text
}

func (f field) byteCount(t *Tensor, entries map[string]string, key string) int64 {
	n, err := strconv.ParseInt(cmp.Or(entries[key], "0"), 10, 64)
	if err != nil {
		f.fail(t.blame(fmt.Errorf("its %s in %q is %q, which is not a number of bytes", key, entries["location"], entries[key])))
	}
	return n
}

func (f field) sparseTensor() *Tensor {
	s := new(Sparse)
	var dims []int64
	for f := range f.fields() {
		switch f.number {
		case sparseValues:
			s.Values = f.tensor()
		case sparseIndices:
			s.Indices = f.tensor()
		case sparseDims:
			dims = f.appendInts(dims)
		}
	}
	if s.Values == nil {
		f.failf("a sparse tensor has no values")
		return nil
	}
	if s.Indices == nil { // as it may be if there are no values
		s.Indices = &Tensor{Elem: dtype.Int64, Shape: []int{0}}
	}
	return &Tensor{Name: s.Values.Name, Elem: s.Values.Elem, Shape: f.shape(s.Values, dims), Sparse: s}
}
