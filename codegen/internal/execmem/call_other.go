//go:build !amd64 && !arm64

package execmem

import (
	"unsafe"

	"github.com/smelt/smelt/internal/ir/kernel"
)

// Load fails before it needs these.
func call(unsafe.Pointer, *kernel.Call) {}
func flush(*byte, int)                  {}
