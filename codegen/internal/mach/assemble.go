package mach

import "fmt"

// Step is an operation with its registers chosen.
type Step struct {
	Op   Op
	Kind Kind
	Cond Cond
	Dst  Operand
	Args [3]Operand
	N    int
}

// Operand is a register, a number or a place in memory.
type Operand struct {
	Place             Place
	Class             Class
	Reg, Index, Scale uint8 // in memory, Reg + Index*Scale + N; no index has the Scale 0
	N                 int64
}

// Place tells the forms of an Operand apart.
type Place uint8

const (
	Nowhere Place = iota
	InRegister
	InMemory
	InPool // at the label N
	Immediate
)

func register(c Class, r uint8) Operand { return Operand{Place: InRegister, Class: c, Reg: r} }

// Program is the code of a kernel. It must start on a cache line, and is called with the address
// of a kernel.Call and that of a frame, also on a cache line, in the registers that its ISA names.
type Program struct {
	Code  []byte
	Frame int    // the bytes of the frame that it uses
	Lines []Line // if they were asked for
}

// MaxCode is the longest Program that can be run: NEON reaches its constants only within a megabyte.
const MaxCode = 1 << 20

// MaxFrame is the most that a Program may take of a goroutine's stack: room for at least 512 vectors.
func (isa *ISA) MaxFrame() int { return max(16<<10, 512*isa.Width) }

// Line describes the code from At to the next line, in the syntax of the GNU assembler. A label
// has a line of no bytes.
type Line struct {
	At   int
	Text string
}

// Finish allocates registers and encodes the kernel, with its Lines if listed. That ends b.
func (b *Builder) Finish(listed bool) *Program {
	defer builders.Put(b)
	b.Return()
	out := &Assembler{Listed: listed, isa: b.ISA, section: &section{Code: make([]byte, 0, 2048)}}
	out.sections = []*section{out.section}
	a := &allocator{liveness: b.analyse(), out: out, frame: b.staged}
	a.hold(General, b.ISA.Argument, Argument, true)
	a.block(b.open[0])
	p := out.link()
	p.Frame = a.frame
	return p
}

// Assembler collects what an ISA encodes.
type Assembler struct {
	*section
	Listed     bool // each instruction is to be described with Line
	isa        *ISA
	current    Step
	sections   []*section
	labels     []spot
	references []reference
	pool       []string
	poolLabels []int
}

// A section is a run of code: the main path, or one cold arm.
type section struct {
	Code  []byte
	lines []Line
	start int
}

type spot struct {
	section *section
	at      int
}

type reference struct {
	spot
	label int
}

func (a *Assembler) step(s *Step) {
	a.current = *s // which keeps s off the heap
	a.isa.Encode(a, &a.current)
}

func (a *Assembler) aside(code func()) {
	current := a.section
	a.section = &section{Code: make([]byte, 0, 256)}
	a.sections = append(a.sections, a.section)
	code()
	a.section = current
}

// align pads the main path to the 32 bytes that a processor fetches at once.
func (a *Assembler) align() {
	for nops := a.isa.Nops; len(nops) > 0 && a.section == a.sections[0] && len(a.Code)%32 != 0; {
		a.data(nops[min(-len(a.Code)&31, len(nops))-1])
	}
}

// Line describes the code that is appended next.
func (a *Assembler) Line(text string) { a.lines = append(a.lines, Line{len(a.Code), text}) }

// Label returns a new label.
func (a *Assembler) Label() int {
	a.labels = append(a.labels, spot{})
	return len(a.labels) - 1
}

// LabelName returns a label as Lines have it.
func LabelName(label int) string { return fmt.Sprintf(".L%d", label) }

// Bind puts a label at the end of the code.
func (a *Assembler) Bind(label int) {
	a.labels[label] = spot{a.section, len(a.Code)}
	if a.Listed {
		a.Line(LabelName(label) + ":")
	}
}

// Refer has the ISA patch the bytes that are appended next with their distance to a label.
func (a *Assembler) Refer(label int) {
	a.references = append(a.references, reference{spot{a.section, len(a.Code)}, label})
}

// Constant returns the place of a vector in the pool.
func (a *Assembler) Constant(data []byte) Operand {
	i := intern(&a.pool, data)
	if i == len(a.poolLabels) {
		a.poolLabels = append(a.poolLabels, a.Label())
	}
	return Operand{Place: InPool, N: int64(a.poolLabels[i])}
}

func (a *Assembler) link() *Program {
	size := 0
	for _, s := range a.sections {
		size += len(s.Code)
	}
	a.aside(func() {
		if padding := -size & (a.isa.Width - 1); padding > 0 && len(a.pool) > 0 {
			a.data(string(make([]byte, padding)))
		}
		for i, data := range a.pool {
			a.Bind(a.poolLabels[i])
			a.data(data)
		}
	})
	p := &Program{Code: make([]byte, 0, size+(len(a.pool)+1)*a.isa.Width)}
	for _, s := range a.sections {
		s.start, p.Code = len(p.Code), append(p.Code, s.Code...)
		for _, l := range s.lines {
			p.Lines = append(p.Lines, Line{s.start + l.At, l.Text})
		}
	}
	for _, r := range a.references {
		from, to := r.section.start+r.at, a.labels[r.label]
		a.isa.Patch(p.Code[from:], to.section.start+to.at-from)
	}
	return p
}

func (a *Assembler) data(data string) {
	if a.Listed {
		text := ".byte "
		for _, c := range []byte(data) {
			text += fmt.Sprintf("%#x,", c)
		}
		a.Line(text[:len(text)-1])
	}
	a.Code = append(a.Code, data...)
}
