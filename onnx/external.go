package onnx

import (
	"path"
	"sync"
)

// remembered opens each file once, since many tensors lie in one.
func remembered(open func(location string) ([]byte, error)) func(string) ([]byte, error) {
	var files sync.Map
	return func(location string) ([]byte, error) {
		file, _ := files.LoadOrStore(path.Clean(location), sync.OnceValues(func() ([]byte, error) { return open(location) }))
		return file.(func() ([]byte, error))()
	}
}
