package mach

import (
	"encoding/binary"
	"slices"
	"sync"
)

// Value names a virtual register. The zero Value is none.
type Value int32

const (
	memory   Value = -1 // an operand that stands for the instruction's address
	frame    Value = -2 // the base of an address in the frame
	Argument Value = 1  // the address of the kernel.Call
)

// Address is Base + Index*Scale + Offset.
type Address struct {
	Base, Index   Value
	Scale, Offset int32
}

// Plus returns the address n bytes further on.
func (a Address) Plus(n int) Address {
	a.Offset += int32(n)
	return a
}

// An operation is what two instructions that compute the same have in common.
type operation struct {
	op   Op
	kind Kind
	cond Cond
	_    uint8 // without padding, a map hashes it in one piece
	args [3]Value
	n    int64
}

type instr struct {
	operation
	dst        Value
	at         Address
	reads      [5]Value // of the operands, the base and the index, those that are registers
	body, cold *block   // of a while or a when
	pos, end   int32    // in the order of the text; end follows all that is nested
}

type block struct {
	instrs []instr
	role   role
}

type role uint8

const (
	arm role = iota
	loopBody
	coldArm // seldom runs, so nothing is lifted out of it
)

type value struct {
	class    Class
	constant bool
	mutable  bool // it may change under its readers, which therefore stay where they are put
	assigned bool // more than one instruction sets it
	shared   bool // it may be handed out again
	depth    int32
	block    *block
	from     operation // of a constant, n is the Word or the place in the pool
}

// Builder makes the code of one kernel.
type Builder struct {
	*ISA
	values []value
	open   []*block // from the outermost
	blocks []*block
	used   int // of blocks
	small  [smallInts]Value
	loops  []*counted
	known  map[operation]Value
	pool   []string
	staged int // bytes at the start of the frame that Stage has given out

	liveness *liveness // kept only for its memory
}

// builders keeps their memory from one kernel to the next. Getting it afresh would be half the work.
var builders = sync.Pool{New: func() any { return &Builder{known: map[operation]Value{}, liveness: new(liveness)} }}

// NewBuilder starts a kernel for isa.
func NewBuilder(isa *ISA) *Builder {
	b := builders.Get().(*Builder)
	clear(b.known)
	*b = Builder{ISA: isa, values: append(b.values[:0], value{}), known: b.known, blocks: b.blocks, liveness: b.liveness}
	b.open = append(b.open, b.newBlock(arm))
	b.define(value{class: General}, 0)
	return b
}

func (b *Builder) newBlock(r role) *block {
	if b.used == len(b.blocks) {
		b.blocks = append(b.blocks, &block{})
	}
	blk := b.blocks[b.used]
	blk.instrs, blk.role = blk.instrs[:0], r
	b.used++
	return blk
}

func (b *Builder) depth() int { return len(b.open) - 1 }

func (b *Builder) define(v value, depth int) Value {
	v.depth, v.block = int32(depth), b.open[depth]
	b.values = append(b.values, v)
	return Value(len(b.values) - 1)
}

func (b *Builder) add(in instr, depth int) {
	b.open[depth].instrs = append(b.open[depth].instrs, in)
}

func (b *Builder) place(o operation, at Address, depth int) Value {
	v := b.define(value{class: b.class(o.op, o.kind), from: o}, depth)
	b.add(instr{operation: o, dst: v, at: at}, depth)
	return v
}

// Depth is the number of loops and branches around the place where v is computed.
func (b *Builder) Depth(v Value) int { return int(b.values[v].depth) }

// Source returns the operation that gave v, and its operands. That of a constant is Move.
func (b *Builder) Source(v Value) (Op, Kind, [3]Value) {
	o := b.values[v].from
	return o.op, o.kind, o.args
}

// Op returns the result of an operation that has no effect and cannot fail.
func (b *Builder) Op(op Op, k Kind, args ...Value) Value { return b.OpN(op, k, 0, args...) }

// OpN is Op for the operations that take a number.
func (b *Builder) OpN(op Op, k Kind, n int, args ...Value) Value {
	o := operation{op: op, kind: k, n: int64(n)}
	copy(o.args[:], args)
	needs := 0
	for _, a := range args {
		if b.values[a].mutable {
			return b.place(o, Address{}, b.depth())
		}
		needs = max(needs, b.Depth(a))
	}
	if v, ok := b.known[o]; ok && b.Depth(v) <= b.depth() && b.open[b.Depth(v)] == b.values[v].block {
		return v
	}
	// It goes before the outermost loop in which it does not change.
	depth := b.depth()
	for d := depth; d > needs && b.open[d].role != coldArm; d-- {
		if b.open[d].role == loopBody {
			depth = d - 1
		}
	}
	v := b.place(o, Address{}, depth)
	b.values[v].shared, b.known[o] = true, v
	return v
}

func (b *Builder) constant(class Class, n int64) Value {
	o := operation{kind: Kind(class), n: n}
	v, ok := b.known[o]
	if !ok {
		v = b.define(value{class: class, constant: true, shared: true, from: o}, 0)
		b.known[o] = v
	}
	return v
}

// Lanes returns the vector whose lanes have the given bits, which repeat as often as they fit.
func (b *Builder) Lanes(k Kind, bits ...uint64) Value {
	data := make([]byte, 0, 64+8)
	for i := range b.Width / k.Size() {
		data = binary.LittleEndian.AppendUint64(data, bits[i%len(bits)])[:(i+1)*k.Size()]
	}
	return b.constant(b.class(Move, k), int64(intern(&b.pool, data)))
}

func intern(pool *[]string, data []byte) int {
	i := slices.IndexFunc(*pool, func(s string) bool { return s == string(data) })
	if i < 0 {
		i, *pool = len(*pool), append(*pool, string(data))
	}
	return i
}

// Same returns the bits of v, if it is a constant that has them in every lane.
func (b *Builder) Same(k Kind, v Value) (uint64, bool) {
	if !b.values[v].constant {
		return 0, false
	}
	data := b.pool[b.values[v].from.n]
	var lane [8]byte
	copy(lane[:], data[:k.Size()])
	return binary.LittleEndian.Uint64(lane[:]), data[k.Size():] == data[:len(data)-k.Size()]
}

// Read applies a Load, LoadMasked, Splat or Insert to memory, and to a second operand or 0.
func (b *Builder) Read(op Op, k Kind, n int, at Address, second Value) Value {
	return b.place(operation{op: op, kind: k, n: int64(n), args: [3]Value{memory, second}}, at, b.depth())
}

// Write stores the low n bytes of v, under the mask if there is one.
func (b *Builder) Write(k Kind, n int, at Address, v, mask Value) {
	o := operation{op: Store, kind: k, n: int64(n), args: [3]Value{v, memory, mask}}
	if mask != 0 {
		o.op = StoreMasked
	}
	b.add(instr{operation: o, at: at}, b.depth())
}

// Prefetch asks for a line that will be read later.
func (b *Builder) Prefetch(at Address) {
	b.add(instr{operation: operation{op: Prefetch, args: [3]Value{memory}}, at: at}, b.depth())
}

// PrefetchOnce is Prefetch for a line that will be read soon, and then not for long.
func (b *Builder) PrefetchOnce(at Address) {
	o := operation{op: Prefetch, args: [3]Value{memory}}
	if b.BypassesCaches {
		o.n = 1
	}
	b.add(instr{operation: o, at: at}, b.depth())
}

// Return leaves the kernel.
func (b *Builder) Return() { b.add(instr{operation: operation{op: Return}}, b.depth()) }

// Stage returns the ith of a row of areas of size bytes in the frame.
func (b *Builder) Stage(i, size int) Address {
	b.staged = max(b.staged, (i+1)*size)
	return Address{Base: frame, Offset: int32(i * size)}
}

// Declare returns a variable, which must be Set on every path before it is read.
func (b *Builder) Declare(k Kind) Value {
	return b.define(value{class: b.class(Move, k), mutable: true, assigned: true}, b.depth())
}

// Var returns a variable that starts as v.
func (b *Builder) Var(k Kind, v Value) Value {
	variable := b.Declare(k)
	b.move(variable, v, b.depth())
	return variable
}

// Set changes a variable to v, which the caller must not use again unless Op could give it again.
func (b *Builder) Set(variable, v Value) {
	instrs := b.open[b.depth()].instrs
	if last := len(instrs) - 1; last >= 0 && instrs[last].dst == v && !b.values[v].shared && !b.values[v].assigned {
		instrs[last].dst = variable
	} else if v != variable {
		b.move(variable, v, b.depth())
	}
}

// Copy changes a variable to v, and leaves v as it is.
func (b *Builder) Copy(variable, v Value) { b.move(variable, v, b.depth()) }

// Now returns what v holds at this point, as a value that does not change.
func (b *Builder) Now(v Value) Value {
	if !b.values[v].mutable {
		return v
	}
	now := b.define(value{class: b.values[v].class, shared: true}, b.depth())
	b.move(now, v, b.depth())
	return now
}

// Freeze promises that a variable will not be Set again while it is in scope.
func (b *Builder) Freeze(variable Value) { b.values[variable].mutable = false }

var classKinds = [classes]Kind{General: Word, Vector: F32, Opmask: Mask}

func (b *Builder) move(dst, v Value, depth int) {
	o := operation{op: Move, kind: classKinds[b.values[v].class], args: [3]Value{v}}
	if o.kind == F32 {
		if bits, ok := b.Same(F32, v); ok && bits == 0 {
			o = operation{op: Zero, kind: F32}
		}
	}
	b.add(instr{operation: o, dst: dst}, depth)
}
