package standalone

import (
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"unsafe"

	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// WeightsFile describes the file that holds a model's weights.
type WeightsFile struct {
	Size      int64
	Checksum  uint32 // CRC-32, as in zip files
	Constants []Weight
}

// Weight is one of a program's constants: a part of the file or, if it is not plain bytes, a literal.
type Weight struct {
	Start, End int64
	Literal    *value.Value
}

// Read returns the constants, of which the weights are in the file at path.
func (w *WeightsFile) Read(path string) ([]*value.Value, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the model's weights: %w", err)
	}
	defer file.Close()
	if err := memory.Obtainable(w.Size + 1); err != nil {
		return nil, fmt.Errorf("cannot read the model's weights: %w", err)
	}
	data := memory.Aligned(int(w.Size) + 1) // A longer file fills the last byte.
	n, err := io.ReadFull(file, data)
	if err != nil && err != io.EOF && err != io.ErrUnexpectedEOF {
		return nil, fmt.Errorf("cannot read the model's weights: %w", err)
	}
	if int64(n) != w.Size || crc32.ChecksumIEEE(data[:n]) != w.Checksum {
		return nil, fault.Errorf(fault.ErrModel, "%s is not the file of weights that was emitted with this package", path)
	}
	return w.Split(unsafe.String(&data[0], n))
}

// Split is Read for the contents of the file. It copies those only if they do not start on a cache line.
func (w *WeightsFile) Split(contents string) ([]*value.Value, error) {
	data := unsafe.Slice(unsafe.StringData(contents), len(contents))
	if uintptr(unsafe.Pointer(unsafe.SliceData(data)))%memory.Line != 0 {
		if err := memory.Obtainable(int64(len(data))); err != nil {
			return nil, err
		}
		data = append(memory.Aligned(len(data))[:0], data...)
	}
	constants := make([]*value.Value, len(w.Constants))
	for i, c := range w.Constants {
		if constants[i] = c.Literal; c.Literal == nil {
			constants[i] = &value.Value{Data: data[c.Start:c.End:c.End]}
		}
	}
	return constants, nil
}
