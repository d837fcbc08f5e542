package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/plan"
)

// Plan is a lowered program in full. Its buffers are called %0, %1, ..., and its constants w0, w1, ...
type Plan struct {
	Main Block  `json:"main"`
	Code []Code `json:"code"`
}

// Code is the kernel IR of a kernel.
type Code struct {
	Name string `json:"name"`
	IR   string `json:"ir"`
}

// Block is a plan.Block.
type Block struct {
	Inputs   []Buffer  `json:"inputs"`
	Segments []Segment `json:"segments"`
	Outputs  []Buffer  `json:"outputs"`
}

// Segment is a plan.Segment.
type Segment struct {
	Lets    []string `json:"lets,omitempty"`
	Checks  []string `json:"checks,omitempty"`
	Regions []string `json:"regions,omitempty"` // the size of each, in bytes
	Steps   []Step   `json:"steps"`
}

// Step is a plan.Step.
type Step struct {
	Name    string   `json:"name"`
	Reads   []Buffer `json:"reads"`
	Writes  []Buffer `json:"writes"`
	Nodes   []Origin `json:"nodes"`
	Sizes   []string `json:"sizes,omitempty"` // a kernel's parameters, the values to fill in, or the symbols to bind
	Tasks   string   `json:"tasks,omitempty"`
	Scratch string   `json:"scratch,omitempty"`
	Blocks  []Block  `json:"blocks,omitempty"`

	Variants []Variant `json:"variants,omitempty"`
}

// Buffer is a plan.Buffer.
type Buffer struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Home string `json:"home"`           // "region N", "output N", "constant" or "incoming"
	Port string `json:"port,omitempty"` // its name as an input or output of the model
}

// NewPlan describes p.
func NewPlan(p *plan.Program) *Plan {
	n := bufferNames{names: map[*plan.Buffer]string{}}
	described := &Plan{Main: n.block(p.Main), Code: []Code{}}
	for i, name := range p.Graph.InputNames {
		described.Main.Inputs[i].Port = name
	}
	for i, name := range p.Graph.OutputNames {
		described.Main.Outputs[i].Port = name
	}
	for i, k := range p.Kernels {
		described.Code = append(described.Code, Code{kernelName(i), k.String()})
	}
	return described
}

type bufferNames struct {
	names     map[*plan.Buffer]string
	constants int
}

func (n *bufferNames) buffers(buffers []*plan.Buffer) []Buffer {
	return each(buffers, func(b *plan.Buffer) Buffer {
		if n.names[b] == "" && b.Home == plan.Constant {
			n.names[b] = fmt.Sprint("w", n.constants)
			n.constants++
		} else if n.names[b] == "" {
			n.names[b] = fmt.Sprint("%", len(n.names)-n.constants)
		}
		home := [...]string{
			plan.Temporary: fmt.Sprint("region ", b.Place), plan.Output: fmt.Sprint("output ", b.Place),
			plan.Constant: "constant", plan.Incoming: "incoming",
		}
		return Buffer{Name: n.names[b], Type: b.Type.String(), Home: home[b.Home]}
	})
}

func (n *bufferNames) block(b *plan.Block) Block {
	inputs := n.buffers(b.Inputs)
	segments := each(b.Segments, func(s *plan.Segment) Segment {
		return Segment{
			Lets: each(s.Lets, func(l graph.Let) string { return fmt.Sprintf("%v = %v", l.Symbol, l.Value) }),
			Checks: slices.Compact(each(s.Checks, func(c plan.Check) string {
				return fmt.Sprintf("%s: %v, unless %v is 0", c.Label, graph.Explain(c.Message, c.Args), c.Violation)
			})),
			Regions: each(s.Regions, dim.Expr.String),
			Steps:   each(s.Steps, n.step),
		}
	})
	return Block{inputs, segments, n.buffers(buffersOf(b.Outputs))}
}

func (n *bufferNames) step(step plan.Step) Step {
	a := anatomyOf(step)
	s := Step{Name: a.name, Reads: n.buffers(a.reads), Writes: n.buffers(a.writes), Nodes: origins(step.Source()), Sizes: each(a.sizes, dim.Expr.String)}
	if launch, ok := step.(*plan.Launch); ok {
		s.Tasks, s.Scratch, s.Variants = launch.Tasks.String(), launch.Scratch.String(), variants(launch)
	}
	s.Blocks = each(a.blocks, n.block)
	return s
}

// An anatomy is what all kinds of step have in common.
type anatomy struct {
	name          string
	reads, writes []*plan.Buffer
	sizes         []dim.Expr
	blocks        []*plan.Block // their inputs stand for the last of reads
}

func anatomyOf(step plan.Step) anatomy {
	switch s := step.(type) {
	case *plan.Launch:
		reads := len(s.Buffers) - s.Writes
		return anatomy{name: kernelName(s.Kernel), reads: s.Buffers[:reads], writes: s.Buffers[reads:], sizes: s.Params}
	case *plan.Fill:
		return anatomy{name: "fill", writes: []*plan.Buffer{s.To}, sizes: s.Values}
	case *plan.Bind:
		return anatomy{name: "bind", reads: []*plan.Buffer{s.Values.Buffer}, sizes: s.Symbols}
	case *plan.Transfer:
		return anatomy{name: "to " + s.To.String(), reads: []*plan.Buffer{s.Buffer}}
	case *plan.Call:
		return anatomy{name: s.Name, reads: buffersOf(s.Args), writes: s.Results}
	case *plan.If:
		return anatomy{name: "if", reads: buffersOf(s.Args), writes: s.Results, blocks: []*plan.Block{s.Then, s.Else}}
	case *plan.Loop:
		return anatomy{name: "loop", reads: buffersOf(s.Args), writes: s.Results, blocks: []*plan.Block{s.Body}}
	}
	return anatomy{name: graph.Name(step.Source().Op)}
}

func buffersOf(operands []plan.Operand) []*plan.Buffer {
	return each(operands, func(o plan.Operand) *plan.Buffer { return o.Buffer })
}

// Print writes the plan, and then each kernel.
func (p *Plan) Print(w io.Writer) {
	fmt.Fprint(w, "program")
	p.Main.print(w, "", true)
	for _, code := range p.Code {
		fmt.Fprintf(w, "\n%s = %s", code.Name, code.IR)
	}
}

// print leaves out sizes and memory unless it is to write b in full.
func (b Block) print(w io.Writer, indent string, full bool) {
	typed := func(b Buffer) string {
		if full && b.Home != "incoming" {
			return b.label() + ": " + b.Type + " in " + b.Home
		}
		return b.label() + ": " + b.Type
	}
	before := map[string]string{} // the sizes of a kernel's last launch, which are long and seldom change
	fmt.Fprintf(w, "(%s) {\n", list(b.Inputs, typed))
	for i, segment := range b.Segments {
		if full {
			segment.printHead(w, indent+"  ", i)
		}
		for _, s := range segment.Steps {
			fmt.Fprint(w, indent, "  ")
			if len(s.Writes) > 0 {
				fmt.Fprint(w, list(s.Writes, typed), " = ")
			}
			fmt.Fprintf(w, "%s(%s)", s.Name, list(s.Reads, Buffer.label))
			if s.Tasks == "" && len(s.Sizes) > 0 {
				fmt.Fprintf(w, " [%s]", strings.Join(s.Sizes, ", "))
			}
			fmt.Fprintln(w)
			if sizes := s.sizes(indent + "      "); full && sizes != before[s.Name] {
				fmt.Fprint(w, sizes)
				before[s.Name] = sizes
			}
			for _, inner := range s.Blocks {
				fmt.Fprint(w, indent, "    block")
				inner.print(w, indent+"    ", full)
			}
		}
	}
	fmt.Fprintf(w, "%s  return(%s)\n%[1]s}\n", indent, list(b.Outputs, Buffer.label))
}

func (s Step) sizes(indent string) string {
	if s.Tasks == "" {
		return ""
	}
	text := fmt.Sprintf("%stasks = %s\n%[1]sscratch = %[3]s\n", indent, s.Tasks, s.Scratch)
	for i, size := range s.Sizes {
		text += fmt.Sprintf("%s%v = %s\n", indent, kernel.Param(i), size)
	}
	for _, v := range s.Variants {
		text += fmt.Sprintf("%s%v\n", indent, v)
	}
	return text
}

func (s Segment) printHead(w io.Writer, indent string, number int) {
	fmt.Fprintf(w, "%ssegment %d:\n", indent[1:], number)
	for _, let := range s.Lets {
		fmt.Fprintf(w, "%slet %s\n", indent, let)
	}
	for _, check := range s.Checks {
		fmt.Fprintf(w, "%sfail at %s\n", indent, check)
	}
	for i, size := range s.Regions {
		fmt.Fprintf(w, "%sregion %d: %s bytes\n", indent, i, size)
	}
}

func (b Buffer) label() string {
	if b.Port == "" {
		return b.Name
	}
	return fmt.Sprintf("%s %q", b.Name, b.Port)
}

// each never returns nil, so that JSON has an array.
func each[From, To any](items []From, f func(From) To) []To {
	mapped := make([]To, len(items))
	for i, item := range items {
		mapped[i] = f(item)
	}
	return mapped
}

func list[T any](items []T, text func(T) string) string { return strings.Join(each(items, text), ", ") }
