//go:build (amd64 || arm64) && !android

package nvidia

import "github.com/ebitengine/purego"

func open(path string) (uintptr, error) {
	return purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

func symbol(handle uintptr, name string) (uintptr, error) { return purego.Dlsym(handle, name) }

// call passes integers and pointers. Most functions return an enum, and so leave the upper half of
// their result undefined. No other result needs that half.
//
//go:uintptrescapes
func (f *function) call(args ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(f.address, args...)
	return uintptr(uint32(result))
}
