package artifact

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/weights"
	"github.com/smelt/smelt/internal/model/specialise"
)

// File is an artifact's contents: a neutral graph, or a carried model.
type File struct {
	graph    *graph.Graph
	parted   string // is parsed when a run needs it
	plain    [][]byte
	weights  weights.Cache
	skip     []string
	metadata specialise.Metadata

	Carried *Carried
}

// Read checks data, and returns what it holds. The weights stay in data, and are read only if
// checkWeights asks for their checksum.
func Read(data []byte, checkWeights bool) (*File, error) {
	var h header
	_, short := binary.Decode(data, binary.LittleEndian, &h)
	switch size := uint64(len(data)); {
	case size == 0:
		return nil, errors.New("the file is empty")
	case !Is(data):
		return nil, errors.New("it is not a smelt artifact; an ONNX model is opened with smelt.Open")
	case short != nil:
		return nil, fmt.Errorf("the artifact is cut off after %d bytes", size)
	case h.Magic != magic:
		return nil, errors.New("the artifact is damaged: its line ends were rewritten, as if it were text")
	case h.Version > Version:
		return nil, fmt.Errorf("the artifact has format version %d, which is newer than this program's %d: upgrade smelt", h.Version, Version)
	case size < h.Length:
		return nil, fmt.Errorf("the artifact is cut off: it has %d of its %d bytes", size, h.Length)
	case size > h.Length:
		return nil, fmt.Errorf("the artifact is damaged: it has %d bytes, but its header says %d", size, h.Length)
	}
	r := reader{rest: data[headerSize:]}
	text, model := r.take(h.Description), r.take(h.Model)
	if r.short || h.Version == 0 || checksum(data[checkedStart:len(data)-len(r.rest)]) != h.Checksum {
		return nil, errors.New("the artifact is damaged: its checksum does not match")
	}
	if checkWeights && checksum(r.rest) != h.WeightsChecksum {
		return nil, errors.New("the artifact is damaged: the checksum of its weights does not match")
	}
	f, err := r.contents(h.Version, text, model)
	if err != nil {
		return nil, fmt.Errorf("the artifact is not valid: %w", err)
	}
	return f, nil
}

// A reader takes padded parts off the front of a file.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) take(length uint64) []byte {
	if size := uint64(len(r.rest)); length > size || length+padding(length) > size {
		r.short = true
		return nil
	}
	part := r.rest[:length:length]
	r.rest = r.rest[length+padding(length):]
	return part
}

func (r *reader) contents(version uint32, text, model []byte) (*File, error) {
	var d description
	if err := json.Unmarshal(text, &d); err != nil {
		return nil, err
	}
	f := &File{skip: d.Skip, metadata: d.Metadata}
	plain, err := r.weights(d, &f.weights)
	if err != nil {
		return nil, err
	}
	if len(model) == 0 {
		f.parted, f.plain = d.Parted, plain
		if f.graph, err = graph.Parse(d.Graph, plain); err != nil {
			return nil, err
		}
		if f.weights.Empty(f.graph); version == 1 {
			f.graph, err = upgrade(f.graph, &f.weights)
		}
		return f, err
	}
	c := &Carried{model, specialise.Options{Dims: d.Dims, Outputs: d.Outputs, Renames: map[specialise.Axis]string{}}, d.Skip}
	if c.Options.LastLogits, c.Options.WeightBits = d.LastLogits, d.WeightBits; d.WeightBits != 0 && d.WeightBits != 4 && d.WeightBits != 8 {
		return nil, fmt.Errorf("it asks for weights of %d bits", d.WeightBits)
	}
	for _, rename := range d.Renames {
		c.Options.Renames[specialise.Axis{Input: rename.Input, Axis: rename.Axis}] = rename.Name
	}
	return &File{Carried: c}, nil
}

// weights takes the rest of the file. It returns the weights, and puts their packed copies into cache.
func (r *reader) weights(d description, cache *weights.Cache) ([][]byte, error) {
	absent := make([]bool, len(d.Weights))
	for _, p := range d.Packed {
		if p.Weight < 0 || p.Weight >= len(absent) || p.Only && (absent[p.Weight] || p.Length < d.Weights[p.Weight]) {
			return nil, fmt.Errorf("a packed copy does not fit weight %d", p.Weight)
		}
		absent[p.Weight] = absent[p.Weight] || p.Only
	}
	plain, copies := make([][]byte, len(d.Weights)), make([][]byte, len(d.Packed))
	for i, length := range d.Weights {
		if !absent[i] {
			plain[i] = r.take(length)
		}
	}
	for i, p := range d.Packed {
		if copies[i] = r.take(p.Length); p.Only && !r.short {
			plain[p.Weight] = copies[i][:d.Weights[p.Weight]]
		}
	}
	if r.short || len(r.rest) > 0 {
		return nil, errors.New("its weights do not fill it")
	}
	for i, p := range d.Packed {
		switch ready := (&weights.Packed{Source: plain[p.Weight], Layout: p.Layout, Data: copies[i]}); {
		case !p.Only:
			cache.Add(ready)
		case ready.HoldsAll():
			cache.AddAbsent(ready)
		default:
			return nil, fmt.Errorf("weight %d is left out, but its packed copy does not hold it", p.Weight)
		}
	}
	return plain, nil
}
