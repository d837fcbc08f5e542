package gosource

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/numbered"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/runner"
	"github.com/smelt/smelt/internal/support/sizes"
	"github.com/smelt/smelt/internal/support/standalone"
	"github.com/smelt/smelt/internal/support/value"
)

// A planPrinter writes a numbered plan as Go literals: a variable for each block, above which its
// slots and buffers have names.
type planPrinter struct {
	*numbered.Plan
	taken   map[string]int // how often each name has been asked for
	blocks  []*runner.Block
	names   map[*runner.Block]string
	slots   []string // the names in the block being written
	buffers []string
}

// planFile returns the Go code of the plan and of the model's signature.
func (e *emitter) planFile() string {
	p := &planPrinter{Plan: e.numbered, taken: map[string]int{}, names: map[*runner.Block]string{}}
	p.blocks, p.names[p.Main] = []*runner.Block{p.Main}, "mainBlock"
	var code strings.Builder
	code.WriteString("// ports describes the model's inputs and outputs.\nvar ports = " + p.literal(e.signature()) + "\n")
	for i := 0; i < len(p.blocks); i++ { // each block adds those within it
		code.WriteString("\n" + p.block(p.blocks[i]))
	}
	return code.String()
}

func (e *emitter) signature() standalone.Signature {
	g := e.Graph
	var s standalone.Signature
	s.Inputs, s.Outputs = numbered.Ports(g)
	for i, name := range g.InputNames {
		if fixed := e.Fixed[name]; fixed != nil {
			if s.Fixed == nil {
				s.Fixed = map[int]*value.Value{}
			}
			s.Fixed[i] = fixed
		}
	}
	return s
}

// unique returns a name that starts with base, and that nothing else in the package has.
func (p *planPrinter) unique(base string) string {
	if p.taken[base]++; p.taken[base] == 1 {
		return base
	}
	return base + "_" + strconv.Itoa(p.taken[base])
}

func (p *planPrinter) blockName(b *runner.Block) string {
	if p.names[b] == "" {
		p.names[b], p.blocks = "block"+strconv.Itoa(len(p.blocks)), append(p.blocks, b)
	}
	return p.names[b]
}

func (p *planPrinter) block(b *runner.Block) string {
	about, name := p.Blocks[b], p.names[b]
	p.slots, p.buffers = make([]string, len(b.Sizes)), make([]string, b.Buffers)
	slots := enumeration("The sizes of "+name+".", "sizesSlot", len(p.slots), func(i int) (string, string) {
		e := about.Table.Expr(sizes.Slot(i))
		p.slots[i] = p.unique(slotName(e, i))
		if _, constant := e.Const(); constant {
			return p.slots[i], ""
		}
		return p.slots[i], e.String()
	})
	buffers := enumeration("The buffers of "+name+".", "runnerBuffer", len(p.buffers), func(i int) (string, string) {
		buffer := about.Source.Buffers[i]
		p.buffers[i] = p.unique(homes[buffer.Home] + strconv.Itoa(i))
		return p.buffers[i], buffer.Type.String()
	})
	return fmt.Sprintf("%s%svar %s = %s\n", slots, buffers, name, p.literal(*b))
}

var homes = map[plan.Home]string{plan.Temporary: "temp", plan.Output: "out", plan.Constant: "weight", plan.Incoming: "in"}

func slotName(e dim.Expr, slot int) string {
	if n, constant := e.Const(); constant {
		return "n" + strings.Replace(strconv.FormatInt(n, 10), "-", "Minus", 1)
	} else if e.IsSymbol() {
		return "dim" + exported(e.Atom().Name)
	}
	return "size" + strconv.Itoa(slot)
}

// longestNote keeps the comment beside a name on one line of a screen.
const longestNote = 100

// enumeration declares n constants of a type, from 0 up, each with a note.
func enumeration(doc, typeName string, n int, entry func(i int) (name, note string)) string {
	if n == 0 {
		return ""
	}
	var code strings.Builder
	code.WriteString("// " + doc + "\nconst (\n")
	for i := range n {
		name, note := entry(i)
		if code.WriteString(name); i == 0 {
			code.WriteString(" " + typeName + " = iota")
		}
		if len(note) > longestNote {
			note = note[:longestNote] + "..."
		}
		if note != "" {
			code.WriteString(" // " + strings.Map(printable, strings.ToValidUTF8(note, "?")))
		}
		code.WriteString("\n")
	}
	return code.String() + ")\n\n"
}

// stepComment names the ONNX nodes that a step runs.
func (p *planPrinter) stepComment(step runner.Step) string {
	if source := p.Steps[step]; source != nil && len(source.Source().Origins) > 1 {
		return comment(" ", origins(source.Source(), 3))
	}
	return ""
}

// functions returns the Go function for each of the plan's calls.
func (e *emitter) functions() []string {
	return each(e.numbered.Calls, func(call *plan.Call) string {
		if function, ok := e.libraryFunction(call); ok {
			return function
		}
		return "libraryAdapt(options.call" + e.custom(call).Field + ")"
	})
}

func (e *emitter) libraryFunction(call *plan.Call) (string, bool) {
	if _, pointwise := call.Node.Op.(graph.Pointwise); pointwise {
		return "", false
	}
	return e.support.libraryFunction(call.Name)
}
