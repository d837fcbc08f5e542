package mach

import "math"

// A life is the stretch of the text over which a value is needed: from the first instruction that
// sets it to the last that uses it, or to the end of any loop that it enters.
type life struct {
	start, end int32
	next, last int32 // in the list of uses
	weight     int32 // how much the loop under study wants it in a register
	fetched    bool  // that loop cannot use it where it lies in memory
	slot       int32 // in the frame, from 1 up
	register   uint8 // where it last was
}

type use struct{ pos, next int32 }

type liveness struct {
	*Builder
	lives []life
	uses  []use
	live  [][classes]int32 // the number of values, constants aside, needed after each position
}

func (b *Builder) analyse() *liveness {
	root, readers := b.open[0], make([]int32, len(b.values))
	b.prune(root, readers)
	b.foldLoads(root, readers)
	end := number(root, 0)
	l := b.liveness
	*l = liveness{Builder: b, lives: zeros(l.lives, len(b.values)), uses: zeros(l.uses, 2*int(end)+1)[:1], live: zeros(l.live, int(end)+1)}
	l.trace(root, make([]*instr, 0, 16))
	for v, life := range l.lives {
		if !b.values[v].constant {
			l.live[life.start][b.values[v].class]++
			l.live[life.end][b.values[v].class]--
		}
	}
	for pos := range l.live[1:] {
		for c := range classes {
			l.live[pos+1][c] += l.live[pos][c]
		}
	}
	return l
}

// zeros returns n of them, in the memory of old if that has room.
func zeros[T any](old []T, n int) []T { return append(old[:0], make([]T, n)...) }

// number gives out the positions after pos, and returns the last.
func number(blk *block, pos int32) int32 {
	if blk == nil {
		return pos
	}
	for i := range blk.instrs {
		in := &blk.instrs[i]
		pos++
		in.pos = pos
		if in.body != nil {
			pos = number(in.cold, number(in.body, pos)) + 1
		}
		in.end = pos
	}
	return pos
}

func (l *liveness) trace(blk *block, loops []*instr) {
	if blk == nil {
		return
	}
	for i := range blk.instrs {
		in, loops := &blk.instrs[i], loops
		if in.op == while {
			loops = append(loops, in)
		}
		for _, v := range &in.reads {
			if v != 0 {
				l.use(v, in.pos, loops)
			}
		}
		if life := &l.lives[in.dst]; in.dst != 0 && life.start == 0 {
			life.start, life.end = in.pos, in.pos
		} else if in.dst != 0 {
			l.use(in.dst, in.pos, loops)
		}
		if in.body != nil {
			l.trace(in.body, loops)
			l.trace(in.cold, loops)
		}
	}
}

func (l *liveness) use(v Value, pos int32, loops []*instr) {
	life, id := &l.lives[v], int32(len(l.uses))
	l.uses = append(l.uses, use{pos: pos})
	if life.last == 0 {
		life.next = id
	} else {
		l.uses[life.last].next = id
	}
	life.last, life.end = id, max(life.end, pos)
	for _, loop := range loops {
		if loop.pos > life.start {
			life.end = max(life.end, loop.end)
			break
		}
	}
}

// nextUse returns the first position from pos on that uses v. Calls never go back in the text.
func (l *liveness) nextUse(v Value, pos int32) int32 {
	life := &l.lives[v]
	for ; life.next != 0; life.next = l.uses[life.next].next {
		if at := l.uses[life.next].pos; at >= pos {
			return at
		}
	}
	return math.MaxInt32
}

// demand is what a loop asks of the registers, its cold arms aside.
type demand struct {
	outer []Value        // the values from before it that it uses, each with its weight set
	peak  [classes]int32 // the most values that are live at once
}

const (
	turns   = 4 // an inner loop is taken to run this many times for each turn of the one around it
	reloads = 8 // an instruction of its own to fetch or save a value costs this many operands in memory
)

func (l *liveness) study(d *demand, blk *block, before, weight int32) {
	for i := range blk.instrs {
		in := &blk.instrs[i]
		form := l.form(in)
		for j, v := range &in.reads {
			if v == 0 || l.lives[v].start >= before {
				continue
			} else if j < len(in.args) && form&(MemoryA<<j) != 0 {
				l.want(d, v, weight, false)
				form = 0
			} else {
				l.want(d, v, weight*reloads, true)
			}
		}
		if in.dst != 0 && l.lives[in.dst].start < before {
			l.want(d, in.dst, weight*reloads, true)
		}
		for c := range classes {
			d.peak[c] = max(d.peak[c], l.live[in.pos][c])
		}
		if in.op == while {
			l.study(d, in.body, before, min(weight*turns, 1<<8))
		} else if in.op == when {
			l.study(d, in.body, before, weight)
		}
	}
}

func (l *liveness) want(d *demand, v Value, weight int32, fetched bool) {
	life := &l.lives[v]
	if life.weight == 0 {
		d.outer, life.fetched = append(d.outer, v), false
	}
	life.weight, life.fetched = life.weight+weight, life.fetched || fetched
}
