//go:build !portable

#include "textflag.h"

// func transfer(call, fd uintptr, p []byte, flags uintptr) int
TEXT ·transfer(SB), NOSPLIT, $0-56
	MOVQ call+0(FP), AX
	MOVQ fd+8(FP), DI
	MOVQ p_base+16(FP), SI
	MOVQ p_len+24(FP), DX
	MOVQ flags+40(FP), R10
	XORL R8, R8 // no address
	XORL R9, R9
	SYSCALL
	MOVQ AX, ret+48(FP)
	RET
