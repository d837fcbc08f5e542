// Package artifact reads and writes .smelt files. docs/artifacts.md gives the format.
//
// A file holds a neutral graph as text, its weights, and copies of those that are packed for a CPU.
// It holds no address or instruction that a kernel would trust: when it is loaded, the graph is
// verified, taken through the target's passes and lowered, like any other.
package artifact

import (
	"bytes"
	"hash/crc32"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/weights"
	"github.com/smelt/smelt/internal/model/specialise"
)

// Version is the newest format. Every older one must stay readable.
const Version = 2

// magic does not survive a transfer that strips the top bit or rewrites line ends.
var magic = [8]byte{0x89, 'S', 'M', 'E', 'L', 'T', '\r', '\n'}

// alignment is that of every part of a file, and of every weight: a cache line.
const alignment = 64

// header is the start of a file, in little-endian order.
type header struct {
	Magic           [8]byte
	Version         uint32
	Checksum        uint32 // of all from Length up to the weights
	Length          uint64 // of the file
	Description     uint64 // the length of the JSON that follows the header
	Model           uint64 // the length of the ONNX model that follows that
	WeightsChecksum uint32 // of the rest of the file
	_               [20]byte
}

const (
	headerSize   = 64
	checkedStart = 16
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// description is the JSON part. It has a graph, or the options for a model.
type description struct {
	Graph   string   `json:"graph,omitempty"`
	Parted  string   `json:"parted,omitempty"`  // the graph in which no two dims of the inputs share a symbol
	Weights []uint64 `json:"weights,omitempty"` // the length of each
	Packed  []packed `json:"packed,omitempty"`

	Metadata specialise.Metadata `json:"metadata,omitzero"` // beside a graph; a carried model has its own

	Dims    map[string]int `json:"dims,omitempty"`
	Renames []rename       `json:"renames,omitempty"`
	Outputs []string       `json:"outputs,omitempty"`
	Skip    []string       `json:"skip,omitempty"`

	LastLogits bool `json:"last_logits,omitempty"`
	WeightBits int  `json:"weight_bits,omitempty"`
}

// A packed copy of a weight. These follow the weights in the file.
type packed struct {
	Weight int    `json:"weight"`
	Length uint64 `json:"length"`
	Only   bool   `json:"only,omitempty"` // the file leaves the weight itself out
	weights.Layout
}

type rename struct {
	Input string `json:"input"`
	Axis  int    `json:"axis"`
	Name  string `json:"name"`
}

// Graphs are a model after the neutral passes.
type Graphs struct {
	General *graph.Graph
	Parted  *graph.Graph // for inputs that contradict the names of their dims, or nil
	Skip    []string     // the target's passes that will not run

	Metadata specialise.Metadata
}

// Carried is an ONNX model that must be compiled for its inputs or during a run, and how to compile it.
type Carried struct {
	Model   []byte
	Options specialise.Options // only Dims, Renames, Outputs, LastLogits and WeightBits
	Skip    []string
}

// SniffLength is how many bytes Is needs.
const SniffLength = 6

// Is reports whether a file that starts with head is meant as an artifact, whole or not.
func Is(head []byte) bool {
	return len(head) > 0 && bytes.HasPrefix(magic[:], head[:min(len(head), SniffLength)])
}

func padding(length uint64) uint64 { return -length % alignment }
