package onnxpb

import (
	"io/fs"
	"math"
	"testing"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func bytesOf(elem dtype.Type, n int, data ...byte) *value.Value {
	return &value.Value{Elem: elem, Shape: []int{n}, Data: data}
}

func stringsOf(texts ...string) *value.Value {
	return &value.Value{Elem: dtype.String, Shape: []int{len(texts)}, Strings: texts}
}

func sparseOf(shape []int, indices *value.Value) *Tensor {
	s := &Sparse{TensorOf("s", value.Of([]int16{7, 9}, 2)), TensorOf("", indices)}
	return &Tensor{Name: "s", Elem: dtype.Int16, Shape: shape, Sparse: s}
}

func TestDataFields(t *testing.T) {
	for _, c := range []struct {
		write func(*message)
		want  *value.Value
	}{
		{func(m *message) { m.floats(tensorFloats, 1, 2) }, value.Of([]float32{1, 2}, 2)},
		{func(m *message) { m.bytes(tensorFloats, value.Bytes([]float32{1, 2})) }, value.Of([]complex64{1 + 2i}, 1)},
		{func(m *message) { m.bytes(tensorDoubles, value.Bytes([]float64{3, 4})) }, value.Of([]float64{3, 4}, 2)},
		{func(m *message) { m.ints(tensorInt32s, -1, 5) }, value.Of([]int16{-1, 5}, 2)},
		{func(m *message) { m.ints(tensorInt32s, 0x3c00) }, bytesOf(dtype.Float16, 1, 0x00, 0x3c)},
		{func(m *message) { m.ints(tensorInt32s, 0, 256, -1) }, value.Of([]bool{false, true, true}, 3)},
		{func(m *message) { m.ints(tensorInt32s, 0x8f, 0x07) }, bytesOf(dtype.Int4, 3, 0xff, 0xf8, 7)},
		{func(m *message) { m.ints(tensorInt64s, math.MinInt64) }, value.Of([]int64{math.MinInt64}, 1)},
		{func(m *message) { m.ints(tensorUint64s, math.MaxUint32) }, value.Of([]uint32{math.MaxUint32}, 1)},
		{func(m *message) { m.texts(tensorStrings, "", "é") }, stringsOf("", "é")},
		{func(m *message) { m.texts(tensorRaw, "\x00\x02") }, value.Of([]bool{false, true}, 2)},
		{func(m *message) { m.texts(tensorRaw, "\x8f") }, bytesOf(dtype.Float4E2M1, 2, 15, 8)},
		{func(m *message) { m.texts(tensorRaw, "\xe4\x03") }, bytesOf(dtype.Int2, 5, 0, 1, 0xfe, 0xff, 0xff)},
		{func(m *message) { m.texts(tensorRaw, "\xe4") }, bytesOf(dtype.Uint2, 4, 0, 1, 2, 3)},
		{func(*message) {}, value.New(dtype.Float32, 3, 0)},
	} {
		var m message
		m.shape(tensorDims, c.want.Shape)
		m.ints(tensorElem, int64(c.want.Elem))
		c.write(&m)
		for _, data := range [][]byte{m, EncodeValue(c.want, "x")} {
			got, err := ParseValue(data, value.Tensor)
			if err != nil {
				t.Error(err)
			}
			same(t, got, c.want)
		}
	}
}

func openTen(location string) ([]byte, error) {
	if location != "ten.bin" {
		return nil, fs.ErrNotExist
	}
	return []byte("0123456789"), nil
}

func fourBytesAt(e External) *Tensor {
	return &Tensor{Name: "w", Elem: dtype.Uint8, Shape: []int{4}, External: &e}
}

func TestDecode(t *testing.T) {
	for tensor, want := range map[*Tensor]*value.Value{
		fourBytesAt(External{"ten.bin", 6, 0}):                     value.Of([]byte("6789"), 4),
		fourBytesAt(External{"ten.bin", 1, 4}):                     value.Of([]byte("1234"), 4),
		sparseOf([]int{2, 2}, value.Of([]int8{1, 2}, 2)):           value.Of([]int16{0, 7, 9, 0}, 2, 2),
		sparseOf([]int{2, 3}, value.Of([]int64{0, 2, 1, 0}, 2, 2)): value.Of([]int16{0, 0, 7, 9, 0, 0}, 2, 3),
	} {
		got, err := tensor.Decode(openTen)
		if err != nil {
			t.Error(err)
		}
		same(t, got, want)
	}
}

func TestDecodeRefusals(t *testing.T) {
	for tensor, want := range map[*Tensor]string{
		{Name: "w", Elem: dtype.Float32, Shape: []int{2}, Raw: []byte("short")}: "5 bytes",
		{Name: "w", Elem: dtype.String, Shape: []int{2}}:                        "0 strings",
		{Name: "w", Elem: dtype.Int8, Shape: []int{-1}}:                         "negative",
		{Name: "w", Elem: dtype.Int8, Shape: []int{1 << 30, 1 << 30, 16}}:       "too large",

		fourBytesAt(External{"absent.bin", 0, 0}):          `"absent.bin": file does not exist`,
		fourBytesAt(External{"../ten.bin", 0, 0}):          "inside the model's folder",
		fourBytesAt(External{"/ten.bin", 0, 0}):            "inside the model's folder",
		fourBytesAt(External{"ten.bin", 7, 0}):             `"ten.bin", which has only 10`,
		fourBytesAt(External{"ten.bin", -1, 0}):            "offset -1",
		fourBytesAt(External{"ten.bin", math.MaxInt64, 0}): "has only 10",
		fourBytesAt(External{"ten.bin", 0, 5}):             "given 5 bytes",

		sparseOf([]int{4}, value.Of([]int8{0, -1}, 2)):            "index -1",
		sparseOf([]int{2, 2}, value.Of([]int8{0, 0, 0, 2}, 2, 2)): "index 2",
		sparseOf([]int{4}, value.Of([]int64{0}, 1)):               "do not place 2 values",
		sparseOf([]int{maxDense + 1}, value.Of([]int8{0, 1}, 2)):  "limit",
	} {
		_, err := tensor.Decode(openTen)
		refused(t, err, want, `tensor "`+tensor.Name+`"`)
	}
	_, err := fourBytesAt(External{"ten.bin", 0, 0}).Decode(nil)
	refused(t, err, "no folder")
}

func containers() []*value.Value {
	of := func(kind value.Kind, items ...*value.Value) *value.Value {
		return &value.Value{Kind: kind, Items: items}
	}
	x := value.Of([]float32{1, 2}, 2)
	return []*value.Value{
		of(value.Sequence),
		of(value.Sequence, x, value.New(dtype.Float32)),
		of(value.Optional),
		of(value.Optional, of(value.Sequence, x)),
		of(value.Map, value.Of([]int16{-3, 4}, 2), stringsOf("a", "b")),
		of(value.Sequence, of(value.Map, stringsOf("cat", "dog"), x)),
	}
}

func TestContainersRoundTrip(t *testing.T) {
	for _, want := range containers() {
		got, err := ParseValue(EncodeValue(want, "v"), want.Kind)
		if err != nil {
			t.Error(err)
		}
		same(t, got, want)
	}
}

func TestTensorIsNoContainer(t *testing.T) {
	for _, v := range []*value.Value{value.New(dtype.Float32), value.New(dtype.Float32, 2)} {
		for kind := value.Sequence; kind <= value.Map; kind++ {
			_, err := ParseValue(EncodeValue(v, ""), kind)
			refused(t, err, "not a valid ONNX "+kind.String())
		}
	}
}
