// Package numbered turns a plan over symbolic dims into the plain data that package runner runs.
//
// Each dim becomes a slot of its block's table, and each constant and function a number. Package
// runtime hands the result to a runner, and package gosource writes it out as Go for the same runner.
package numbered

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/runner"
	"github.com/smelt/smelt/internal/support/value"
)

// Plan is a plan in numbers, and what those stand for.
type Plan struct {
	Main      *runner.Block
	Constants []*value.Value
	Calls     []*plan.Call // one for each function

	Blocks map[*runner.Block]*Block
	Steps  map[runner.Step]plan.Step // but for those that only check a shape

	constants map[*value.Value]int
	isCustom  func(*plan.Call) bool
}

// Block says what the numbers of a runner.Block stand for.
type Block struct {
	Source  *plan.Block
	Table   dim.Table
	Symbols map[dim.Expr]dim.Slot // those that have values so far

	plan   *Plan
	out    *runner.Block
	parent *Block
}

// New numbers p. isCustom says whether a call is of a function outside the library. New may panic with a graph.Failure.
func New(p *plan.Program, isCustom func(*plan.Call) bool) *Plan {
	n := &Plan{Blocks: map[*runner.Block]*Block{}, Steps: map[runner.Step]plan.Step{}, constants: map[*value.Value]int{}, isCustom: isCustom}
	n.Main = n.block(p.Main, nil, func(i int) string {
		if i < len(p.Graph.InputNames) {
			return fmt.Sprintf("input %q", p.Graph.InputNames[i])
		}
		return fmt.Sprint("input ", i)
	})
	for i := range n.Main.Inputs {
		n.Main.Inputs[i].Type = nil
	}
	return n
}

func (p *Plan) block(source *plan.Block, parent *Block, label func(input int) string) *runner.Block {
	out := &runner.Block{Buffers: len(source.Buffers)}
	b := &Block{Source: source, Symbols: map[dim.Expr]dim.Slot{}, plan: p, out: out, parent: parent}
	for _, buffer := range source.Buffers {
		if buffer.Home == plan.Constant {
			out.Constants = append(out.Constants, runner.Constant{Buffer: id(buffer), Number: p.constant(buffer.Constant)})
		}
	}
	// The dims of an incoming value may use its new symbols, so it is checked in the next segment.
	var unchecked []shaped
	out.Inputs, unchecked = b.incoming(source.Inputs, label)
	for i, from := range source.Segments {
		s, last := b.segment(from), i == len(source.Segments)-1
		s.Steps, unchecked = b.checkShapes(s.Steps, unchecked), nil
		for j, step := range from.Steps {
			var next runner.Step
			next, unchecked = b.step(step)
			p.Steps[next], s.Steps = step, append(s.Steps, next)
			if j < len(from.Steps)-1 || last {
				s.Steps, unchecked = b.checkShapes(s.Steps, unchecked), nil
			}
		}
		if last {
			out.Outputs = b.operands(source.Outputs)
		}
		s.SizesEnd = b.Table.Len()
		out.Segments = append(out.Segments, s)
	}
	out.Sizes, p.Blocks[out] = b.Table.Code(), b
	return out
}

func (p *Plan) constant(v *value.Value) int {
	if _, seen := p.constants[v]; !seen {
		p.constants[v], p.Constants = len(p.Constants), append(p.Constants, v)
	}
	return p.constants[v]
}

func id(b *plan.Buffer) runner.Buffer { return runner.Buffer(b.ID) }

// segment numbers all of one but its steps.
func (b *Block) segment(from *plan.Segment) runner.Segment {
	for _, let := range from.Lets {
		b.Symbols[let.Symbol] = b.slot(let.Value)
		b.Table.Define(let.Symbol, let.Value)
	}
	var s runner.Segment
	seen := map[dim.Expr]bool{}
	for _, c := range from.Checks {
		if !seen[c.Violation] {
			seen[c.Violation] = true
			s.Checks = append(s.Checks, runner.Check{
				Violation: b.slot(c.Violation), Label: c.Label, Message: c.Message, Args: b.slots(c.Args...), Input: c.Input,
			})
		}
	}
	s.Regions = b.slots(from.Regions...)
	for _, buffer := range from.Buffers {
		placed := runner.Placed{Buffer: id(buffer), Place: buffer.Place, Bytes: b.slot(buffer.Type.Bytes())}
		if buffer.Home == plan.Output {
			s.Outputs = append(s.Outputs, placed)
		} else {
			s.Temporaries = append(s.Temporaries, placed)
		}
	}
	return s
}

func (b *Block) slot(e dim.Expr) dim.Slot {
	for _, symbol := range e.Symbols() {
		if _, ok := b.Symbols[symbol]; ok {
			continue
		}
		if b.parent == nil {
			graph.Failf("nothing gives the dim %v a value", symbol)
		}
		b.out.Imports = append(b.out.Imports, runner.Import{From: b.parent.slot(symbol), To: b.declare(symbol)})
	}
	return b.Table.Slot(e)
}

func (b *Block) slots(es ...dim.Expr) []dim.Slot { return each(es, b.slot) }

// knows reports whether symbol has a value so far, here or in a block around this one.
func (b *Block) knows(symbol dim.Expr) bool {
	_, ok := b.Symbols[symbol]
	return ok || b.parent != nil && b.parent.knows(symbol)
}

// declare returns the slot of a new symbol.
func (b *Block) declare(symbol dim.Expr) dim.Slot {
	b.Symbols[symbol] = b.Table.Slot(symbol)
	return b.Symbols[symbol]
}

func (b *Block) operands(from []plan.Operand) []runner.Operand {
	return each(from, func(o plan.Operand) runner.Operand {
		if !o.Type.IsPlain() {
			return runner.Operand{Buffer: id(o.Buffer)}
		}
		return runner.Operand{Buffer: id(o.Buffer), Elem: o.Type.Elem, Shape: b.slots(o.Type.Shape...), Bytes: b.slot(o.Type.Bytes())}
	})
}

// shaped is an incoming buffer of which some dims are known already.
type shaped struct {
	*plan.Buffer
	label string
}

func (b *Block) incoming(buffers []*plan.Buffer, label func(int) string) (all []runner.Incoming, unchecked []shaped) {
	for i, buffer := range buffers {
		in, known := runner.Incoming{Buffer: id(buffer), Label: label(i), Type: new(buffer.Type.Declared())}, false
		for axis, d := range buffer.Type.Shape {
			if d.IsSymbol() && d.Atom().Op == dim.OpSize && !b.knows(d) {
				in.Binds = append(in.Binds, runner.Axis{Axis: axis, Symbol: b.declare(d)})
			} else if _, fixed := d.Const(); !fixed {
				known = true
			}
		}
		if all = append(all, in); known {
			unchecked = append(unchecked, shaped{buffer, in.Label})
		}
	}
	return all, unchecked
}

func (b *Block) checkShapes(steps []runner.Step, buffers []shaped) []runner.Step {
	for _, s := range buffers {
		steps = append(steps, &runner.CheckShape{Buffer: id(s.Buffer), Label: s.label, Type: s.Type.String(), Shape: b.slots(s.Type.Shape...)})
	}
	return steps
}

func each[From, To any](items []From, f func(From) To) []To {
	mapped := slices.Grow([]To(nil), len(items))
	for _, item := range items {
		mapped = append(mapped, f(item))
	}
	return mapped
}
