package protocol

import (
	"iter"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/smelt/smelt/internal/support/dtype"
)

// ParseProto reads a ModelInferRequest, and keeps data. The inputs may take limit bytes together.
// The numbers of the fields are those of inference.proto.
func ParseProto(data []byte, limit int64) (*Request, error) {
	p, r := protoParser{allowance: allowance{limit: limit}}, new(Request)
	var inputs []field
	var raw [][]byte
	for f := range p.fields(field{wire: protowire.BytesType, data: data}) {
		var err error
		switch f.number {
		case 1:
			r.Model = p.name(f)
		case 2:
			r.Version = p.name(f)
		case 3:
			r.ID = p.name(f)
		case 4:
			if name, n := p.parameter(f); name == "timeout" {
				r.Timeout, err = microseconds(n)
			}
		case 5:
			inputs, err = appendWithin(inputs, f, MaxTensors, "inputs")
		case 6:
			r.Outputs, err = appendWithin(r.Outputs, p.output(f), MaxTensors, "outputs")
		case 7:
			raw, err = appendWithin(raw, p.bytes(f), MaxTensors, "inputs")
		}
		p.fail(err)
	}
	if raw != nil && len(raw) != len(inputs) {
		p.fail(Invalidf("the request has %d inputs, but %d raw_input_contents", len(inputs), len(raw)))
	}
	for i, input := range inputs {
		t, err := p.admit(p.declaration(input))
		if p.fail(err); p.err != nil {
			break
		}
		if raw == nil {
			p.setContents(t, input)
		} else {
			for range p.contents(t, input) {
				p.fail(Invalidf("input %q has both contents and raw_input_contents", t.Name))
			}
			p.fail(t.setRaw(raw[i]))
		}
		r.Inputs = append(r.Inputs, t)
	}
	if p.err != nil {
		return nil, p.err
	}
	return r, nil
}

type protoParser struct {
	decoder
	allowance
}

// parameter reads an entry of a map of parameters. Its value is 0 unless it is an integer.
func (p *protoParser) parameter(entry field) (name string, value int64) {
	for f := range p.fields(entry) {
		switch f.number {
		case 1:
			name = p.name(f)
		case 2:
			for choice := range p.fields(f) {
				switch choice.number {
				case 2:
					value = int64(choice.bits)
				case 5:
					value = int64(min(choice.bits, math.MaxInt64))
				}
			}
		}
	}
	p.fail(refuseParameter(name))
	return name, value
}

func (p *protoParser) output(message field) (o Output) {
	for f := range p.fields(message) {
		switch f.number {
		case 1:
			o.Name = p.name(f)
		case 2:
			p.parameter(f)
		}
	}
	return o
}

func (p *protoParser) declaration(input field) (d declaration) {
	for f := range p.fields(input) {
		switch f.number {
		case 1:
			d.name = p.name(f)
		case 2:
			d.datatype = p.name(f)
		case 3:
			for n := range p.repeated(f, protowire.VarintType) {
				var err error
				d.shape, err = appendWithin(d.shape, int64(n.bits), MaxRank, "dims in a shape")
				p.fail(err)
			}
		case 4:
			p.parameter(f)
		}
	}
	return d
}

// A slot is a field of InferTensorContents.
type slot struct {
	name   string
	number protowire.Number
	wire   protowire.Type
	elem   dtype.Type
}

var (
	intSlot  = slot{"int_contents", 2, protowire.VarintType, dtype.Int32}
	uintSlot = slot{"uint_contents", 4, protowire.VarintType, dtype.Uint32}
	noSlot   = slot{name: "raw_input_contents"}

	slots = map[dtype.Type]slot{
		dtype.Int8: intSlot, dtype.Int16: intSlot, dtype.Int32: intSlot,
		dtype.Uint8: uintSlot, dtype.Uint16: uintSlot, dtype.Uint32: uintSlot,
		dtype.Float16: noSlot, dtype.BFloat16: noSlot,
		dtype.Bool:    {"bool_contents", 1, protowire.VarintType, dtype.Bool},
		dtype.Int64:   {"int64_contents", 3, protowire.VarintType, dtype.Int64},
		dtype.Uint64:  {"uint64_contents", 5, protowire.VarintType, dtype.Uint64},
		dtype.Float32: {"fp32_contents", 6, protowire.Fixed32Type, dtype.Float32},
		dtype.Float64: {"fp64_contents", 7, protowire.Fixed64Type, dtype.Float64},
		dtype.String:  {"bytes_contents", 8, protowire.BytesType, dtype.String},
	}
)

// contents yields the elements that an input holds in its own message.
func (p *protoParser) contents(t Tensor, input field) iter.Seq[field] {
	return func(yield func(field) bool) {
		slot := slots[t.Elem]
		for contents := range p.fields(input) {
			if contents.number != 5 {
				continue
			}
			for f := range p.fields(contents) {
				if f.number != slot.number {
					p.fail(Invalidf("input %q is %s, so its elements must be in %s", t.Name, Datatype(t.Elem), slot.name))
					return
				}
				for element := range p.repeated(f, slot.wire) {
					if !yield(element) {
						return
					}
				}
			}
		}
	}
}

func (p *protoParser) setContents(t Tensor, input field) {
	count := 0
	for range p.contents(t, input) {
		count++
	}
	p.fail(t.allocate(count))
	i, sent := 0, slots[t.Elem].elem
	for f := range p.contents(t, input) {
		switch {
		case t.Elem == dtype.String:
			t.Strings[i] = string(f.data)
		case t.Elem == dtype.Bool:
			t.Data[i] = byte(min(f.bits, 1))
		case t.Elem == sent:
			t.Elem.Store(t.Data, i, f.bits)
		default:
			n := sent.Int(sent.FromInt(int64(f.bits)))
			if t.Elem.Int(t.Elem.FromInt(n)) != n {
				p.fail(Invalidf("element %d of input %q: %d is not a value of type %s", i, t.Name, n, Datatype(t.Elem)))
			}
			t.Elem.Store(t.Data, i, t.Elem.FromInt(n))
		}
		i++
	}
}
