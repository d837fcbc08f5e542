package onnxpb

import (
	"fmt"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// ParseValue reads a file that holds a TensorProto, SequenceProto, OptionalProto or MapProto.
// Nothing in such a file says which it is. The tensors of the result may be slices of data, and the
// values of an empty map have the type Invalid.
func ParseValue(data []byte, kind value.Kind) (*value.Value, error) {
	f := root(data)
	if len(data) == 0 && kind != value.Optional && kind != value.Sequence {
		f.failf("it is empty")
	}
	v := f.value(kind)
	if f.err != nil {
		return nil, fmt.Errorf("the file is not a valid ONNX %v: %w", kind, f.err)
	}
	return v, nil
}

func (f field) value(kind value.Kind) *value.Value {
	switch kind {
	case value.Tensor:
		return f.decoded(f.tensor())
	case value.Map:
		return f.mapValue()
	}
	return f.holder(kind)
}

func (f field) decoded(t *Tensor) *value.Value {
	if f.err != nil {
		return nil
	}
	v, err := t.Decode(nil)
	f.fail(err)
	return v
}

// holder reads a sequence or an optional.
func (f field) holder(kind value.Kind) *value.Value {
	v := &value.Value{Kind: kind}
	for f := range f.fields() {
		switch f.number {
		case holderName:
			f.bytes() // a tensor has its dims here, and must not pass for an empty sequence
		case holderTensor:
			v.Items = append(v.Items, f.value(value.Tensor))
		case holderSparse:
			v.Items = append(v.Items, f.decoded(f.sparseTensor()))
		case holderSequence:
			v.Items = append(v.Items, f.value(value.Sequence))
		case holderMap:
			v.Items = append(v.Items, f.value(value.Map))
		case holderOptional:
			v.Items = append(v.Items, f.value(value.Optional))
		case tensorName, tensorRaw:
			f.failf("it holds a tensor")
		}
	}
	if kind == value.Optional && len(v.Items) > 1 {
		f.failf("an optional holds %d values", len(v.Items))
	}
	return v
}

func (f field) mapValue() *value.Value {
	var (
		keys    = new(value.Value)
		ints    []int64
		scalars []*value.Value
	)
	for f := range f.fields() {
		switch f.number {
		case mapKeyElem:
			keys.Elem = f.elem()
		case mapIntKeys:
			ints = f.appendInts(ints)
		case mapStringKeys:
			keys.Strings = append(keys.Strings, f.text())
		case mapValues:
			scalars = f.holder(value.Sequence).Items
		}
	}
	switch {
	case keys.Elem == dtype.String:
		keys.Shape = []int{len(keys.Strings)}
	case keys.Elem.IsInt() && keys.Elem.Bits() >= 8:
		keys.Shape, keys.Data, keys.Strings = []int{len(ints)}, narrow(ints, keys.Elem.Size()), nil
	default:
		f.failf("a map has keys of type %v", keys.Elem)
	}
	if keys.Len() != len(scalars) {
		f.failf("a map has %d keys and %d values", keys.Len(), len(scalars))
	}
	return &value.Value{Kind: value.Map, Items: []*value.Value{keys, f.stack(scalars)}}
}

// stack makes one tensor of the values of a map.
func (f field) stack(scalars []*value.Value) *value.Value {
	if f.err != nil || len(scalars) == 0 {
		return &value.Value{Shape: []int{0}}
	}
	v := value.New(scalars[0].Elem, len(scalars))
	for i, s := range scalars {
		if s.Kind != value.Tensor || s.Elem != v.Elem || s.Len() != 1 {
			f.failf("only maps whose values are scalars of one type are supported")
			break
		}
		copyElem(v, i, s, 0)
	}
	return v
}

// EncodeValue returns the file that ParseValue reads as v.
func EncodeValue(v *value.Value, name string) []byte {
	switch v.Kind {
	case value.Tensor:
		return TensorOf(name, v).encode()
	case value.Map:
		return encodeMap(v.Items[0], v.Items[1], name)
	}
	var m message
	m.name(holderName, name)
	if len(v.Items) > 0 {
		m.ints(holderItemKind, holderKinds[v.Items[0].Kind].code)
	} else { // onnx.numpy_helper cannot read an empty sequence of no kind
		m.ints(holderItemKind, holderKinds[value.Tensor].code)
	}
	for _, item := range v.Items {
		m.bytes(holderKinds[item.Kind].field, EncodeValue(item, ""))
	}
	return m
}

func encodeMap(keys, values *value.Value, name string) (m message) {
	m.name(mapName, name)
	m.ints(mapKeyElem, int64(keys.Elem))
	if keys.Elem == dtype.String {
		m.texts(mapStringKeys, keys.Strings...)
	} else {
		m.ints(mapIntKeys, widen(keys)...)
	}
	scalars := &value.Value{Kind: value.Sequence}
	for i := range values.Len() {
		scalar := value.New(values.Elem)
		copyElem(scalar, 0, values, i)
		scalars.Items = append(scalars.Items, scalar)
	}
	m.bytes(mapValues, EncodeValue(scalars, ""))
	return m
}
