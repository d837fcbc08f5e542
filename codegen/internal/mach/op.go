// Package mach is the machine level that all vector targets share.
//
// In goes a Builder's tree of loops and branches over unlimited registers, in operations that one
// ISA has. Out comes a Program: position-independent code with its constants behind it. Between
// them, the Builder merges equal operations and lifts them out of loops, and the allocator gives
// each value a register or a place in the frame. An ISA only encodes.
package mach

// Kind is the type of an operation's lanes, or Word for a general register.
type Kind uint8

const (
	Word Kind = iota
	Mask      // a truth in each lane: an opmask, or a vector whose lanes are all ones or all zeros
	F32
	F64
	I32
	U32
	I64
	U64

	// These are only moved, widened and narrowed.
	I8
	U8
	I16
	U16
	F16
	Kinds
)

var sizes = [Kinds]int{Word: 8, Mask: 4, F32: 4, F64: 8, I32: 4, U32: 4, I64: 8, U64: 8, I8: 1, U8: 1, I16: 2, U16: 2, F16: 2}

// Size is the number of bytes in a lane.
func (k Kind) Size() int { return sizes[k] }

// Op is an operation on the operands a, b and c, and the number N.
type Op uint8

const (
	Move Op = iota
	Zero
	Load        // N bytes at a into the low end; a Word is sign-extended
	Store       // the low N bytes of a to b
	LoadMasked  // as Load, only the lanes of the mask b; the others are zero
	StoreMasked // as Store, only the lanes of the mask c
	Prefetch    // the line at a, which may be no address at all, into the second cache; if N is 1, past it
	Splat       // the first lane of a, in every lane
	Spread      // the Word a, in every lane
	Insert      // b with its lane N, of the first 16 bytes, read from a; without b the other lanes are arbitrary
	Any         // a Word that is not 0 if the Mask a holds in any lane
	First       // the first lane of a, as a Word

	Add
	Sub
	Mul
	MulHigh   // the upper half of the unsigned product
	MulHalves // the unsigned product of the lower halves of each lane
	Div       // of Words as point.Div
	FMA
	Sqrt
	Floor
	Ceil
	Round
	Trunc
	Abs
	Min // a if a < b, else b
	Max // a if a > b, else b

	Eq // comparisons give a Mask with lanes as wide as their operands', and of Words 0 or 1
	Ne
	Lt // of Words, unsigned
	Le

	And
	Or
	Xor
	Not
	Shl   // by the unsigned b, which may exceed the width
	Shr   // likewise
	Shift // left by b, or right by -b, where b is from minus the width to the width
	ShlN
	ShrN
	Select // b where the mask a holds, else c

	ToFloat // from integers of the Kind, to floats as wide
	ToInt   // the reverse, truncating; arbitrary if too large, and with low bits of 0 for NaN or if too small
	ToIntSaturated
	Widen  // the low lanes of a, from the Kind to 4 bytes, or from 4 bytes to 8
	Narrow // the reverse, to the Kind; integers wrap
	High   // the upper half of a, as the lower
	Join   // the first N bytes of a and of b; of masks, their lower halves
	Evens  // the even 4-byte lanes of a, and then those of b; an ISA need not have it
	Skips  // the even 4-byte lanes of a, and then the odd ones of b; likewise
	Swap   // exchanges each N bytes with their neighbours

	// These work within each 16 bytes.
	Shuffle // the bytes of a that the bytes of b number, or 0 where those are 0x80
	ZipLow  // the lower halves of a and b, a lane of each in turn
	ZipHigh // the same of their upper halves

	Dot       // c plus the four products of the unsigned bytes of a and the signed bytes of b
	DotSigned // the same, with the bytes of a signed too
	DotBytes  // two such products of unsigned and signed bytes, in 16 bits, saturating
	DotPairs  // c plus the two products of the bfloat16 halves of a and b
	DotShorts // the sum of two products of signed 16-bit halves, each of which fits in 16 bits

	Return
	Branch // to label N, if Cond holds of a and b
	Jump   // to label N

	// These never reach an ISA.
	removed
	while // N times, if that is known
	when
	Ops
)

// Cond compares two Words.
type Cond uint8

const (
	Less Cond = iota
	NotLess
	Equal
	NotEqual
	Below // unsigned
	NotBelow
)

func (c Cond) not() Cond { return c ^ 1 }

func (c Cond) holds(a, b int64) bool {
	return [...]bool{a < b, a == b, uint64(a) < uint64(b)}[c/2] == (c%2 == 0)
}

// Class is a set of registers.
type Class uint8

const (
	General Class = iota
	Vector
	Opmask
	classes
)

// ISA describes a target.
type ISA struct {
	Arch      string           // its GOARCH
	Width     int              // of a vector, in bytes
	Registers [classes][]uint8 // those that the allocator may use; the encoder may use any others
	Argument  uint8            // holds the kernel.Call on entry
	Frame     uint8            // holds the address of the frame throughout
	Nops      []string         // that do nothing in one byte, in two, and so on; nil if loops are not aligned
	Indexed   bool             // an address with an index costs no more than one without
	// BypassesCaches is whether what is read once comes quicker with a non-temporal prefetch.
	BypassesCaches bool
	// ByLane is whether FMA, DotSigned and DotPairs can take one lane of b for all of it: lane N-1, if N is not 0.
	ByLane bool

	// Forms says which operations there are. Every ISA has Move, Load and Store, and those on Words
	// that Builder offers; it takes a constant or memory as what is moved, and as the second Word.
	Forms [Ops][Kinds]Form

	// Encode appends a step, whose result may share a register with any of its operands.
	Encode func(*Assembler, *Step)
	// Patch adds a distance to the reference that starts code.
	Patch func(code []byte, distance int)
}

// Form says how an ISA has an operation. It is 0 if it has not.
type Form uint8

const (
	MemoryA Form = 1 << iota // that operand may be in memory, if no other is
	MemoryB
	MemoryC
	Exists
)

// Has reports whether the target has op on lanes of kind k.
func (isa *ISA) Has(op Op, k Kind) bool { return isa.Forms[op][k] != 0 }

// HasOpmasks reports whether masks have registers of their own.
func (isa *ISA) HasOpmasks() bool { return len(isa.Registers[Opmask]) > 0 }

// class returns where the result of an operation lives.
func (isa *ISA) class(op Op, k Kind) Class {
	switch {
	case k == Word || op == First || op == Any:
		return General
	case isa.HasOpmasks() && (k == Mask || Eq <= op && op <= Le):
		return Opmask
	}
	return Vector
}
