package executor

import (
	"fmt"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/value"
)

// An operand is a buffer that leaves for other code as a value.
type operand struct {
	plan.Operand
	shape []dim.Slot
	bytes dim.Slot
}

func (b *block) operands(from []plan.Operand) []operand {
	operands := make([]operand, len(from))
	for i, o := range from {
		if operands[i].Operand = o; o.Type.IsPlain() {
			operands[i].shape, operands[i].bytes = b.slots(o.Type.Shape), b.slot(o.Type.Bytes())
		}
	}
	return operands
}

// view returns o as a value, which it may make in header.
func (f *frame) view(o *operand, header *value.Value) *value.Value {
	buffer := &f.buffers[o.Buffer.ID]
	if !o.Type.IsPlain() {
		return buffer
	}
	header.Elem, header.Shape, header.Data = o.Type.Elem, f.sizes(header.Shape, o.shape), nil
	header.Where, header.Remote = buffer.Where, buffer.Remote
	if header.Remote.Bytes = f.dims[o.bytes]; buffer.Where != value.OnDevice {
		header.Data = buffer.Data[:f.dims[o.bytes]]
	}
	return header
}

// An arrival is a buffer that takes a value from other code.
type arrival struct {
	*plan.Buffer
	gives []axisSlot // the axes whose sizes new symbols take
	obeys []axisSlot // the axes whose sizes are known already
}

type axisSlot struct {
	axis int
	slot dim.Slot
}

func (b *block) arrivals(buffers []*plan.Buffer) []arrival {
	arrivals := make([]arrival, len(buffers))
	for i, buffer := range buffers {
		arrivals[i].Buffer = buffer
		for axis, d := range buffer.Type.Shape {
			if _, fixed := d.Const(); fixed {
				continue
			}
			if d.IsSymbol() && d.Atom().Op == dim.OpSize && !b.knows(d) {
				arrivals[i].gives = append(arrivals[i].gives, axisSlot{axis, b.declare(d)})
			} else {
				arrivals[i].obeys = append(arrivals[i].obeys, axisSlot{axis: axis})
			}
		}
	}
	return arrivals
}

func (f *frame) arrive(arrivals []arrival, values []*value.Value) error {
	for i := range arrivals {
		a, v := &arrivals[i], values[i]
		if err := a.Type.Admits(v); err != nil {
			return fmt.Errorf("%d %w", i, err)
		}
		for _, g := range a.gives {
			if int64(v.Shape[g.axis]) > dim.MaxSize {
				return fmt.Errorf("%d has shape %v, which is too large", i, v.Shape)
			}
			f.set(g.slot, int64(v.Shape[g.axis]))
		}
		f.buffers[a.ID] = *v
	}
	return nil
}

// An agreement is the step that compares the dims of arrivals with what their types say.
type agreement struct {
	arrivals []arrival
	label    string
}

func (b *block) agree(steps []step, a *agreement) []step {
	if a == nil {
		return steps
	}
	needed := false
	for _, arrival := range a.arrivals {
		for i, o := range arrival.obeys {
			arrival.obeys[i].slot, needed = b.slot(arrival.Type.Shape[o.axis]), true
		}
	}
	if !needed {
		return steps
	}
	return append(steps, a)
}

func (a *agreement) run(f *frame) error {
	for i := range a.arrivals {
		arrival := &a.arrivals[i]
		for _, o := range arrival.obeys {
			if shape := f.buffers[arrival.ID].Shape; int64(shape[o.axis]) != f.dims[o.slot] {
				return fmt.Errorf("%s %d has shape %v, but must have %d on axis %d", a.label, i, shape, f.dims[o.slot], o.axis)
			}
		}
	}
	return nil
}

// An exchange is the part that calls, branches and loops share.
type exchange struct {
	label   string
	args    []operand
	results []arrival
	state   int
}

// A state is what an exchange keeps in a frame, so that it need not allocate.
type state struct {
	headers, args []*value.Value
	frames        [2]*frame
	owned         []*value.Value // what a subgraph writes
	in, out       []*value.Value // of one call to a loop's body
	tab           tab
}

func (b *block) exchange(label string, e plan.Exchange) exchange {
	b.states++
	return exchange{label, b.operands(e.Args), b.arrivals(e.Results), b.states - 1}
}

func (e *exchange) agreement() *agreement { return &agreement{e.results, e.label + ": result"} }

// begin returns e's state, with its arguments as they are now.
func (e *exchange) begin(f *frame) *state {
	s := &f.states[e.state]
	if s.args == nil {
		s.headers, s.args = blanks(len(e.args)), make([]*value.Value, len(e.args))
	}
	for i := range e.args {
		s.args[i] = f.view(&e.args[i], s.headers[i])
	}
	return s
}

// end takes in the results, or says where err came from.
func (e *exchange) end(f *frame, results []*value.Value, err error) error {
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", e.label, err)
	case len(results) != len(e.results):
		return fmt.Errorf("%s gives %d results, but must give %d", e.label, len(results), len(e.results))
	}
	if err := f.arrive(e.results, results); err != nil {
		return fmt.Errorf("%s: result %w", e.label, err)
	}
	return nil
}

func blanks(n int) []*value.Value {
	values := make([]*value.Value, n)
	for i := range values {
		values[i] = &value.Value{}
	}
	return values
}
