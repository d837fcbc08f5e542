package mapfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/smelt/smelt/internal/support/memory"
)

// ReadFS is fs.ReadFile, but a file that is too large for the machine is an error.
func ReadFS(fsys fs.FS, name string) ([]byte, error) {
	if info, err := fs.Stat(fsys, name); err == nil {
		if err := memory.Obtainable(info.Size()); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return fs.ReadFile(fsys, name)
}

var errChanged = errors.New("the file changed while it was read")

// readAll returns a copy of a file that starts on a cache line, as a mapping does.
func readAll(f *os.File, before fs.FileInfo) ([]byte, error) {
	if err := memory.Obtainable(before.Size()); err != nil {
		return nil, err
	}
	data := memory.Aligned(int(before.Size()))
	if _, err := io.ReadFull(f, data); err == io.EOF || err == io.ErrUnexpectedEOF {
		return nil, errChanged
	} else if err != nil {
		return nil, err
	}
	after, err := f.Stat()
	if err == nil && (after.Size() != before.Size() || !after.ModTime().Equal(before.ModTime())) {
		err = errChanged
	}
	return data, err
}
