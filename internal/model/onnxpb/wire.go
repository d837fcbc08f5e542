package onnxpb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// maxDepth bounds the nesting of messages, and so the recursion of all that walks a model. A
// subgraph takes three levels, and protobuf's C++ library stops at 100.
const maxDepth = 200

var (
	errCutOff    = errors.New("it ends in the middle of a field")
	errMalformed = errors.New("it does not follow ONNX's protobuf schema")
)

// parser keeps the first error. After one, every message reads as empty.
type parser struct {
	depth int
	rest  []byte // of the innermost message that is being read
	err   error
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// field is a field of a message, or a whole file.
type field struct {
	*parser
	number protowire.Number
	wire   protowire.Type
	data   []byte // without its tag and length
}

func root(data []byte) field {
	return field{parser: new(parser), wire: protowire.BytesType, data: data}
}

func (f field) failf(format string, args ...any) { f.fail(fmt.Errorf(format, args...)) }

// fields reads f as a message.
func (f field) fields() iter.Seq[field] {
	return func(yield func(field) bool) {
		if f.depth++; f.depth > maxDepth {
			f.failf("graphs or types are nested too deeply: more than %d messages", maxDepth)
		}
		outer := f.rest
		for f.rest = f.bytes(); len(f.rest) > 0 && f.err == nil; {
			var next field
			if next, f.rest = f.cut(f.rest); f.err != nil || !yield(next) {
				break
			}
		}
		f.depth, f.rest = f.depth-1, outer
	}
}

// cut takes the first field off data.
func (p *parser) cut(data []byte) (f field, rest []byte) {
	number, wire, n := protowire.ConsumeTag(data)
	if n > 0 {
		f, data = field{parser: p, number: number, wire: wire}, data[n:]
		if wire == protowire.BytesType {
			f.data, n = protowire.ConsumeBytes(data)
		} else {
			n = protowire.ConsumeFieldValue(number, wire, data)
			f.data = data[:max(n, 0)]
		}
	}
	switch {
	case n >= 0:
		return f, data[n:]
	case p.depth == 1 && protowire.ParseError(n) == io.ErrUnexpectedEOF:
		p.fail(errCutOff) // an inner message is known to be all there
	default:
		p.fail(errMalformed)
	}
	return f, nil
}

// run consumes the unpacked items of f's list that come right after f, since a forest has a million such. item
// reads one, and returns its size. A negative size ends the run, and leaves the broken field for cut to report.
func (f field) run(wire protowire.Type, item func(data []byte) int) {
	tag, rest := protowire.EncodeTag(f.number, wire), f.rest
	for tag < 0x80 && len(rest) > 0 && rest[0] == byte(tag) {
		size := item(rest[1:])
		if size < 0 {
			break
		}
		rest = rest[1+size:]
	}
	f.rest = rest
}

// as returns the data of f, which must have the given wire type. Appending to it copies it.
func (f field) as(wire protowire.Type) []byte {
	if f.wire != wire {
		f.fail(errMalformed)
		return nil
	}
	return slices.Clip(f.data)
}

func (f field) bytes() []byte { return f.as(protowire.BytesType) }

func (f field) text() string { return string(f.bytes()) }

func (f field) int() int64 {
	n, _ := protowire.ConsumeVarint(f.as(protowire.VarintType))
	return int64(n)
}

// repeated returns the data of a repeated number, which may come packed or one at a time.
func (f field) repeated(wire protowire.Type) []byte {
	if f.wire == protowire.BytesType {
		return f.bytes()
	}
	return f.as(wire)
}

func (f field) appendInts(ns []int64) []int64 {
	for rest := f.repeated(protowire.VarintType); len(rest) > 0; {
		n, size := protowire.ConsumeVarint(rest)
		if size < 0 {
			f.fail(errMalformed)
			break
		}
		ns, rest = append(ns, int64(n)), rest[size:]
	}
	f.run(protowire.VarintType, func(data []byte) int {
		n, size := protowire.ConsumeVarint(data)
		ns = append(ns, int64(n))
		return size
	})
	return ns
}

func (f field) appendFloats(xs []float32) []float32 {
	data := f.repeated(protowire.Fixed32Type)
	if len(data)%4 != 0 {
		f.fail(errMalformed)
		return xs
	}
	for x := range slices.Chunk(data, 4) {
		xs = append(xs, math.Float32frombits(binary.LittleEndian.Uint32(x)))
	}
	f.run(protowire.Fixed32Type, func(data []byte) int {
		bits, size := protowire.ConsumeFixed32(data)
		xs = append(xs, math.Float32frombits(bits))
		return size
	})
	return xs
}

func (f field) float() float32 {
	bits, _ := protowire.ConsumeFixed32(f.as(protowire.Fixed32Type))
	return math.Float32frombits(bits)
}

// message is a message being written.
type message []byte

func (m *message) bytes(number protowire.Number, data []byte) {
	*m = protowire.AppendBytes(protowire.AppendTag(*m, number, protowire.BytesType), data)
}

func (m *message) texts(number protowire.Number, texts ...string) {
	for _, text := range texts {
		m.bytes(number, []byte(text))
	}
}

// name writes a string that is optional, unless it is empty.
func (m *message) name(number protowire.Number, name string) {
	if name != "" {
		m.texts(number, name)
	}
}

func (m *message) ints(number protowire.Number, ns ...int64) {
	for _, n := range ns {
		*m = protowire.AppendVarint(protowire.AppendTag(*m, number, protowire.VarintType), uint64(n))
	}
}

func (m *message) floats(number protowire.Number, xs ...float32) {
	for _, x := range xs {
		*m = protowire.AppendFixed32(protowire.AppendTag(*m, number, protowire.Fixed32Type), math.Float32bits(x))
	}
}

func nest[T interface{ encode() message }](m *message, number protowire.Number, items ...T) {
	for _, item := range items {
		m.bytes(number, item.encode())
	}
}
