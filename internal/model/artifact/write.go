package artifact

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"io"
	"slices"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/value"
)

// WriteGraph writes the artifact of g. The same graph gives the same bytes.
func WriteGraph(w io.Writer, g *graph.Graph) error {
	type memory struct {
		start  *byte
		length int
	}
	var d description
	var weights [][]byte
	numbers := map[memory]int{}
	d.Graph = g.Stored(func(v *value.Value) int {
		key := memory{unsafe.SliceData(v.Data), len(v.Data)}
		if _, seen := numbers[key]; !seen {
			numbers[key], weights, d.Weights = len(weights), append(weights, v.Data), append(d.Weights, uint64(len(v.Data)))
		}
		return numbers[key]
	})
	return write(w, d, nil, weights)
}

// WriteCarried writes an artifact that carries its model.
func WriteCarried(w io.Writer, c Carried) error {
	d := description{Dims: c.Options.Dims, Outputs: c.Options.Outputs, Skip: c.Skip}
	for axis, name := range c.Options.Renames {
		d.Renames = append(d.Renames, rename{axis.Input, axis.Axis, name})
	}
	slices.SortFunc(d.Renames, func(a, b rename) int { return cmp.Or(cmp.Compare(a.Input, b.Input), a.Axis-b.Axis) })
	return write(w, d, c.Model, nil)
}

func write(w io.Writer, d description, model []byte, weights [][]byte) error {
	text, err := json.Marshal(d)
	if err != nil {
		return err
	}
	h := header{Magic: magic, Version: Version, Length: headerSize, Description: uint64(len(text)), Model: uint64(len(model))}
	var parts [][]byte
	for _, part := range slices.Concat([][]byte{text, model}, weights) {
		pad := padding(uint64(len(part)))
		parts, h.Length = append(parts, part, make([]byte, pad)), h.Length+uint64(len(part))+pad
	}
	const checkedParts = 4
	h.WeightsChecksum = checksum(parts[checkedParts:]...)
	h.Checksum = checksum(slices.Concat([][]byte{h.bytes()[checkedStart:]}, parts[:checkedParts])...)
	for _, part := range slices.Insert(parts, 0, h.bytes()) {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func (h *header) bytes() []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, h) // it fails only for types of no fixed size
	return data
}

func checksum(parts ...[]byte) (sum uint32) {
	for _, part := range parts {
		sum = crc32.Update(sum, castagnoli, part)
	}
	return sum
}
