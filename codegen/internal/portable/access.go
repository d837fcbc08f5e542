package portable

import (
	"math/bits"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// A mask has a bit for each lane.
type mask = uint64

func firstLanes(n int) mask { return 1<<n - 1 }

// buffer returns the start of a buffer.
func (f *frame) buffer(n int) unsafe.Pointer {
	if n == kernel.Scratch {
		return f.call.Scratch
	}
	return unsafe.Slice(f.call.Buffers, n+1)[n]
}

func (c *compiler) buffer(a kernel.Address) int {
	if a.Buffer < kernel.Scratch || a.Buffer >= c.kernel.Buffers {
		c.fail("there is no buffer %d", a.Buffer)
	}
	return a.Buffer
}

// unguarded stands for the slot of a mask in which every lane is set.
const unguarded = -1

// guards returns the slot of a mask of the lanes in which all hold, and whether those may differ.
func (c *compiler) guards(guards []kernel.Guard) (slot int, varying bool) {
	if len(guards) == 0 {
		return unguarded, false
	}
	tests := make([][2]index, len(guards))
	for i, g := range guards {
		tests[i] = [2]index{c.index(g.Index), c.index(g.Extent)}
		varying = varying || max(tests[i][0].form, tests[i][1].form) != uniform
	}
	slot = c.slots(1)
	c.emit(func(f *frame) {
		m := firstLanes(f.active)
		for i := range tests {
			m &= f.within(&tests[i][0], &tests[i][1])
		}
		f.ints[slot] = int64(m)
	})
	return slot, varying
}

// within returns the active lanes in which 0 <= x < extent.
func (f *frame) within(x, extent *index) (m mask) {
	if x.form != irregular && extent.form == uniform {
		// The ends of a ramp decide for most blocks.
		first, last, end := f.lane(x, 0), f.lane(x, f.active-1), f.ints[extent.slot]
		switch lo, hi := min(first, last), max(first, last); {
		case lo >= 0 && hi < end:
			return firstLanes(f.active)
		case hi < 0 || lo >= end:
			return 0
		}
	}
	for i := range f.active {
		if at := f.lane(x, i); at >= 0 && at < f.lane(extent, i) {
			m |= 1 << i
		}
	}
	return m
}

func (f *frame) mask(slot int) mask {
	if slot == unguarded {
		return firstLanes(f.active)
	}
	return mask(f.ints[slot])
}

// offset checks a's lookups in the lanes of a mask, and returns its offset.
func (c *compiler) offset(a kernel.Access, guard int) index {
	for _, l := range a.Lookups {
		c.lookup(l, guard)
	}
	return c.index(a.Offset)
}

func (c *compiler) lookup(l kernel.Lookup, guard int) {
	if l.From.Type != dtype.Int32 && l.From.Type != dtype.Int64 {
		c.fail("the index %v is a %v", l.From, l.From.Type)
	}
	from, extent := c.use(l.From), c.uniform(l.Extent)
	x, count := index{depth: c.depth()}, 1
	if from.varying && c.vector {
		x.form, count = irregular, lanes
	}
	x.slot = c.slots(count)
	c.name(l.Var, x)
	c.emit(func(f *frame) {
		m := f.mask(guard)
		if x.form == uniform {
			m = min(m, 1)
		}
		for end := f.ints[extent]; m != 0; m &= m - 1 {
			i := bits.TrailingZeros64(m)
			read := int64(*element[int32](f.at(from.word), int64(i)))
			if l.From.Type == dtype.Int64 {
				read = int64(f.words[from.word+i])
			}
			if read < -end || read >= end {
				f.call.Fault, f.failed = kernel.Fault{Site: int64(l.Site), Index: read}, true
				return
			}
			f.ints[x.slot+i] = read + end&(read>>63)
		}
	})
}

func (c *compiler) load(s *kernel.Load) {
	guard, varying := c.guards(s.Guards)
	buffer, offset := c.buffer(s.From.Address), c.offset(s.From, guard)
	var otherwise *register
	if guard != unguarded {
		otherwise = c.use(s.Else)
		varying = varying || otherwise.varying
	}
	dst := c.assign(s.Dst, varying || offset.form != uniform)
	if guard == unguarded {
		c.emit(func(f *frame) { dst.moves.load(f, f.at(dst.word), f.buffer(buffer), &offset, 0, f.count(dst.varying)) })
		return
	}
	if dst.varying {
		c.spread(otherwise)
	}
	c.emit(func(f *frame) {
		n := f.count(dst.varying)
		m := f.mask(guard) & firstLanes(n)
		if m != firstLanes(n) {
			dst.moves.copy(f.at(dst.word), f.at(otherwise.word), n)
		}
		for m != 0 {
			from := bits.TrailingZeros64(m)
			to := from + bits.TrailingZeros64(^(m >> from))
			dst.moves.load(f, f.at(dst.word), f.buffer(buffer), &offset, from, to)
			m &^= firstLanes(to)
		}
	})
}

func (c *compiler) store(s *kernel.Store) {
	buffer, offset, src := c.buffer(s.To.Address), c.offset(s.To, unguarded), c.use(s.Src)
	vector := c.vector
	if vector {
		c.spread(src)
	}
	c.emit(func(f *frame) { src.moves.store(f, f.buffer(buffer), f.at(src.word), &offset, f.count(vector)) })
}
