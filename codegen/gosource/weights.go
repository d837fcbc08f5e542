package gosource

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/support/value"
)

// DefaultEmbedLimit is the most bytes of weights that are compiled into a program. Embedded data is
// copied into the build cache and into every binary, so large models keep theirs in a file.
const DefaultEmbedLimit = 32 << 20

// cacheLine is where each weight starts, so that no vector of a packed one straddles two.
const cacheLine = 64

// weight returns the number of a plain constant among the weights.
func (e *emitter) weight(v *value.Value) int {
	n, ok := e.weightNumbers[v]
	if !ok {
		n, e.weightNumbers[v], e.weights = len(e.weights), len(e.weights), append(e.weights, v)
	}
	return n
}

// constant returns the name of a variable that holds v, which may be any value.
func (e *emitter) constant(v *value.Value) string {
	e.constants = append(e.constants, valueLiteral(v))
	return "constant" + strconv.Itoa(len(e.constants)-1)
}

func valueLiteral(v *value.Value) string {
	var parts []string
	add := func(present bool, format string, arg any) {
		if present {
			parts = append(parts, fmt.Sprintf(format, arg))
		}
	}
	add(v.Kind != value.Tensor, "Kind: value%s", exported(v.Kind.String()))
	add(v.Kind == value.Tensor, "Elem: %s", elemName(v.Elem))
	add(len(v.Shape) > 0, "Shape: []int{%s}", list(v.Shape))
	add(len(v.Data) > 0, "Data: []byte(%q)", v.Data)
	add(len(v.Strings) > 0, "Strings: []string{\n%s,\n}", strings.Join(quoted(v.Strings...), ",\n"))
	add(len(v.Items) > 0, "Items: []*valueValue{\n%s,\n}", strings.Join(each(v.Items, valueLiteral), ",\n"))
	return "&valueValue{" + list(parts) + "}"
}

func (e *emitter) weightsName() string { return e.Package + ".weights" }

// weightsFile adds the file of weights, and returns the Go code that describes it and whether that
// embeds it.
func (e *emitter) weightsFile() (code string, embedded bool) {
	file := File{Name: e.weightsName(), Parts: [][]byte{[]byte(Header)}}
	size, spans, padding := len(Header), strings.Builder{}, make([]byte, cacheLine)
	for _, w := range e.weights {
		gap := -size & (cacheLine - 1)
		file.Parts, size = append(file.Parts, padding[:gap], w.Data), size+gap+len(w.Data)
		fmt.Fprintf(&spans, "{%d, %d}, // %v%v\n", size-len(w.Data), size, w.Elem, w.Shape)
	}
	var checksum uint32
	for _, part := range file.Parts {
		checksum = crc32.Update(checksum, crc32.IEEETable, part)
	}
	e.files = append(e.files, file)

	if embedded = int64(size) <= e.EmbedLimit; embedded {
		code = fmt.Sprintf("//go:embed %s\nvar embeddedWeights string\n\n", file.Name)
	}
	code += fmt.Sprintf("var weights = weightsFile{Size: %d, Checksum: %#x, Spans: [][2]int64{\n%s}}\n", size, checksum, &spans)
	for i, literal := range e.constants {
		code += fmt.Sprintf("\nvar constant%d = %s\n", i, literal)
	}
	return code, embedded
}
