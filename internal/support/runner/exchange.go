package runner

import (
	"fmt"
	"runtime/debug"

	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/value"
)

// An exchangeState is what a call, a branch or a loop keeps in a frame, so that it need not allocate.
type exchangeState struct {
	step          *Exchange // if it has run in this run
	headers, args []*value.Value
	tab           tab

	frames [2]*Frame
	owned  []*value.Value // what a subgraph writes
	loop   *loopState
}

// begin returns e's state, with its arguments as they are now.
func (e *Exchange) begin(f *Frame) *exchangeState {
	s := &f.exchanges[e.Number]
	if s.step = e; s.args == nil {
		s.headers, s.args = value.Blanks(len(e.Args)), make([]*value.Value, len(e.Args))
	}
	for i := range e.Args {
		s.args[i] = f.view(&e.Args[i], s.headers[i])
	}
	return s
}

// end takes in the results, or says where err came from.
func (e *Exchange) end(f *Frame, results []*value.Value, err error) error {
	if err == nil && len(results) != len(e.Results) {
		err = fault.Errorf(fault.ErrInternal, "it gives %d results, but must give %d", len(results), len(e.Results))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", e.Label, err)
	}
	return f.receive(e.Results, results)
}

func (s *exchangeState) forget(f *Frame) {
	if s.step == nil {
		return
	}
	f.drop(s.step.Results)
	for _, v := range s.headers {
		v.Data, v.Device = nil, value.Span{}
	}
	forgetShared(s.owned)
	if s.step = nil; s.loop != nil {
		forgetShared(s.loop.out)
	}
}

// forgetShared drops what the runner's own values may share with the caller's.
func forgetShared(values []*value.Value) {
	for _, v := range values {
		clear(v.Strings[:cap(v.Strings)])
		v.Items = nil
	}
}

func (c *Call) run(f *Frame) error {
	if err := f.ctx.Err(); err != nil {
		return err
	}
	s := c.Exchange.begin(f)
	for _, arg := range s.args {
		arg.Where, arg.Device = value.OnHost, value.Span{} // a result may be an argument, changed
	}
	results, err := c.call(f.Runner, s.args)
	if err != nil && f.ctx.Err() != nil {
		return f.ctx.Err()
	} else if err == nil {
		err = f.settle(&s.tab, s.args, results)
	}
	return c.Exchange.end(f, results, err)
}

// call runs the function as any Go code runs, so that others need not wait for the runner's core
// meanwhile. The function takes one when it divides its work.
func (c *Call) call(r *Runner, args []*value.Value) (results []*value.Value, err error) {
	defer fault.Contain(&err, debug.SetPanicOnFault(true))
	if r.stillBrief(1, briefWork); r.Labels != nil {
		r.Labels.Apply(-1)
	}
	r.env.Stop = r.stop
	if r.client.Leave(); !c.Custom {
		err = r.client.Enter(r.stop)
	}
	if err == nil {
		results, err = r.env.Call(r.program.Functions[c.Function], args...)
	}
	if err == nil && c.Custom {
		err = r.client.Enter(r.stop)
	}
	return results, err
}

// enter returns the frame of a subgraph, with the symbols that it takes from f.
func (f *Frame) enter(child **Frame, b *Block) *Frame {
	if *child == nil {
		*child = f.newFrame(b)
	}
	for _, symbol := range b.Imports {
		(*child).set(symbol.To, f.sizes[symbol.From])
	}
	return *child
}

func (b *If) run(f *Frame) error {
	s := b.Exchange.begin(f)
	if s.owned == nil {
		s.owned = value.Blanks(len(b.Exchange.Results))
	}
	frame, block := &s.frames[0], b.Then
	if s.args[0].Data[0] == 0 {
		frame, block = &s.frames[1], b.Else
	}
	return b.Exchange.end(f, s.owned, f.enter(frame, block).run(s.args[1:], s.owned))
}
