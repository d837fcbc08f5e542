//go:build !purego

#include "textflag.h"

#define STEP(offset, sum) MOVUPS offset(DX), X5; MULPS X4, X5; ADDPS X5, sum

// func addRow(c, a, b *float32, depth, bDepth int)
TEXT ·addRow(SB), NOSPLIT, $0-40
	MOVQ   c+0(FP), DI
	MOVQ   a+8(FP), SI
	MOVQ   b+16(FP), DX
	MOVQ   depth+24(FP), CX
	MOVQ   bDepth+32(FP), BX
	MOVUPS 0(DI), X0
	MOVUPS 16(DI), X1
	MOVUPS 32(DI), X2
	MOVUPS 48(DI), X3

next:
	MOVSS  (SI), X4
	SHUFPS $0, X4, X4
	STEP(0, X0)
	STEP(16, X1)
	STEP(32, X2)
	STEP(48, X3)
	ADDQ   $4, SI
	LEAQ   (DX)(BX*4), DX
	DECQ   CX
	JNZ    next

	MOVUPS X0, 0(DI)
	MOVUPS X1, 16(DI)
	MOVUPS X2, 32(DI)
	MOVUPS X3, 48(DI)
	RET
