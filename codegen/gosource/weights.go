package gosource

import (
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// defaultEmbedLimit is the most bytes of weights that are compiled into a program. Embedded data is
// copied into the build cache and into every binary, so large models keep theirs in a file.
const defaultEmbedLimit = 32 << 20

// cacheLine is where each weight starts, so that no vector of a packed one straddles two.
const cacheLine = 64

func (e *emitter) weightsName() string { return e.Package + ".weights" }

// weightsFile adds the file of weights, and returns the Go code that describes it and whether that
// embeds it.
func (e *emitter) weightsFile() (code string, embedded bool) {
	file := File{Name: e.weightsName(), Parts: [][]byte{[]byte(generatedHeader)}}
	size, spans, padding := len(generatedHeader), strings.Builder{}, make([]byte, cacheLine)
	for _, w := range e.numbered.Constants {
		if w.Kind != value.Tensor || w.Elem == dtype.String {
			fmt.Fprintf(&spans, "{Literal: %s},\n", new(planPrinter).literal(w))
			continue
		}
		gap := -size & (cacheLine - 1)
		file.Parts, size = append(file.Parts, padding[:gap], w.Data), size+gap+len(w.Data)
		fmt.Fprintf(&spans, "{Start: %d, End: %d}, // %v%v\n", size-len(w.Data), size, w.Elem, w.Shape)
	}
	var checksum uint32
	for _, part := range file.Parts {
		checksum = crc32.Update(checksum, crc32.IEEETable, part)
	}
	e.files = append(e.files, file)

	if embedded = int64(size) <= e.EmbedLimit; embedded {
		code = fmt.Sprintf("//go:embed %s\nvar embeddedWeights string\n\n", file.Name)
	}
	code += fmt.Sprintf("var weights = weightsFile{Size: %d, Checksum: %#x, Constants: []weight{\n%s}}\n", size, checksum, &spans)
	return code, embedded
}
