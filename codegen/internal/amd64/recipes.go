package amd64

import "github.com/smelt/smelt/codegen/internal/mach"

// step is a mach.Step whose operands are whole vectors until a recipe says otherwise.
type step struct {
	kind       mach.Kind
	n          int
	d, a, b, c operand
}

// A recipe turns a step into the instruction of a row, and any that must go with it.
type recipe struct {
	form   mach.Form
	encode func(encoder, *row, step)
}

// Arithmetic.
var (
	one      = &recipe{mach.MemoryA, func(e encoder, r *row, s step) { e.vector(r.as(rm), s.d, s.a) }}
	oneN     = &recipe{mach.MemoryA, func(e encoder, r *row, s step) { e.vector(r.as(rm), s.d, s.a, number(r.n)) }}
	two      = &recipe{mach.MemoryB, func(e encoder, r *row, s step) { e.vector(r.as(rvm), s.d, s.a, s.b) }}
	twoN     = &recipe{mach.MemoryB, func(e encoder, r *row, s step) { e.vector(r.as(rvm), s.d, s.a, s.b, number(r.n)) }}
	reversed = &recipe{mach.MemoryA, func(e encoder, r *row, s step) { e.vector(r.as(rvm), s.d, s.b, s.a) }}
	shift    = &recipe{0, func(e encoder, r *row, s step) { e.vector(r.as(vm), s.d, s.a, number(s.n)) }}

	either = &recipe{mach.MemoryA | mach.MemoryB, func(e encoder, r *row, s step) {
		if !s.a.isRegister() {
			s.a, s.b = s.b, s.a
		}
		e.vector(r.as(rvm), s.d, s.a, s.b)
	}}

	// The three forms of FMA differ in which operand is overwritten, and which may be in memory.
	fma = &recipe{mach.MemoryA | mach.MemoryB | mach.MemoryC, func(e encoder, r *row, s step) {
		if s.d == s.b || !s.a.isRegister() {
			s.a, s.b = s.b, s.a
		}
		op, names := r.as(rvm), &fmaNames[s.kind-mach.F32]
		switch {
		case s.d != s.a || s.d == s.c:
			e.move(s.d, s.c)
			if !s.a.isRegister() {
				s.a, s.b = s.b, s.a
			}
			op.name, op.code = names[2], 0xb8
			e.vector(op, s.d, s.a, s.b)
		case s.b.isRegister():
			op.name, op.code = names[1], 0xa8
			e.vector(op, s.d, s.b, s.c)
		default:
			op.name, op.code = names[0], 0x98
			e.vector(op, s.d, s.c, s.b)
		}
	}}
	fmaNames = [2][3]string{{"vfmadd132ps", "vfmadd213ps", "vfmadd231ps"}, {"vfmadd132pd", "vfmadd213pd", "vfmadd231pd"}}

	// Only a variable is added to, and so it is the result too.
	dot = &recipe{mach.MemoryB, func(e encoder, r *row, s step) {
		if s.d != s.c {
			panic("amd64: a dot product must replace its sum")
		}
		e.vector(r.as(rvm), s.d, s.a, s.b)
	}}

	blendByVector = &recipe{mach.MemoryB, func(e encoder, r *row, s step) { e.vector(r.as(rvm), s.d, s.c, s.b, s.a) }}
	blendByOpmask = &recipe{mach.MemoryB, func(e encoder, r *row, s step) {
		s.d.mask = s.a.Reg
		e.vector(r.as(rvm), s.d, s.c, s.b)
	}}
)

// Memory.
var (
	vmovups = opcode{name: "vmovups", code: 0x10, flags: ps, layout: rm}
	loads   = map[int]*opcode{
		4: {name: "vmovss", code: 0x10, flags: pF3 | m0F, layout: rm}, 8: {name: "vmovsd", code: 0x10, flags: pF2 | m0F | evexW1, layout: rm}, 16: &vmovups,
	}
	stores = map[int]*opcode{
		1: {name: "vpextrb", code: 0x14, flags: d3A, layout: mr}, 2: {name: "vpextrw", code: 0x15, flags: d3A, layout: mr},
		4: {name: "vmovss", code: 0x11, flags: pF3 | m0F, layout: mr}, 8: {name: "vmovsd", code: 0x11, flags: pF2 | m0F | evexW1, layout: mr},
		16: {name: "vmovups", code: 0x11, flags: ps, layout: mr},
	}

	zero  = &recipe{0, func(e encoder, r *row, s step) { e.vector(r.as(rvm), s.d.low(16), s.d.low(16), s.d.low(16)) }}
	move  = &recipe{mach.MemoryA, func(e encoder, _ *row, s step) { e.move(s.d, s.a) }}
	load  = &recipe{0, func(e encoder, _ *row, s step) { e.vector(loads[min(s.n, 16)], s.d.low(s.n), s.a.low(s.n)) }}
	store = &recipe{0, func(e encoder, _ *row, s step) {
		if op := stores[min(s.n, 16)]; s.n <= 2 {
			e.vector(op, s.b.low(s.n), s.a.low(s.n), number(0))
		} else {
			e.vector(op, s.b.low(s.n), s.a.low(s.n))
		}
	}}

	loadUnderVector  = &recipe{0, func(e encoder, r *row, s step) { e.vector(r.as(rvm), s.d, s.b, s.a) }}
	storeUnderVector = &recipe{0, func(e encoder, r *row, s step) { e.vector(r.as(mvr), s.b, s.c, s.a) }}
	loadUnderOpmask  = &recipe{0, func(e encoder, r *row, s step) {
		e.vector(r.as(rm), operand{s.d.Operand, s.n, s.b.Reg, true}, s.a.low(s.n))
	}}
	storeUnderOpmask = &recipe{0, func(e encoder, r *row, s step) {
		e.vector(r.as(mr), operand{s.b.Operand, s.n, s.c.Reg, false}, s.a.low(s.n))
	}}
)

func (e encoder) move(d, a operand) {
	if a.isRegister() && a.size == 32 && d.Reg < 8 && a.Reg >= 8 {
		e.vector(stores[16], d, a) // this way round it is a byte shorter
	} else if d != a {
		e.vector(&vmovups, d, a)
	}
}

// Moves between lanes.
var (
	vpshufb      = opcode{name: "vpshufb", code: 0x00, flags: d38}
	vpshufd      = opcode{name: "vpshufd", code: 0x70, flags: d0F, layout: rm}
	vpermq       = opcode{name: "vpermq", code: 0x00, flags: d3A | w1, layout: rm}
	vperm2f128   = opcode{name: "vperm2f128", code: 0x06, flags: d3A}
	vinsertf64x4 = opcode{name: "vinsertf64x4", code: 0x1a, flags: q3A}
	vshuff64x2   = opcode{name: "vshuff64x2", code: 0x23, flags: q3A}

	splat  = &recipe{mach.MemoryA, func(e encoder, r *row, s step) { e.vector(r.as(rm), s.d, s.a.low(s.kind.Size())) }}
	spread = &recipe{0, func(e encoder, r *row, s step) {
		e.vector(r.as(rm), s.d.low(16), s.a.low(s.kind.Size()))
		e.vector(e.rows[mach.Splat][s.kind].as(rm), s.d, s.d.low(16))
	}}
	toWord = &recipe{0, func(e encoder, r *row, s step) { e.vector(r.as(rm), s.d.low(4), s.a) }}
	first  = &recipe{0, func(e encoder, r *row, s step) {
		e.vector(r.as(mr), s.d.low(s.kind.Size()), s.a.low(16))
		if s.kind == mach.I32 {
			e.general(&wordLoads[4], s.d.low(8), s.d.low(4))
		}
	}}

	widen       = &recipe{mach.MemoryA, func(e encoder, r *row, s step) { e.vector(r.as(rm), s.d, e.packed(s.a, s.kind)) }}
	narrow      = &recipe{0, func(e encoder, r *row, s step) { e.vector(r.as(mr), e.packed(s.d, s.kind), s.a) }}
	narrowFloat = &recipe{0, func(e encoder, r *row, s step) { e.vector(r.as(rm), s.d.low(e.width/2), s.a) }}
	extract     = &recipe{0, func(e encoder, r *row, s step) { e.vector(r.as(mr), s.d.low(e.width/2), s.a, number(r.n)) }}

	join = &recipe{mach.MemoryB, func(e encoder, r *row, s step) {
		op := r.as(rvm)
		if s.n == 32 {
			op = &vinsertf64x4
		}
		e.vector(op, s.d.low(2*s.n), s.a.low(2*s.n), s.b.low(s.n), number(r.n))
	}}
	insert = &recipe{0, func(e encoder, r *row, s step) {
		d, from, others := s.d.low(16), s.a.low(s.kind.Size()), s.b.low(16)
		switch {
		case s.n == 0:
			e.vector(loads[from.size], d, from)
		case from.size == 4:
			e.vector(r.as(rvm), d, others, from, number(s.n<<4))
		default:
			e.vector(r.as(rvm), d, others, from)
		}
	}}

	insertNarrow = &recipe{0, func(e encoder, r *row, s step) {
		if s.n == 0 { // or it would wait for what the register held
			s.b = s.d
			zero.encode(e, e.rows[mach.Zero][mach.F32], s)
		}
		e.vector(r.as(rvm), s.d.low(16), s.b.low(16), s.a.low(s.kind.Size()), number(s.n))
	}}

	// AVX2 shuffles bytes only within each 16, so the halves are packed apart and then together.
	narrowByShuffles = &recipe{0, func(e encoder, _ *row, s step) {
		if s.kind.Size() == 4 {
			e.vector(&vpshufd, s.d, s.a, number(0b1000))
		} else {
			e.vector(&vpshufb, s.d, s.a, e.shuffle(0, 1, 4, 5, 8, 9, 12, 13))
		}
		e.vector(&vpermq, s.d, s.d, number(0b1000))
		if s.kind.Size() == 1 {
			e.vector(&vpshufb, s.d, s.d, e.shuffle(0, 2, 4, 6, 8, 10, 12, 14))
		}
	}}

	evens = &recipe{mach.MemoryB, func(e encoder, r *row, s step) {
		const evensFirst = 0b11_01_10_00
		twoN.encode(e, r, s)
		if e.vector(&vpermq, s.d, s.d, number(evensFirst)); e.width == 64 {
			e.vector(&vshuff64x2, s.d, s.d, s.d, number(evensFirst))
		}
	}}

	swap = &recipe{0, func(e encoder, _ *row, s step) {
		const neighbours, pairs = 0b10_11_00_01, 0b01_00_11_10
		switch {
		case s.n == 4:
			e.vector(&vpshufd, s.d, s.a, number(neighbours))
		case s.n == 8:
			e.vector(&vpshufd, s.d, s.a, number(pairs))
		case e.width == 32:
			e.vector(&vperm2f128, s.d, s.a, s.a, number(1))
		case s.n == 16:
			e.vector(&vshuff64x2, s.d, s.a, s.a, number(neighbours))
		default:
			e.vector(&vshuff64x2, s.d, s.a, s.a, number(pairs))
		}
	}}
)

// packed returns the part of o that holds as many lanes of kind k as Widen takes.
func (e encoder) packed(o operand, k mach.Kind) operand {
	return o.low(e.width * min(k.Size(), 2) / 4)
}

func (e encoder) shuffle(from ...byte) operand {
	data := make([]byte, e.width)
	for i := range data {
		data[i] = from[i%len(from)]
	}
	return sized(e.Constant(data), e.width)
}

// Opmasks, of which 16 bits count.
var (
	moveOpmask  = &recipe{mach.MemoryA, func(e encoder, r *row, s step) { e.vector(r.as(rm), s.d, s.a.low(2)) }}
	storeOpmask = &recipe{0, func(e encoder, r *row, s step) { e.vector(r.as(mr), s.b.low(2), s.a) }}
	opmasks     = &recipe{0, two.encode}
	notOpmask   = &recipe{0, one.encode}
	highOpmask  = &recipe{0, oneN.encode}
	joinOpmasks = &recipe{0, reversed.encode}
)
