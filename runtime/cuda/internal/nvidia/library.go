// Package nvidia binds NVIDIA's driver API, NVRTC, cuBLASLt and cuDNN without cgo, and loads each at
// first use. It knows nothing of models.
//
// Each function and constant is declared with its C name and type, and a test has a C++ compiler
// check those against NVIDIA's headers.
package nvidia

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"unsafe"
)

// A library lists what is used of one of NVIDIA's.
type library struct {
	header, result string // where its functions are declared, and the type that they return
	functions      []*function
	constants      map[string]uintptr
}

type function struct {
	name, parameters string
	result           string
	address          uintptr
}

func (l *library) function(name, parameters string) *function {
	f := &function{name: name, parameters: parameters, result: l.result}
	l.functions = append(l.functions, f)
	return f
}

// returning is for a function that does not return a status.
func (f *function) returning(result string) *function {
	f.result = result
	return f
}

func (l *library) constant(name string, value uintptr) uintptr {
	if l.constants == nil {
		l.constants = map[string]uintptr{}
	}
	l.constants[name] = value
	return value
}

// bind points l's functions into the file at path.
func (l *library) bind(path string) error {
	handle, err := open(path)
	if err != nil {
		return err
	}
	for _, f := range l.functions {
		if f.address, err = symbol(handle, f.name); err != nil {
			return fmt.Errorf("%s is too old: it lacks %s", path, f.name)
		}
	}
	return nil
}

// load binds l to the first of paths that opens and, if there is a test, suits.
func (l *library) load(paths iter.Seq[string], suits func(path string) error) error {
	var unopened, unsuited error
	for path := range paths {
		if err := l.bind(path); err != nil {
			unopened = cmp.Or(unopened, err)
		} else if suits == nil {
			return nil
		} else if err := suits(path); err != nil {
			unsuited = cmp.Or(unsuited, err)
		} else {
			return nil
		}
	}
	return cmp.Or(unsuited, unopened, errors.New("there is nowhere to look"))
}

func cString(s string) *byte { return &append([]byte(s), 0)[0] }

func goString(p *byte) string {
	n := 0
	for p != nil && *(*byte)(unsafe.Add(unsafe.Pointer(p), n)) != 0 {
		n++
	}
	return string(unsafe.Slice(p, n))
}
