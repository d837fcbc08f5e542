package repository

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/smelt/smelt/internal/model/onnxpb"
)

// stamps tell whether files have changed. They hold nil for a file that is not there.
type stamps map[string]fs.FileInfo

func stamp(path string) fs.FileInfo {
	info, _ := os.Stat(path)
	return info
}

func (s stamps) renewed() stamps {
	now := stamps{}
	for path := range s {
		now[path] = stamp(path)
	}
	return now
}

func (s stamps) equal(t stamps) bool {
	return maps.EqualFunc(s, t, func(a, b fs.FileInfo) bool {
		if a == nil || b == nil {
			return a == b
		}
		return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
	})
}

// A modelFS holds a model and its external data, and notes which files are read. Through an fs.FS
// they are copied and not mapped, so a file can be overwritten while its old contents still serve.
type modelFS struct {
	model string

	mu   sync.Mutex
	read stamps
}

func (m *modelFS) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	path := filepath.Join(filepath.Dir(m.model), filepath.FromSlash(name))
	info := stamp(path)
	m.mu.Lock()
	if _, noted := m.read[path]; !noted {
		m.read[path] = info
	}
	m.mu.Unlock()
	if info != nil && !info.Mode().IsRegular() { // opening a pipe would wait for a writer
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	if path != m.model {
		var err error
		if path, err = onnxpb.Locate(m.model, name); err != nil {
			return nil, err
		}
	}
	return os.Open(path)
}

// stamps returns those that the files had before they were read.
func (m *modelFS) stamps() stamps {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.read)
}
