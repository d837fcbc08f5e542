package point

import (
	"fmt"
	"unsafe"
)

// blockLength is how many elements Eval takes at a time: enough to hide the cost of a call, while
// 16 float32 values of that length fit in a 32 KiB cache.
const blockLength = 512

// Eval fills dst with e, reading Arg i from args[i]. The arrays are dense, have one number of
// elements, and hold no strings. dst may be an argument whose elements have the same size.
func Eval(e *Expr, dst []byte, args [][]byte) {
	size := e.Type.Size()
	n := len(dst) / size
	if n == 0 {
		return
	}
	s := schedule{args: args, length: min(n, blockLength), placed: map[*Expr]array{}}
	result := s.place(e)
	for start := 0; start < n; start += blockLength {
		count := min(blockLength, n-start)
		for _, step := range s.steps {
			step.run(start, count)
		}
		copy(dst[start*size:], result.block(start, count))
	}
}

// A schedule lists the leaves of an expression, each once and after its operands.
type schedule struct {
	args   [][]byte
	length int // of a block
	placed map[*Expr]array
	steps  []step
}

// An array holds a value: for every element if it is whole, and else for the current block.
type array struct {
	data  []byte
	size  int
	whole bool
}

type step struct {
	loop     BlockFunc
	dst      array
	operands [3]array
}

func (s *schedule) place(e *Expr) array {
	if e.Leaf == Arg {
		return array{s.args[e.Bits], e.Type.Size(), true}
	}
	if a, ok := s.placed[e]; ok {
		return a
	}
	a := array{data: make([]byte, s.length*e.Type.Size()), size: e.Type.Size()}
	s.placed[e] = a
	if e.Leaf == Const {
		for i := range s.length {
			e.Type.Store(a.data, i, e.Bits)
		}
		return a
	}
	operand := e.Args[len(e.Args)-1].Type
	next := step{loop: Block(e.Leaf, operand, e.Type), dst: a}
	if next.loop == nil {
		panic(fmt.Sprintf("point: %s is not defined from %s to %s", e.Leaf, operand, e.Type))
	}
	for i, arg := range e.Args {
		next.operands[i] = s.place(arg)
	}
	s.steps = append(s.steps, next)
	return a
}

func (s *step) run(start, count int) {
	at := func(a array) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(a.block(start, count))) }
	s.loop(at(s.dst), at(s.operands[0]), at(s.operands[1]), at(s.operands[2]), count)
}

func (a array) block(start, count int) []byte {
	if a.whole {
		return a.data[start*a.size:][:count*a.size]
	}
	return a.data[:count*a.size]
}
