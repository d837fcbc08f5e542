package artifact

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/ir/weights"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/lower"
	"github.com/smelt/smelt/passes"
)

// WriteGraphs writes the artifact of neutral graphs. The same graphs give the same bytes.
func WriteGraphs(w io.Writer, graphs Graphs) error {
	g, skip := graphs.General, graphs.Skip
	forCPU := passes.Optimizer{Skip: skip}
	ready, err := forCPU.ForTarget(g)
	if err == nil {
		_, err = lower.Lower(ready, plan.CPU) // a file that could not be loaded is better not written
	}
	if err != nil {
		return err
	}
	d := description{Skip: skip, Metadata: graphs.Metadata}
	var plain [][]byte
	numbers := map[memory]int{}
	number := func(v *value.Value) int {
		key := memoryOf(v.Data)
		if _, seen := numbers[key]; !seen {
			numbers[key], plain, d.Weights = len(plain), append(plain, v.Data), append(d.Weights, uint64(len(v.Data)))
		}
		return numbers[key]
	}
	if d.Graph = g.Stored(number); graphs.Parted != nil {
		// What the passes folded lies at other addresses in the second graph, and is found by its contents.
		byChecksum := map[uint32][]int{}
		for i, data := range plain {
			sum := checksum(data)
			byChecksum[sum] = append(byChecksum[sum], i)
		}
		d.Parted = graphs.Parted.Stored(func(v *value.Value) int {
			if _, seen := numbers[memoryOf(v.Data)]; !seen {
				for _, i := range byChecksum[checksum(v.Data)] {
					if bytes.Equal(plain[i], v.Data) {
						return i
					}
				}
			}
			return number(v)
		})
	}

	// Small constants stand in the text, and are packed again in no time.
	copies := slices.DeleteFunc(forCPU.Weights.All(), func(p *weights.Packed) bool {
		_, isWeight := numbers[memoryOf(p.Source)]
		return !isWeight
	})
	slices.SortFunc(copies, func(a, b *weights.Packed) int {
		return cmp.Or(numbers[memoryOf(a.Source)]-numbers[memoryOf(b.Source)], cmp.Compare(fmt.Sprint(a.Layout), fmt.Sprint(b.Layout)))
	})
	readInPlace := weights.Addresses(ready)
	for _, p := range copies {
		i := numbers[memoryOf(p.Source)]
		only := plain[i] != nil && !readInPlace[unsafe.SliceData(p.Source)] && p.HoldsAll()
		if only {
			plain[i] = nil
		}
		d.Packed, plain = append(d.Packed, packed{i, uint64(len(p.Data)), only, p.Layout}), append(plain, p.Data)
	}
	return write(w, d, nil, plain)
}

type memory struct {
	start  *byte
	length int
}

func memoryOf(data []byte) memory { return memory{unsafe.SliceData(data), len(data)} }

// WriteCarried writes an artifact that carries its model.
func WriteCarried(w io.Writer, c Carried) error {
	d := description{Dims: c.Options.Dims, Outputs: c.Options.Outputs, Skip: c.Skip, LastLogits: c.Options.LastLogits, WeightBits: c.Options.WeightBits}
	for axis, name := range c.Options.Renames {
		d.Renames = append(d.Renames, rename{axis.Input, axis.Axis, name})
	}
	slices.SortFunc(d.Renames, func(a, b rename) int { return cmp.Or(cmp.Compare(a.Input, b.Input), a.Axis-b.Axis) })
	return write(w, d, c.Model, nil)
}

func write(w io.Writer, d description, model []byte, rest [][]byte) error {
	text, err := json.Marshal(d)
	if err != nil {
		return err
	}
	h := header{Magic: magic, Version: Version, Length: headerSize, Description: uint64(len(text)), Model: uint64(len(model))}
	var parts [][]byte
	for _, part := range slices.Concat([][]byte{text, model}, rest) {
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
