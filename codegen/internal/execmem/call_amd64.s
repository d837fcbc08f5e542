#include "funcdata.h"

// func call(entry unsafe.Pointer, c *kernel.Call)
TEXT ·call(SB), 0, $32832-16
	NO_LOCAL_POINTERS
	MOVQ entry+0(FP), AX
	MOVQ c+8(FP), DI
	LEAQ 63(SP), SI
	ANDQ $~63, SI
	CALL AX
	RET

// func flush(code *byte, size int)
// The caches of x86 see every write.
TEXT ·flush(SB), 0, $0-16
	RET
