//go:build amd64 || arm64

package execmem

import (
	"unsafe"

	"github.com/smelt/smelt/internal/ir/kernel"
)

// call is the trampoline. It checks the stack as any function does, which is where the scheduler
// and the collector get their turn between tasks. Its frame holds any ISA's MaxFrame, aligned.
//
//go:noescape
func call(entry unsafe.Pointer, c *kernel.Call)

// flush makes the processor fetch what was just written.
//
//go:noescape
func flush(code *byte, size int)
