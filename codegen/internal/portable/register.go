package portable

import (
	"encoding/binary"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// A register is room for a block of elements among a frame's words.
type register struct {
	word    int
	moves   *moves
	depth   int  // of the scope that assigns it
	varying bool // if not, only the first lane is computed
	mutable bool
	spread  bool // the first lane is copied to the others whenever it is assigned
}

func (f *frame) at(word int) unsafe.Pointer { return unsafe.Pointer(&f.words[word]) }

// count is the number of lanes to compute.
func (f *frame) count(varying bool) int {
	if varying {
		return f.active
	}
	return 1
}

func (c *compiler) assign(r kernel.Reg, varying bool) *register {
	size := r.Type.Size()
	if size == 0 {
		c.fail("%v holds a %v", r, r.Type)
		size = 1
	}
	reg := &register{word: c.words, moves: movesBySize[size], depth: c.depth(), varying: varying}
	c.words += lanes * size / 8
	c.registers[r.ID] = reg
	return reg
}

func (c *compiler) use(r kernel.Reg) *register {
	reg := c.registers[r.ID]
	if reg == nil || reg.depth > c.depth() {
		c.fail("%v is used where it has no value", r)
		return c.assign(r, false)
	}
	return reg
}

// spread makes r hold its value in all lanes.
func (c *compiler) spread(r *register) {
	if r.varying || r.spread {
		return
	}
	word, fill := r.word, r.moves.fill
	copyFirst := func(f *frame) { fill(f.at(word), f.at(word), f.active) }
	if r.mutable {
		c.emit(copyFirst)
		return
	}
	r.spread = true
	c.emitAt(r.depth, copyFirst)
}

func (c *compiler) findAccumulators(body []kernel.Stmt, vector bool) {
	for _, s := range body {
		switch s := s.(type) {
		case *kernel.Loop:
			c.findAccumulators(s.Body, vector || s.Vector)
		case *kernel.Accumulate:
			c.accumulators[s.Acc.ID] = c.accumulators[s.Acc.ID] || vector || c.accumulators[s.Src.ID]
		case *kernel.Fold:
			c.accumulators[s.Acc.ID] = true
		}
	}
}

func (c *compiler) literal(s *kernel.Compute) {
	varying, mutable := c.accumulators[s.Dst.ID]
	dst := c.assign(s.Dst, varying)
	if dst.mutable = mutable; !mutable {
		dst.depth = 0
	}
	var value [2]uint64
	binary.LittleEndian.PutUint64((*[8]byte)(unsafe.Pointer(&value))[:], s.Bits)
	word, fill := dst.word, dst.moves.fill
	c.emitAt(dst.depth, func(f *frame) { fill(f.at(word), unsafe.Pointer(&value), f.count(varying)) })
}

func (c *compiler) compute(s *kernel.Compute) {
	if s.Leaf == point.Const {
		c.literal(s)
		return
	}
	if len(s.Args) == 0 || len(s.Args) != s.Leaf.Arity() {
		c.fail("%v has %d operands", s.Leaf, len(s.Args))
		return
	}
	args, varying := make([]*register, len(s.Args)), false
	for i, arg := range s.Args {
		args[i] = c.use(arg)
		varying = varying || args[i].varying
	}
	c.leaf(c.loop(s.Leaf, s.Args[len(args)-1].Type, s.Dst.Type), c.assign(s.Dst, varying), args...)
}

func (c *compiler) accumulate(s *kernel.Accumulate) {
	acc := c.use(s.Acc)
	c.leaf(c.loop(s.Leaf, s.Src.Type, s.Acc.Type), acc, acc, c.use(s.Src))
}

func (c *compiler) loop(leaf point.Leaf, operand, result dtype.Type) point.BlockFunc {
	loop := point.Block(leaf, operand, result)
	if loop == nil {
		c.fail("%v is not defined from %v to %v", leaf, operand, result)
	}
	return loop
}

func (c *compiler) leaf(loop point.BlockFunc, dst *register, args ...*register) {
	var words [3]int
	for i, arg := range args {
		if words[i] = arg.word; dst.varying {
			c.spread(arg)
		}
	}
	d, x, y, z, varying := dst.word, words[0], words[1], words[2], dst.varying
	c.emit(func(f *frame) { loop(f.at(d), f.at(x), f.at(y), f.at(z), f.count(varying)) })
}

// fold combines the upper half of the lanes with the lower until one is left.
func (c *compiler) fold(s *kernel.Fold) {
	acc, dst := c.use(s.Acc).word, c.assign(s.Dst, false).word
	loop, size := c.loop(s.Leaf, s.Acc.Type, s.Dst.Type), s.Acc.Type.Size()
	c.emit(func(f *frame) {
		for from, n := f.at(acc), lanes/2; n > 0; from, n = f.at(dst), n/2 {
			loop(f.at(dst), from, unsafe.Add(from, n*size), nil, n)
		}
	})
}

func (c *compiler) indexValue(s *kernel.Index) {
	if s.Dst.Type != dtype.Int64 {
		c.fail("the index %v is given as a %v", s.Value, s.Dst.Type)
	}
	x := c.index(s.Value)
	dst := c.assign(s.Dst, x.form != uniform)
	dst.depth = x.depth
	c.emitAt(x.depth, func(f *frame) {
		for i := range f.count(dst.varying) {
			f.words[dst.word+i] = uint64(f.lane(&x, i))
		}
	})
}
