package executor

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
)

// A block is a plan.Block in which each dim is a slot of one table.
type block struct {
	*plan.Block
	table    dim.Table
	symbols  map[dim.Expr]dim.Slot // those that have values so far
	parent   *block
	imports  []imported
	inputs   []arrival
	segments []segment
	outputs  []operand
	states   int // how many steps keep something in a frame from run to run
}

// An imported symbol has its value copied from the parent's table.
type imported struct{ from, to dim.Slot }

type segment struct {
	end     int // of its part of the table
	checks  []check
	regions []dim.Slot
	temps   []sized
	outputs []sized
	steps   []step
}

type check struct {
	plan.Check
	violation dim.Slot
	args      []dim.Slot
}

type sized struct {
	*plan.Buffer
	bytes dim.Slot
}

type step interface{ run(*frame) error }

func (p *Program) compile(source *plan.Block, parent *block) *block {
	b := &block{Block: source, symbols: map[dim.Expr]dim.Slot{}, parent: parent}
	b.inputs = b.arrivals(source.Inputs)
	// The dims of what arrives may use its new symbols, so they are compared in the next segment.
	pending := &agreement{arrivals: b.inputs, label: "a subgraph's input"}
	for i, from := range source.Segments {
		s := b.sizes(from)
		s.steps = b.agree(s.steps, pending)
		for j, source := range from.Steps {
			var next step
			next, pending = p.step(b, source)
			if s.steps = append(s.steps, p.observed(source, next)); j < len(from.Steps)-1 || i == len(b.Segments)-1 {
				s.steps = b.agree(s.steps, pending)
			}
		}
		if i == len(source.Segments)-1 {
			b.outputs = b.operands(source.Outputs)
		}
		s.end = b.table.Len()
		b.segments = append(b.segments, s)
	}
	return b
}

func (b *block) sizes(from *plan.Segment) segment {
	for _, let := range from.Lets {
		slot := b.slot(let.Value)
		b.table.Define(let.Symbol, let.Value)
		b.symbols[let.Symbol] = slot
	}
	var s segment
	seen := map[dim.Expr]bool{}
	for _, c := range from.Checks {
		if !seen[c.Violation] {
			seen[c.Violation], s.checks = true, append(s.checks, check{c, b.slot(c.Violation), b.slots(c.Args)})
		}
	}
	s.regions = b.slots(from.Regions)
	for _, buffer := range from.Buffers {
		if buffer.Home == plan.Output {
			s.outputs = append(s.outputs, sized{buffer, b.slot(buffer.Type.Bytes())})
		} else {
			s.temps = append(s.temps, sized{buffer, b.slot(buffer.Type.Bytes())})
		}
	}
	return s
}

func (b *block) slot(e dim.Expr) dim.Slot {
	for _, symbol := range e.Symbols() {
		if _, ok := b.symbols[symbol]; ok {
			continue
		}
		if b.parent == nil {
			graph.Failf("nothing gives the dim %v a value", symbol)
		}
		b.symbols[symbol] = b.table.Slot(symbol)
		b.imports = append(b.imports, imported{b.parent.slot(symbol), b.symbols[symbol]})
	}
	return b.table.Slot(e)
}

func (b *block) slots(es []dim.Expr) []dim.Slot {
	slots := make([]dim.Slot, len(es))
	for i, e := range es {
		slots[i] = b.slot(e)
	}
	return slots
}

// knows reports whether symbol has a value so far, here or in a block around this one.
func (b *block) knows(symbol dim.Expr) bool {
	_, ok := b.symbols[symbol]
	return ok || b.parent != nil && b.parent.knows(symbol)
}

// declare returns the slot of a new symbol.
func (b *block) declare(symbol dim.Expr) dim.Slot {
	b.symbols[symbol] = b.table.Slot(symbol)
	return b.symbols[symbol]
}

// step compiles one step. What arrives from it must then agree with its declared dims.
func (p *Program) step(b *block, source plan.Step) (step, *agreement) {
	label := source.Source().Label()
	switch s := source.(type) {
	case *plan.Launch:
		return b.launch(s), nil
	case *plan.Fill:
		return &fill{s.To, b.slots(s.Values)}, nil
	case *plan.Bind:
		bind := &bind{from: s.Values.Buffer}
		for _, symbol := range s.Symbols {
			bind.to = append(bind.to, b.declare(symbol))
		}
		return bind, nil
	case *plan.Call:
		c := &call{function: p.function(s), exchange: b.exchange(label, s.Exchange)}
		return c, c.agreement()
	case *plan.If:
		then, otherwise := p.compile(s.Then, b), p.compile(s.Else, b)
		c := &branch{[2]*block{otherwise, then}, b.exchange(label, s.Exchange)}
		return c, c.agreement()
	}
	s := source.(*plan.Loop)
	c := &loop{carried: s.Carried, body: p.compile(s.Body, b), empty: b.emptyStacks(s.Results[s.Carried:])}
	c.exchange = b.exchange(label, s.Exchange)
	return c, c.agreement()
}
