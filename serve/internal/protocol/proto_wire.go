package protocol

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// A decoder walks protobuf's wire format. It keeps its first error, after which all reads as empty.
type decoder struct{ err error }

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) malformed() { d.fail(Invalidf("it is not a ModelInferRequest of protobuf")) }

// A field has a number in bits, or bytes in data, as its wire type says.
type field struct {
	number protowire.Number
	wire   protowire.Type
	bits   uint64
	data   []byte
}

// consume reads f's value off the front of data, and returns the rest.
func (d *decoder) consume(f *field, data []byte) []byte {
	n := -1
	switch f.wire {
	case protowire.VarintType:
		f.bits, n = protowire.ConsumeVarint(data)
	case protowire.Fixed32Type:
		var bits uint32
		bits, n = protowire.ConsumeFixed32(data)
		f.bits = uint64(bits)
	case protowire.Fixed64Type:
		f.bits, n = protowire.ConsumeFixed64(data)
	case protowire.BytesType:
		f.data, n = protowire.ConsumeBytes(data)
	}
	if n < 0 {
		d.malformed()
		return nil
	}
	return data[n:]
}

// fields reads a field as a message.
func (d *decoder) fields(message field) iter.Seq[field] {
	return func(yield func(field) bool) {
		for rest := d.bytes(message); len(rest) > 0 && d.err == nil; {
			number, wire, n := protowire.ConsumeTag(rest)
			if n < 0 {
				d.malformed()
				return
			}
			f := field{number: number, wire: wire}
			if rest = d.consume(&f, rest[n:]); d.err != nil || !yield(f) {
				return
			}
		}
	}
}

// repeated reads a field as items of the given wire type. Numbers may come packed or one at a time.
func (d *decoder) repeated(f field, wire protowire.Type) iter.Seq[field] {
	return func(yield func(field) bool) {
		if f.wire == wire {
			yield(f)
			return
		}
		for rest := d.bytes(f); len(rest) > 0 && d.err == nil; {
			item := field{wire: wire}
			if rest = d.consume(&item, rest); d.err != nil || !yield(item) {
				return
			}
		}
	}
}

func (d *decoder) bytes(f field) []byte {
	if f.wire != protowire.BytesType {
		d.malformed()
	}
	return f.data
}

func (d *decoder) name(f field) string {
	name := string(d.bytes(f))
	d.fail(checkName(name))
	return name
}
