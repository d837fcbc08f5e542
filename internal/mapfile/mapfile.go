// Package mapfile gives the contents of files as read-only memory, mapped where the system can.
//
// Reading a mapping whose file has been cut short is a fault, which ends the process unless the
// goroutine is within fault.Contain.
package mapfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// Set holds files until it is closed. The zero value is empty, and it is safe for many goroutines.
type Set struct {
	// Copy has the files read into memory, so that they may change or be replaced afterwards.
	Copy bool

	mu    sync.Mutex
	files map[string][]byte
}

// Open returns the contents of a file, which are valid until Close. A path is mapped only once.
func (s *Set) Open(path string) ([]byte, error) {
	key, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if data, ok := s.files[key]; ok {
		return data, nil
	}
	data, err := s.open(path)
	if err != nil {
		return nil, err
	}
	if s.files == nil {
		s.files = map[string][]byte{}
	}
	s.files[key] = data
	return data, nil
}

// Close releases every file, and leaves the set empty.
func (s *Set) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for path, data := range s.files {
		if len(data) == 0 || s.Copy {
			continue
		}
		forget(data)
		if err := unmap(data); err != nil {
			errs = append(errs, &fs.PathError{Op: "unmap", Path: path, Err: err})
		}
	}
	s.files = nil
	return errors.Join(errs...)
}

func (s *Set) open(path string) ([]byte, error) {
	// This comes before opening, which on a pipe would wait for a writer.
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory, not a file", path)
	} else if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	size := int(info.Size())
	if int64(size) != info.Size() {
		return nil, fmt.Errorf("%s is too large for a 32-bit process", path)
	}
	if size == 0 {
		return []byte{}, nil // no system maps an empty file
	}
	if s.Copy {
		data, err := readAll(f, info)
		if err != nil {
			return nil, &fs.PathError{Op: "read", Path: path, Err: err}
		}
		return data, nil
	}
	data, err := mapAll(f, size)
	if err != nil {
		return nil, &fs.PathError{Op: "map", Path: path, Err: err}
	}
	remember(data)
	return data, nil
}
