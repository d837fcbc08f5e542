//go:build !unix && !windows

package mapfile

import "os"

func mapAll(f *os.File, _ int) ([]byte, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return readAll(f, info)
}

func unmap([]byte) error { return nil }
