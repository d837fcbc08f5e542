package protocol

import "google.golang.org/protobuf/encoding/protowire"

// Proto returns r as a ModelInferResponse. As with Triton, the elements are in raw_output_contents.
func (r *Response) Proto() []byte {
	data := appendField(appendField(appendField(nil, 1, r.Model), 2, r.Version), 3, r.ID)
	for _, t := range r.Outputs {
		var shape []byte
		for _, n := range t.Shape {
			shape = protowire.AppendVarint(shape, uint64(n))
		}
		data = appendField(data, 5, appendField(appendField(appendField(nil, 1, t.Name), 2, Datatype(t.Elem)), 3, shape))
	}
	for _, t := range r.Outputs {
		data = appendField(data, 6, t.raw())
	}
	return data
}

func appendField[T string | []byte](data []byte, number protowire.Number, value T) []byte {
	data = protowire.AppendTag(data, number, protowire.BytesType)
	return append(protowire.AppendVarint(data, uint64(len(value))), value...)
}
