package tensorfile

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

const npyMagic = "\x93NUMPY"

var npyCodes = map[dtype.Type]string{
	dtype.Bool: "b1", dtype.Float16: "f2", dtype.Float32: "f4", dtype.Float64: "f8", dtype.Complex64: "c8", dtype.Complex128: "c16",
	dtype.Int8: "i1", dtype.Int16: "i2", dtype.Int32: "i4", dtype.Int64: "i8",
	dtype.Uint8: "u1", dtype.Uint16: "u2", dtype.Uint32: "u4", dtype.Uint64: "u8",
}

// The header is a Python dict, with its keys in any order.
var (
	npyDescr   = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)([a-zA-Z])(\d{0,8})['"]`)
	npyFortran = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	npyShape   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([\d\sL,]*)\)`)
	digits     = regexp.MustCompile(`\d+`)
)

type npyHeader struct {
	elem               dtype.Type
	size, word         int // the bytes of an element, and of each part of it that has a byte order
	bigEndian, fortran bool
	shape              []int
}

// unnamed returns the type of elements that package ml_dtypes saved, as JAX and ONNX do. NumPy has
// no code for them. Only one takes two bytes, but many take one, which the input must tell apart.
func unnamed(code string, wanted dtype.Type) dtype.Type {
	switch {
	case code == "V2":
		return dtype.BFloat16
	case code == "f1":
		return dtype.Float8E5M2
	case code == "V1" && wanted.Size() == 1 && npyCodes[wanted] == "" && wanted != dtype.Float8E5M2:
		return wanted
	}
	return dtype.Invalid
}

func readNPYHeader(r io.Reader, wanted dtype.Type) (*npyHeader, error) {
	var start [12]byte
	if _, err := io.ReadFull(r, start[:10]); err != nil || string(start[:6]) != npyMagic {
		return nil, errors.New("it is not a .npy file")
	}
	if start[6] > 1 { // the length takes four bytes, and a file that ends here has no header below
		io.ReadFull(r, start[10:])
	}
	dict, err := io.ReadAll(io.LimitReader(r, int64(min(binary.LittleEndian.Uint32(start[8:]), 1<<16))))
	if err != nil {
		return nil, err
	}
	descr, fortran, shape := npyDescr.FindSubmatch(dict), npyFortran.FindSubmatch(dict), npyShape.FindSubmatch(dict)
	if fortran == nil || shape == nil || bytes.Count(shape[1], []byte(",")) > 64 { // NumPy's most dims
		return nil, errors.New("its .npy header is damaged")
	} else if descr == nil {
		return nil, errors.New("it holds records or dates; save a plain array")
	}
	h := &npyHeader{bigEndian: string(descr[1]) == ">", fortran: string(fortran[1]) == "True"}
	kind := string(descr[2])
	h.size, _ = strconv.Atoi(string(descr[3]))
	h.word, h.elem = h.size, unnamed(kind+string(descr[3]), wanted)
	for t, code := range npyCodes {
		if code == kind+string(descr[3]) {
			h.elem = t
		}
	}
	switch kind {
	case "O":
		return nil, errors.New("it holds pickled Python objects; save an array of numbers or of str")
	case "U":
		h.elem, h.size, h.word = dtype.String, 4*h.size, 4
	case "S":
		h.elem, h.word = dtype.String, 1
	case "c":
		h.word /= 2
	}
	if h.elem == dtype.Invalid || h.size == 0 {
		return nil, fmt.Errorf("its elements are NumPy's %s%s, which is no type of ONNX", kind, descr[3])
	}
	for _, text := range digits.FindAll(shape[1], -1) {
		n, _ := strconv.Atoi(string(text)) // it saturates, and Count refuses that
		h.shape = append(h.shape, n)
	}
	return h, nil
}

func readNPY(data []byte, _ []specialise.Port, _ notes) (contents, error) {
	return contents{"": func(t graph.Type) (*value.Value, error) { return decodeNPY(bytes.NewReader(data), t) }}, nil
}

// largestArray bounds what a small .npz can unpack to. It is a run's default limit on memory.
const largestArray = 8 << 30

func decodeNPY(r io.Reader, t graph.Type) (*value.Value, error) {
	h, err := readNPYHeader(r, t.Elem)
	if err != nil {
		return nil, err
	}
	n, err := value.Count(h.shape)
	if err != nil || int64(n) > largestArray/int64(h.size) {
		return nil, fmt.Errorf("its shape %v takes over %d GiB", h.shape, largestArray>>30)
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(n*h.size)+1)) // to the end, where an archive checks its sum
	if err != nil {
		return nil, err
	} else if len(data) != n*h.size {
		return nil, fmt.Errorf("its data is not the %d bytes that %v%v takes", n*h.size, h.elem, h.shape)
	}
	if h.bigEndian {
		for word := range slices.Chunk(data, h.word) {
			slices.Reverse(word)
		}
	}
	if h.fortran {
		data = rowMajor(data, h.shape, h.size)
	}
	v := &value.Value{Elem: h.elem, Shape: h.shape, Data: data}
	switch {
	case h.elem == dtype.Bool:
		for i, b := range data {
			data[i] = min(b, 1)
		}
	case h.elem.IsNumber() && h.elem.Bits() < 8: // ml_dtypes does not extend the sign
		for i, b := range data {
			if data[i] = b & (1<<h.elem.Bits() - 1); h.elem.IsSigned() {
				data[i] = byte(h.elem.Int(uint64(b)))
			}
		}
	case h.elem == dtype.String:
		for elem := range slices.Chunk(data, h.size) {
			s := string(elem)
			if h.word == 4 {
				s = string(value.Cast[rune](elem))
			}
			v.Strings = append(v.Strings, strings.TrimRight(s, "\x00"))
		}
		v.Data = nil
	}
	return convert(v, t)
}

// rowMajor reorders elements of size bytes whose first axis runs fastest.
func rowMajor(data []byte, shape []int, size int) []byte {
	ordered := make([]byte, len(data))
	for i := range len(data) / size {
		at, rest := 0, i
		for _, n := range shape {
			at, rest = at*n+rest%n, rest/n
		}
		copy(ordered[at*size:], data[i*size:][:size])
	}
	return ordered
}

func writeNPY(w io.Writer, named Named) error {
	v, err := named.Value, error(nil)
	switch {
	case v.Kind != value.Tensor:
		return fmt.Errorf("output %q is no tensor, so it needs .json or .pb", named.Name)
	case v.Elem.IsFloat() && npyCodes[v.Elem] == "": // NumPy has no narrow types
		v, err = convert(v, graph.Tensor(dtype.Float32))
	case v.Elem.IsInt() && npyCodes[v.Elem] == "":
		v, err = convert(v, graph.Tensor(dtype.Int8))
	}
	if err != nil {
		return err
	}
	code, data := npyCodes[v.Elem], v.Data
	if v.Elem == dtype.String {
		width := 1
		for _, s := range v.Strings {
			width = max(width, utf8.RuneCountInString(s))
		}
		runes := make([]rune, width*len(v.Strings))
		for i, s := range v.Strings {
			copy(runes[i*width:], []rune(s))
		}
		code, data = fmt.Sprint("U", width), value.Bytes(runes)
	}
	dict := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (", code)
	for _, n := range v.Shape {
		dict += fmt.Sprint(n, ", ")
	}
	dict += "), }"
	dict += strings.Repeat(" ", 63-(10+len(dict))%64) + "\n" // the data starts at a multiple of 64
	header := binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(dict)))
	if _, err := w.Write(append(header, dict...)); err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}

func readNPZ(data []byte, _ []specialise.Port, _ notes) (contents, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, errors.New("it is not a .npz file, or is cut short")
	}
	c := contents{}
	for _, file := range archive.File {
		c[strings.TrimSuffix(file.Name, ".npy")] = func(t graph.Type) (*value.Value, error) {
			r, err := file.Open()
			if err != nil {
				return nil, err
			}
			defer r.Close()
			return decodeNPY(r, t)
		}
	}
	return c, nil
}

func writeNPZ(w io.Writer, values []Named) error {
	archive := zip.NewWriter(w)
	for _, v := range values {
		file, err := archive.CreateHeader(&zip.FileHeader{Name: v.Name + ".npy"})
		if err != nil {
			return err
		}
		if err := writeNPY(file, v); err != nil {
			return err
		}
	}
	return archive.Close()
}
