package dim

import (
	"sync/atomic"
	"unsafe"
)

// memo remembers recent results, since every layer of a model asks for the same few. A new one
// simply replaces what was in its slot.
var memo [1 << 14]atomic.Pointer[remembered]

type question struct {
	op   Op
	a, b Expr
}

type remembered struct {
	question
	answer Expr
}

// opAtMost is the one question that is not a step of a Table.
const opAtMost = opMul + 1

func remember(op Op, a, b Expr, compute func(a, b Expr) Expr) Expr {
	hash := uint64(op)
	for _, word := range [...]uint64{uint64(a.offset), uint64(uintptr(unsafe.Pointer(a.sum))), uint64(b.offset), uint64(uintptr(unsafe.Pointer(b.sum)))} {
		hash = (hash ^ word) * 0x9e3779b97f4a7c15
		hash ^= hash >> 32
	}
	slot, q := &memo[hash%uint64(len(memo))], question{op, a, b}
	if r := slot.Load(); r != nil && r.question == q {
		return r.answer
	}
	answer := compute(a, b)
	slot.Store(&remembered{q, answer})
	return answer
}

// The operations that are remembered but are no atoms.
const (
	opAdd Op = OpBroadcast + 1 + iota
	opMul
)
