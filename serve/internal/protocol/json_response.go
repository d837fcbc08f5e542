package protocol

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// JSON returns r for REST: its JSON, and the bytes of each binary output, which follow that.
func (r *Response) JSON() (text []byte, binary [][]byte, err error) {
	text = appendString(append(make([]byte, 0, 256), `{"model_name":`...), r.Model)
	text = appendString(append(text, `,"model_version":`...), r.Version)
	text = appendString(append(text, `,"id":`...), r.ID)
	text = append(text, `,"outputs":[`...)
	for i, t := range r.Outputs {
		text = appendString(append(comma(text, i), `{"name":`...), t.Name)
		text = append(append(append(text, `,"datatype":"`...), Datatype(t.Elem)...), `","shape":[`...)
		for axis, n := range t.Shape {
			text = strconv.AppendInt(comma(text, axis), int64(n), 10)
		}
		if t.Binary {
			raw := t.raw()
			binary = append(binary, raw)
			text = append(strconv.AppendInt(append(text, `],"parameters":{"binary_data_size":`...), int64(len(raw)), 10), "}}"...)
			continue
		}
		if text, err = appendElements(append(text, `],"data":[`...), t); err != nil {
			return nil, nil, err
		}
		text = append(text, "]}"...)
	}
	return append(text, "]}\n"...), binary, nil
}

func comma(text []byte, i int) []byte {
	if i > 0 {
		return append(text, ',')
	}
	return text
}

func appendString(text []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // no string fails
	return append(text, quoted...)
}

func appendElements(text []byte, t Tensor) ([]byte, error) {
	if t.Elem == dtype.Float32 { // the usual case, without a switch for each element
		text = slices.Grow(text, len("-0.012345678,")*t.Len())
		for i, x := range value.Elems[float32](t.Value) {
			text = appendFloat(comma(text, i), float64(x), 32)
		}
		return text, nil
	}
	for i := range t.Len() {
		switch text = comma(text, i); {
		case t.Elem == dtype.String && !utf8.ValidString(t.Strings[i]):
			return nil, Invalidf("element %d of output %q is not UTF-8, so JSON cannot hold it: ask for binary data", i, t.Name)
		case t.Elem == dtype.String:
			text = appendString(text, t.Strings[i])
		case t.Elem.IsFloat():
			text = appendFloat(text, t.Elem.Float(t.Elem.Load(t.Data, i)), max(t.Elem.Bits(), 32))
		default:
			text = append(text, t.Elem.Format(t.Elem.Load(t.Data, i))...)
		}
	}
	return text, nil
}

// appendFloat writes what is not finite as a string, which every parser takes and which NumPy and
// JavaScript turn into the float.
func appendFloat(text []byte, x float64, bits int) []byte {
	switch {
	case math.IsNaN(x):
		return append(text, `"NaN"`...)
	case math.IsInf(x, 1):
		return append(text, `"Infinity"`...)
	case math.IsInf(x, -1):
		return append(text, `"-Infinity"`...)
	case x == 0 && math.Signbit(x):
		return append(text, "-0.0"...) // Python reads -0 as the integer 0
	}
	return strconv.AppendFloat(text, x, 'g', -1, bits)
}
