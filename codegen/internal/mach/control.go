package mach

// counted is a loop that For has open.
type counted struct {
	counter, from Value
	step          int
	depth         int // of its body
	followers     []follower
}

// A follower is a pointer that keeps step with a counter.
type follower struct{ base, stride, pointer, step Value }

func (b *Builder) nest(r role, body func()) *block {
	inner := b.newBlock(r)
	b.open = append(b.open, inner)
	body()
	b.open = b.open[:b.depth()]
	return inner
}

// If runs then where x and y meet the condition, and else cold, which may be nil. The code of cold
// is placed out of the way.
func (b *Builder) If(c Cond, x, y Value, then, cold func()) {
	m, okX := b.Const(x)
	n, okY := b.Const(y)
	switch {
	case !okX || !okY:
		in := instr{operation: operation{op: when, cond: c, args: [3]Value{x, y}}, body: b.nest(arm, then)}
		if cold != nil {
			in.cold = b.nest(coldArm, cold)
		}
		b.add(in, b.depth())
	case c.holds(m, n):
		then()
	case cold != nil:
		cold()
	}
}

// For runs body with a counter that goes up in steps while it is less than to, and returns the
// first count that is not.
func (b *Builder) For(from, to Value, step int, body func(counter Value)) Value {
	first, okFrom := b.Const(from)
	limit, okTo := b.Const(to)
	trips := max(0, (limit-first+int64(step)-1)/int64(step))
	if okFrom && okTo && trips <= 1 {
		if trips == 1 {
			body(from)
		}
		return b.Int(first + trips*int64(step))
	}
	l := &counted{counter: b.Var(Word, from), from: from, step: step, depth: b.depth() + 1}
	b.loops = append(b.loops, l)
	loop := instr{operation: operation{op: while, cond: Less, args: [3]Value{l.counter, to}}}
	if okFrom && okTo {
		loop.n = trips
	}
	loop.body = b.nest(loopBody, func() {
		b.settle(l.counter, l.depth)
		body(l.counter)
		for _, f := range l.followers {
			b.advance(f.pointer, f.step)
		}
		b.advance(l.counter, b.Int(int64(step)))
	})
	b.add(loop, b.depth())
	b.loops = b.loops[:len(b.loops)-1]
	if okFrom && okTo {
		return b.Int(first + trips*int64(step))
	}
	b.settle(l.counter, b.depth())
	return l.counter
}

// settle lets a variable pass for a value that is computed at the given depth.
func (b *Builder) settle(v Value, depth int) {
	b.values[v].mutable, b.values[v].depth, b.values[v].block = false, int32(depth), b.open[depth]
}

func (b *Builder) advance(v, by Value) {
	b.add(instr{operation: operation{op: Add, args: [3]Value{v, by}}, dst: v}, b.depth())
}

// Counter returns that of the innermost For, or 0.
func (b *Builder) Counter() Value {
	if len(b.loops) == 0 {
		return 0
	}
	return b.loops[len(b.loops)-1].counter
}

// Here is the Depth of what is computed at this point.
func (b *Builder) Here() int { return b.depth() }

// At adds what emit does before the loops and branches that are open beyond a depth.
func (b *Builder) At(depth int, emit func()) {
	open := b.open
	defer func() { b.open = open }()
	b.open = open[: depth+1 : depth+1]
	emit()
}

// Along returns the address base + stride*Counter at no more cost than an addition in each
// iteration. It calls terms, outside the loop, for the base and the stride.
func (b *Builder) Along(terms func() (base, stride Value)) Address {
	l, open := b.loops[len(b.loops)-1], b.open
	b.open = open[:l.depth:l.depth]
	defer func() { b.open = open }()
	base, stride := terms()
	if n, ok := b.Const(stride); ok && b.Indexed && (n == 1 || n == 2 || n == 4 || n == 8) {
		return Address{Base: base, Index: l.counter, Scale: int32(n)}
	}
	for _, f := range l.followers {
		if f.base == base && f.stride == stride {
			return Address{Base: f.pointer}
		}
	}
	pointer := b.Var(Word, b.Word(Add, base, b.Word(Mul, l.from, stride)))
	l.followers = append(l.followers, follower{base, stride, pointer, b.WordN(Mul, stride, l.step)})
	return Address{Base: pointer}
}
